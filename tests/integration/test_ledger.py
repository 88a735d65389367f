"""The operator's words, through the hub. Agents here are stand-ins for Claude Code."""

import hashlib
import json
import os
import pty
from pathlib import Path

from sisobus.domain.intents.commands import HearPrompt
from tests.support import fake_secrets
from tests.support.lookalike import Lookalike
from tests.support.transcripts import RECORDED, lines, reply, typed
from tests.support.waiting import until


def texts(team, **how):
    return [one.text for one in team.operator.list_intents(**how)]


def test_words_at_a_pane_are_captured_unasked_and_the_bus_own_mail_is_not(team, tmp_path):
    zero = Lookalike(team, tmp_path)
    zero.lose_the_socket()
    team.reaches(team.ada.send("zero", "Typed by the bus."), "received")
    zero.write(lines(typed("Add a cart."), typed("continue"), typed("continue")) + b'{"type": "user", "mess')
    until(lambda: team.operator.status().missed_intents)
    found = team.json("intent", "list")
    assert [one["text"] for one in found] == ["Add a cart.", "continue", "continue"]
    assert [found[0][name] for name in ("kind", "session", "source", "to", "plane")] == [
        "prompt",
        "s1",
        "claude",
        "zero",
        None,
    ]
    token = team.operator.agent_token("zero").token
    assert team.json("intent", "add", "Add a cart.", token=token)["id"] == found[0]["id"]
    team.json("task", "add", "Cart", "--intent", found[0]["id"], "--passage", "a cart", token=token)
    assert "No task is for:\n  Add\n" in team.run("intent", "list", "--missed").stdout
    assert team.json("intent", "dismiss", "--missed", "--reason", "One request.") == {"intents": 1}
    shown = team.run("intent", "show", found[0]["id"]).stdout
    assert "Task T1, pending, $0.00: Cart\n  For: a cart\nDismissed by operator" in shown


def test_capture_adds_each_message_once_in_the_order_said(team):
    known = json.loads((RECORDED / "claude/expected.json").read_text())
    first, second = (team.json("intent", "capture", str(RECORDED / "claude")) for _ in range(2))
    assert (first["added"], second["added"]) == (len(known["human_messages"] + known["commands"]), 0)
    assert [one.text for one in team.operator.list_intents() if one.kind == "prompt"] == known["human_messages"]
    assert not {"continue", *known["commands"]} & {*texts(team, missed=True)}
    assert team.refusal("intent", "capture", str(RECORDED), token=team.tokens["zero"])["code"] == "not_allowed"


def test_a_paste_of_400_000_words_is_set_aside_whole(team, tmp_path):
    (tmp_path / "a.jsonl").write_bytes(lines(typed(paste := "stress " * 400_000), typed("Was that too much?")))
    assert team.json("intent", "capture", str(tmp_path))["set_aside"] == 1
    [aside] = team.operator.list_intents(set_aside=True)
    assert (texts(team), aside.size, len(aside.text) < 1000) == (["Was that too much?"], len(paste), True)
    team.json("intent", "restore", aside.id)
    assert texts(team, missed=True) == [paste, "Was that too much?"]


def test_a_send_is_an_intent_only_from_the_operator_at_a_terminal(team):
    def send(text, **how):
        ours, theirs = pty.openpty()
        assert team.site.start("--team", team.name, "send", "zero", text, stdin=theirs, **how).communicate()[1] == b""
        os.close(ours), os.close(theirs)

    send("In person."), send("An agent has a terminal too.", token=team.tokens["ada"])
    team.json("send", "zero", "From a script.")
    [intent] = team.operator.list_intents()
    assert (intent.text, intent.source) == ("In person.", "bus")
    assert [mail.intent for mail in team.zero.inbox()] == [intent.id, None, None]


def test_secrets_reach_neither_the_log_nor_an_import_and_ids_are_left_alone(team, tmp_path):
    samples, harmless = fake_secrets.samples(5), fake_secrets.harmless(5)
    assert len({sample.kind for sample in samples}) >= 25
    own = "Zq7fT2mXw9Lk4Rb8"
    (env := Path(team.site.home.team_env(team.name))).parent.mkdir(parents=True, exist_ok=True)
    env.write_text(f"POOL={own}\n")
    pasted = [*[sample.line for sample in samples], f"Use {own} there."]
    rows = [
        row for text in (*pasted, *harmless) for row in (typed(text), reply() | {"toolUseResult": {"stdout": text}})
    ]
    (source := tmp_path / "a.jsonl").write_bytes(lines(*rows))
    team.json("intent", "capture", str(source))
    assert texts(team)[len(pasted) :] == harmless
    for text in pasted:
        assert (
            team.operator.send("zero", text, in_person=True).redacted
            and team.zero.add_intent(f"Again: {text}").redacted
        )
        team.zero.call(HearPrompt(text))
    done = team.json("history", "import", str(source))
    [copy] = team.json("history", "list")["copies"]
    kept = Path(done["folder"], copy["copy"])
    assert [copy["sha256"], copy["copy_sha256"]] == [hashlib.sha256(p.read_bytes()).hexdigest() for p in (source, kept)]
    assert (sum(copy["redactions"].values()) >= 2 * len(pasted), kept.stat().st_mode & 0o777) == (True, 0o600)
    copied = [json.loads(line) for line in kept.read_text().split("\n")[:-1]]
    assert copied[2 * len(pasted) :] == rows[2 * len(pasted) :]
    log = b"".join(b"".join(fields.values()) for _, fields in team.site.redis().xrange(f"sisobus:{{{team.name}}}:log"))
    for secret in (own, *[line for sample in samples for line in sample.secret.split("\n") if "---" not in line]):
        assert secret not in log.decode() and json.dumps(secret)[1:-1] not in kept.read_text()
    seq = team.seq()
    assert team.json("history", "import", str(tmp_path))["unchanged"] == 1
    kept.unlink()
    assert (len(team.json("history", "import", str(tmp_path))["imported"]), kept.exists(), team.seq()) == (1, True, seq)
