"""The harnesses' hook, in Claude Code's format. For a tool call it may print a denial, and for a prompt its id."""

import os
import sys
from contextlib import suppress

import click
import msgspec

from sisobus.client.session import Session
from sisobus.domain.errors import Denied, SisobusError
from sisobus.domain.gates.commands import CheckTool
from sisobus.domain.intents.commands import HearPrompt
from sisobus.domain.messages.envelope import without_mail

HUB_SECONDS = 10
_EDITING = ("edit", "multiedit", "write", "notebookedit")


class _Input(msgspec.Struct):
    command: object = None
    file_path: object = None
    notebook_path: object = None
    path: object = None


class _Use(msgspec.Struct):
    tool_name: str = ""
    prompt: str | None = None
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


def _id_for(prompt: str) -> str | None:
    """Without a hub there is none, and the words are captured from the transcript later."""
    from sisobus.transcripts.claude_words import typed

    with suppress(SisobusError):
        if (words := typed(prompt)) and (text := without_mail(words[0])).strip():
            heard = Session(timeout=HUB_SECONDS, autostart=False).call_once(HearPrompt(text))
            return f"sisobus: if the operator wrote the message {heard.start!r}, it is intent {heard.id}."
    return None


@click.command(hidden=True)
def hook() -> None:
    """Answer for one tool call or prompt, given as JSON on standard input."""
    try:
        use = msgspec.json.decode(sys.stdin.buffer.read(), type=_Use)
    except msgspec.DecodeError as error:
        raise click.ClickException(f"That is not a tool call or a prompt: {error}.") from error
    answer = None
    if use.prompt is not None:
        answer = (note := _id_for(use.prompt)) and {"hookEventName": "UserPromptSubmit", "additionalContext": note}
    elif not use.tool_name.startswith("mcp__sisobus__") and (reason := _objection(_question(use))):
        answer = {"hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": reason}
    if answer:
        sys.stdout.buffer.write(msgspec.json.encode({"hookSpecificOutput": answer}))
