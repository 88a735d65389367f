"""What a type checker makes of a user's program."""

import subprocess
import sys
from pathlib import Path

import sisobus

PROGRAM = """
from typing import assert_type

from sisobus import AsyncClient, Client
from sisobus import Clinet  # type: ignore[attr-defined]
from sisobus.domain.messages.commands import Message

assert_type(Client().inbox(wait=1), list[Message])
assert_type(Client().ack("m1", team="labs").acked, int)
assert_type(Client().spawn("ada").name, str)
Client().send("zero", 1)  # type: ignore[arg-type]

async def main() -> None:
    async with AsyncClient() as bus:
        assert_type(await bus.inbox(), list[Message])
        bus.report("Never awaited.")  # type: ignore[unused-coroutine]
"""


def test_both_clients_give_real_types_and_mistakes_are_found(tmp_path):
    check = [sys.executable, "-m", "mypy", "-c", PROGRAM, "--strict", "--config-file=", "--follow-imports=silent"]
    root = Path(sisobus.__file__).parents[1]
    done = subprocess.run([*check, "--cache-dir", tmp_path], cwd=root, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
