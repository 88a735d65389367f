"""What HTTP and MCP share, so that both read a command and report a failure alike."""

import logging
from typing import Any

import msgspec

from sisobus.domain.catalogue import COMMANDS
from sisobus.domain.command import LINE, Command
from sisobus.domain.errors import Refused, SisobusError

logger = logging.getLogger(__name__)

_DECODERS: dict[str, msgspec.json.Decoder[Command[Any]]] = {
    route: msgspec.json.Decoder(command) for route, command in COMMANDS.items()
}
encode = msgspec.json.Encoder().encode


def decode(route: str, body: bytes | bytearray) -> Command[Any]:
    try:
        return _DECODERS[route].decode(body or b"{}")
    except msgspec.DecodeError as error:
        reason = str(error).replace(f"`str` matching regex {LINE!r}", "one line of text that is not empty")
        raise invalid_request(reason) from error


def invalid_request(reason: str) -> Refused:
    return Refused("invalid_request", f"The request is not valid: {reason[:300]}. Correct it.")


def failure(error: Exception, where: str) -> SisobusError:
    """What to tell the caller. Anything that is not an error of ours is a fault, and is logged."""
    if isinstance(error, SisobusError):
        return error
    logger.error("A fault in %s", where, exc_info=error)
    return SisobusError("internal_error", f"sisobus failed with {error!r}. The hub's log has the details.")
