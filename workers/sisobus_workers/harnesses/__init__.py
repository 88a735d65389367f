"""The programs that run in panes, and how each is started and given mail."""

from sisobus_workers.harnesses.base import Harness
from sisobus_workers.harnesses.claude import Claude
from sisobus_workers.harnesses.command import Command

HARNESSES: dict[str, Harness] = {"claude": Claude(), "command": Command()}
