"""The pre-tool hook. It reads a tool call as Claude Code describes it, and prints a denial or nothing."""

import os
import sys

import click
import msgspec

from sisobus.client.session import Session
from sisobus.domain.errors import Denied, SisobusError
from sisobus.domain.gates.commands import CheckTool

HUB_SECONDS = 10
_EDITING = ("edit", "multiedit", "write", "notebookedit")


class _Input(msgspec.Struct):
    command: object = None
    file_path: object = None
    notebook_path: object = None
    path: object = None


class _Use(msgspec.Struct):
    tool_name: str
    tool_input: _Input = msgspec.field(default_factory=_Input)
    cwd: str = ""


def _question(use: _Use) -> CheckTool:
    given, tool = use.tool_input, use.tool_name.lower()
    path = given.file_path or given.notebook_path or given.path
    if tool in _EDITING and isinstance(path, str):
        path = path.removeprefix("@") if use.tool_name.islower() else path  # As pi does.
        return CheckTool(path=os.path.realpath(os.path.join(use.cwd, os.path.expanduser(path))))
    return CheckTool(command=given.command if isinstance(given.command, str) else None)


def _objection(question: CheckTool) -> str | None:
    try:
        Session(timeout=HUB_SECONDS, autostart=False).call_once(question)
    except SisobusError as error:
        if isinstance(error, Denied) or error.code == "held":
            return error.message
        # With no hub the agent works on, and `accept` checks its files. A command cannot be checked afterwards.
        from sisobus.domain.gates.shell import reserved_by

        if entry := reserved_by(question.command or "", os.environ.get("SISOBUS_HUMAN_ONLY", "").splitlines()):
            return f"`{entry}` is for humans only, and the hub cannot be asked just now. Leave it for later."
    return None


@click.command(hidden=True)
def hook() -> None:
    """Check one tool call, given as JSON on standard input."""
    try:
        use = msgspec.json.decode(sys.stdin.buffer.read(), type=_Use)
    except msgspec.DecodeError as error:
        raise click.ClickException(f"That is not a tool call: {error}.") from error
    if not use.tool_name.startswith("mcp__sisobus__") and (reason := _objection(_question(use))):
        denial = {"hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": reason}
        sys.stdout.buffer.write(msgspec.json.encode({"hookSpecificOutput": denial}))
