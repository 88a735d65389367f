"""Rows as the harnesses write them, and ways to read whole files."""

import json
import uuid
from datetime import UTC, datetime

import pytest

from sisobus.transcripts import capture, files
from sisobus.transcripts.reader import Found
from tests.support.tools import ROOT

SHARED = ROOT.parent / "shared"
RECORDED = ROOT / "tests/recorded"
needs_samples = pytest.mark.skipif(not (SHARED / "samples").exists(), reason="the samples in ../shared are absent")


def lines(*rows):
    return "".join(f"{json.dumps(row)}\n" for row in rows).encode()


def _now():
    return datetime.now(UTC).isoformat().replace("+00:00", "Z")


def reply(id=None, output=1, model="claude-sonnet-4-5", at=None, **usage):
    usage = {"input_tokens": 10, "output_tokens": output, **usage}
    message = {"id": id or uuid.uuid4().hex, "model": model, "usage": usage, "content": "caf\u00e9"}
    return {"type": "assistant", "timestamp": at or _now(), "message": message}


def typed(text, **more):
    row = {
        "type": "user",
        "uuid": uuid.uuid4().hex,
        "timestamp": _now(),
        "sessionId": "s1",
        "origin": {"kind": "human"},
    }
    return row | {"message": {"content": text}} | more


def words_in(*paths):
    """Each message once, in the order in which they were said."""
    transcripts, said = files.find(list(map(str, paths)))[0], {}
    for one in transcripts:
        one.descend_from(files.by_thread(transcripts).get(one.parent))
        list(one.reader.read(one.path, found := Found(said=[])))
        said |= {u.identity: u for command in capture.commands(one, found.said) for u in command.said}
    return sorted(said.values(), key=lambda one: one.at)


def prompts_in(*paths):
    return [one.text for one in words_in(*paths) if one.kind == "prompt"]
