"""The programs that run in panes, and how each is started, watched and given mail."""

from sisobus_workers.harnesses.base import Harness
from sisobus_workers.harnesses.claude import Claude
from sisobus_workers.harnesses.codex import Codex
from sisobus_workers.harnesses.command import Command
from sisobus_workers.harnesses.pi import Pi

HARNESSES: dict[str, Harness] = {"claude": Claude(), "codex": Codex(), "pi": Pi(), "command": Command()}
