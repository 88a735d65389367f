"""A person's words, out of the rows in which Claude Code also keeps its own."""

import re
from typing import Any, Literal

from sisobus.transcripts.reader import text_of

Words = tuple[str, Literal["prompt", "command"]]

_ITS_OWN = (
    "[Request interrupted by user",
    "<local-command-",
    "<bash-stdout>",
    "<bash-stderr>",
    "Caveat: The messages below",
    "<task-notification>",
    "<teammate-message",
    "Another Claude session sent a message",
    "Stop hook feedback:",
    "This session is being continued",
)
_WRAPPERS = re.compile(r"(?:\s*<(system-reminder|ide_opened_file|ide_selection)>.*?</\1>\s*)+", re.DOTALL)
_PASTE_TAGS = re.compile(r'(?:\n\n)?<pasted_content id="\w+">\n|\n</pasted_content id="\w+">\n{0,2}')
_FEEDBACK = re.compile(
    r"The user doesn't want to .{0,500}?the user said:\n(.*?)(?:\n\nNote: The user's next .*)?", re.DOTALL
)


def _inside(tag: str, text: str) -> str:
    return text.partition(f"<{tag}>")[2].rpartition(f"</{tag}>")[0]


def typed(text: str, is_known_to_be: bool = False) -> Words | None:
    """Older versions do not say who wrote a row, so the openings of their own text must tell."""
    if not is_known_to_be:
        if wrappers := _WRAPPERS.match(text):
            text = text[wrappers.end() :]
        if text.startswith(_ITS_OWN):
            return None
    text = _PASTE_TAGS.sub("", text)
    if text.startswith("<bash-input>") and text.endswith("</bash-input>"):
        return f"!{_inside('bash-input', text)}", "command"
    if text.startswith(("<command-name>", "<command-message>")) and (name := _inside("command-name", text)):
        arguments, name = _inside("command-args", text), f"/{name.removeprefix('/')}"
        return (f"{name} {arguments}", "prompt") if arguments.strip() else (name, "command")
    return (text, "prompt") if text.strip() else None


def answered(blocks: list[Any], result: Any) -> Words | None:
    """Two kinds of tool result are a person's: answers to questions, and the reason for a rejection."""
    if isinstance(result, dict) and "questions" in result and isinstance(answers := result.get("answers"), dict):
        return ("\n".join(map(str, answers.values())), "prompt") if answers else None
    errors = (text_of(block.get("content")) for block in blocks if isinstance(block, dict) and block.get("is_error"))
    return next(((found[1], "prompt") for found in map(_FEEDBACK.fullmatch, errors) if found), None)
