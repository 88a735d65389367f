"""Many messages in one append."""

import click
import msgspec

from sisobus.cli.common import Command, client, key_option, read_file, show
from sisobus.domain import limits
from sisobus.domain.errors import Refused


class _Line(msgspec.Struct, forbid_unknown_fields=True):
    to: str
    text: str


@click.command("send-many", cls=Command)
@click.argument("path", metavar="FILE")
@key_option
def send_many(path: str, key: str | None) -> None:
    """Send many messages at once: all of them or none.

    Each line of FILE is {"to": "zero", "text": "Hello."}. FILE may be - for standard input.
    """
    messages = []
    for number, line in enumerate(read_file(path, limits.REQUEST_BYTES).removeprefix("\ufeff").split("\n"), 1):
        try:
            if line.strip():
                one = msgspec.json.decode(line, type=_Line)
                messages.append((one.to, one.text))
        except msgspec.DecodeError as error:
            raise Refused(
                "invalid_request",
                f'Line {number} of {path}: {error}. Nothing was sent. A line is {{"to": "zero", "text": "Hello."}}.',
            ) from error
    if not messages:
        raise Refused("empty_text", f"{path} holds no message. Check the path.")
    stored = client().send_many(messages, key=key)
    show(stored, lambda: "\n".join(f"stored {one.id}" for one in stored))
