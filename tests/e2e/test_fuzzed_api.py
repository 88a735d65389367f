"""schemathesis on the published document. It runs in the sandbox, since commands name programs, folders and hosts."""

import json
import os
from contextlib import closing

import pytest

from sisobus.domain.catalogue import COMMANDS
from tests.support import sandbox, tools
from tests.support.waiting import until

EXAMPLES, SEED = tools.OUTER_ENV.get("FUZZ_EXAMPLES", "15"), tools.OUTER_ENV.get("FUZZ_SEED", "1")
CHECKS = "status_code_conformance,content_type_conformance,response_schema_conformance"  # No 500 is documented.


def found(box, team):
    box.json("team", "new", team)
    box.env["SISOBUS_TEAM"] = team
    return {
        "operator": box.json("token", "create", f"{team}-fuzz", "--scope", "operator")["token"],
        "zero": box.json("agent", "token", "zero")["token"],
        "owner": box.json("agent", "add", "ada")["token"],
        "arm": box.json("agent", "add", "lin", "--role", "arm", "--parent", "ada")["token"],
    }


@pytest.mark.timeout(1500)
def test_no_request_causes_a_500_and_every_answer_is_as_documented(tmp_path):
    tools.need(sandbox.available(), "The fuzzer runs only in namespaces, and `unshare` cannot make them here")
    with closing(sandbox.Sandbox(tmp_path, os.environ["PATH"])) as box:
        box.furnish({})
        tokens = {team: found(box, team) for team in ("scrap", "labs")}
        intent = box.json("send", "zero", "Paint the shed.", "--intent")
        ids = [intent["id"], intent["intent"], box.json("task", "add", "Paint")["id"]]
        names = ["zero", "ada", "lin", "operator", "bo"]
        values = {"to": names, "name": names, "agent": names, "parent": names, "task": ids[2:], "intent": ids[1:2]}
        known = {"tokens": tokens, "values": values | {"id": ids, "reply_to": ids}}
        known["waiting"] = [route for route, command in COMMANDS.items() if "wait" in command.__struct_fields__]
        box.run(
            *("sh", "-c", '("$@" >/box/report; echo $? >/box/exit) >/dev/null 2>&1 &', "sh"),
            *("schemathesis", "run", str(tools.ROOT / "schemas/openapi.json"), "--url", box.json("info")["url"]),
            *("--checks", CHECKS, "--phases", "fuzzing", "--max-examples", EXAMPLES, "--seed", SEED),
            *("--exclude-path-regex", "^/v1/(down|events)$", "--suppress-health-check", "all", "--warnings", "off"),
            *("--request-timeout", "120", "--no-shrink", "--generation-database", "none"),
            FUZZ_KNOWN=json.dumps(known),
            SCHEMATHESIS_HOOKS="tests.support.fuzz_hooks",
            PYTHONPATH=str(tools.ROOT),
        )
        code = until(lambda: (box.box / "exit").exists() and (box.box / "exit").read_text(), 1400)
        log = (box.box / "data/hub.log").read_text()
        assert code == "0\n" and "Traceback" not in log, (box.box / "report").read_text() + log
        assert box.json("replay")["matched"] and box.json("state")["events"]["task.added"] > 1
