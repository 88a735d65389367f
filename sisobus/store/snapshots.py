"""A saved fold, which makes a restart cheap. One that cannot be trusted is simply not used."""

from pathlib import Path
from zlib import crc32

import msgspec

from sisobus.domain.state import FOLD_VERSION, State


def _header(content: bytes) -> bytes:
    return b"sisobus snapshot, fold %d, crc %08x" % (FOLD_VERSION, crc32(content))


def encode(state: State) -> bytes:
    content = msgspec.msgpack.encode(state)
    return _header(content) + b"\n" + content


def load(path: Path) -> State | None:
    try:
        header, _, content = path.read_bytes().partition(b"\n")
        return msgspec.msgpack.decode(content, type=State) if header == _header(content) else None
    except (OSError, msgspec.DecodeError):
        return None
