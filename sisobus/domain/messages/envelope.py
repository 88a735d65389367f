"""How mail looks when it reaches a pane: a header line, the text and a closing line."""

import re

from sisobus.domain.messages.commands import Message

HEADER = r"\[sisobus (m\d+-[0-9a-f]+) "
"""Finds the id in a header. No text can hold a match, since `wrap` breaks it."""

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
# Some harnesses drop invisible characters, which would turn a broken marker into a whole one.
_INVISIBLE = r"[\u00ad\u200b-\u200f\u2060-\u2064\ufeff]*"
_MARKER = re.compile(rf"\[(?={_INVISIBLE}{_INVISIBLE.join('sisobus')})", re.IGNORECASE)


def wrap(message: Message, repeat: bool) -> str:
    header = f"[sisobus {message.id} {message.kind} from {message.sender}"
    if message.reply_to:
        header += f", in reply to {message.reply_to}"
    if repeat:
        header += ", possibly a repeat"
    text = _CONTROLS.sub("", re.sub(r"\r\n?", "\n", message.text))
    text = _MARKER.sub("[quoted ", text).removesuffix("\n")
    return f"{header}]\n{text}\n[sisobus end {message.id}]"
