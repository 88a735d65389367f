"""Many messages in one append."""

import re

import click
import msgspec

from sisobus.cli.common import Command, client, key_option, read_file, show
from sisobus.domain import limits
from sisobus.domain.errors import Refused


class _Line(msgspec.Struct, forbid_unknown_fields=True):
    to: str
    text: str


def _message(line: str, where: str) -> tuple[str, str]:
    try:
        one = msgspec.json.decode(line, type=_Line)
        limits.body_of(one.text)
    except msgspec.DecodeError as error:
        advice = 'Nothing was sent. A line is {"to": "zero", "text": "Hello."}.'
        raise Refused("invalid_request", f"{where}: {error}. {advice}") from error
    except Refused as error:
        reason = error.message if one.text else "The text is empty. Fill it in, or remove the line."
        raise Refused(error.code, f"{where}: {reason} Nothing was sent.") from error
    return one.to, one.text


@click.command("send-many", cls=Command)
@click.argument("path", metavar="FILE")
@key_option
def send_many(path: str, key: str | None) -> None:
    """Send many messages at once: all of them or none.

    Each line of FILE is {"to": "zero", "text": "Hello."}. FILE may be - for standard input.
    """
    lines = re.split(r"\r\n?|\n", read_file(path, limits.REQUEST_BYTES).removeprefix("\ufeff"))
    messages = [_message(line, f"Line {number} of {path}") for number, line in enumerate(lines, 1) if line.strip()]
    if not messages:
        raise Refused("empty_text", f"{path} holds no message. Check the path.")
    if len(messages) > limits.BATCH_MESSAGES:
        most = f"the limit is {limits.BATCH_MESSAGES:,}"
        raise Refused("invalid_request", f"{path} holds {len(messages):,} messages, and {most}. Send it in parts.")
    stored = client().send_many(messages, key=key)
    show(stored, lambda: "\n".join(f"stored {one.id}" for one in stored))
