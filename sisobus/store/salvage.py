"""Making a file that Redis loads out of append-only files with damage in the middle.

Redis's own `--fix` drops all that follows the damage. This reads on behind it, and keeps the commands that made the
logs: every other key is rebuilt. An entry whose framing is broken is still kept if its checksums prove its content.
"""

import mmap
import os
import re
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from zlib import crc32

import hiredis
from msgspec import Struct

from sisobus.config.files import write_private
from sisobus.domain import limits
from sisobus.store import aof
from sisobus.store.backups import replacing
from sisobus.store.segments import sync_folder

_COUNT = re.compile(rb"\*(\d{1,7})\r\n")
_LENGTH = re.compile(rb"\$(\d{1,9})\r\n")
_START = re.compile(rb"\*\d{1,7}\r\n\$\d{1,2}\r\n[A-Za-z]+\r\n")
_KEY = rb"sisobus:\{([\w-]+)\}:(?:log|copy|restoring)"
_LOG_KEY = re.compile(_KEY)
_ENTRY = re.compile(rb'.{19}(%b).{28,48}?(\{"type":[^\r\n]*\})' % _KEY, re.DOTALL)
"""The start of an XADD, known by where its parts lie and not by what is between them."""
_SUMS = re.compile(rb"[0-9a-f]{8} [0-9a-f]{8}")
_SEQ = re.compile(rb'[,{]"seq":(\d+),"v":')
_BEFORE_BODY, _BEFORE_SUMS = len(b"\r\n$4\r\nbody\r\n$\r\n"), len(b"\r\n$3\r\ncrc\r\n$17\r\n")
_DOUBTED = "doubted-"
_KEPT = {b"XADD", b"XSETID", b"XTRIM", b"XDEL", b"XGROUP", b"XCLAIM", b"XACK", b"RENAME", b"DEL", b"UNLINK"}


class Salvaged(Struct):
    reframed: int = 0
    """Entries that Redis would not have loaded, and that are whole."""
    unreadable: int = 0
    """Bytes."""
    doubted: set[str] = set()
    """The logs with no event after those bytes. If their last events were among them, no gap shows it."""
    kept_in: str = ""


def _command(content: mmap.mmap, at: int) -> tuple[list[bytes], int] | None:
    if not (count := _COUNT.match(content, at)):
        return None
    words, at = [], count.end()
    for _ in range(int(count[1])):
        if not (length := _LENGTH.match(content, at)):
            return None
        at = length.end() + int(length[1]) + 2
        if content[at - 2 : at] != b"\r\n":
            return None
        words.append(content[length.end() : at - 2])
    return (words, at) if words else None


def _added(key: bytes, event: bytes, body: bytes, sums: bytes) -> list[bytes] | None:
    """Its id is taken from the event, which has a checksum. One that is too high would shut out all that follow."""
    if sums != b"%08x %08x" % (crc32(event), crc32(body)) or not (seq := _SEQ.search(event)):
        return None
    return [b"XADD", key, seq[1] + b"-0", b"event", event, b"body", body, b"crc", sums]


def _reframe(content: mmap.mmap, at: int) -> tuple[list[bytes], int] | None:
    if not (entry := _ENTRY.match(content, at)):
        return None
    for sums in _SUMS.finditer(content, entry.end(), entry.end() + limits.REQUEST_BYTES):
        if sums[0].startswith(b"%08x" % crc32(entry[3])):
            for digits in range(1, 9):
                body = content[entry.end() + _BEFORE_BODY + digits : sums.start() - _BEFORE_SUMS]
                if words := _added(entry[1], entry[3], body, sums[0]):
                    return words, sums.end() + 2
            break
    return None


def _commands(content: mmap.mmap, found: Salvaged) -> Iterator[list[bytes] | None]:
    """None stands for a stretch that cannot be read."""
    at = 0
    while at < len(content):
        parsed = _command(content, at)
        words = parsed[0] if parsed else []
        of_a_log = len(words) > 1 and _LOG_KEY.fullmatch(words[1])
        if parsed and of_a_log and len(words) == 9 and (sound := _added(words[1], *words[4::2])):
            found.reframed += sound[2] != words[2] or words[0].upper() != b"XADD"
            parsed = sound, parsed[1]
        elif (not parsed or len(words) < 2 or of_a_log) and (entry := _reframe(content, at)):
            found.reframed += 1
            parsed = entry
        if parsed:
            words, at = parsed
            yield words
            continue
        onward = next((one.start() for one in _START.finditer(content, at + 1) if _command(content, one.start())), None)
        if onward is None and aof.is_torn_tail(content[at:]):
            return
        found.unreadable += (onward := onward or len(content)) - at
        at = onward
        yield None


def sift(folder: Path, keep: Callable[[bytes], object]) -> Salvaged:
    found, logs = Salvaged(), set[str]()
    for path in aof.files_of(folder):
        if not path.stat().st_size:
            continue
        block, is_open = list[bytes](), False
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            for words in _commands(content, found):
                name = words[0].upper() if words else b""
                if words is None:
                    found.doubted |= logs
                elif name in _KEPT and (key := next(filter(None, map(_LOG_KEY.fullmatch, words[1:3])), None)):
                    block.append(hiredis.pack_command(tuple(words)))  # type: ignore[arg-type]
                    logs.add(log := key[1].decode())
                    if name == b"XADD":
                        found.doubted.discard(log)
                # A block that the file ends in was never acknowledged. Any other was, even if its EXEC is lost.
                is_open = name == b"MULTI" or (is_open and name not in (b"EXEC", b""))
                if name == b"MULTI" or not is_open:
                    keep(b"".join(block))
                    block.clear()
    return found


def examine(folder: Path) -> Salvaged:
    return sift(folder, len)


def doubts(folder: Path, log: str) -> list[Path]:
    """A mark for each salvage that may have cost this log its last events. Remove it once the log says so."""
    return list(folder.glob(f"damaged-*/{_DOUBTED}{log}"))


def salvage(folder: Path) -> Salvaged:
    """With the server stopped. The manifest changes last, so after a kill this is simply done again."""
    old, stamp = aof.files_of(folder), time.time_ns()
    manifest = folder / "appendonlydir" / aof.MANIFEST
    base = manifest.with_name(f"salvaged-{stamp}.base.aof")
    with replacing(base) as file:
        found = sift(folder, file.write)
    (aside := folder / f"damaged-{stamp}").mkdir(mode=0o700)
    write_private(str(aside / manifest.name), manifest.read_bytes())
    for log in found.doubted:
        (aside / f"{_DOUBTED}{log}").touch()
    write_private(str(manifest), f"file {base.name} seq 1 type b\n".encode())
    sync_folder(manifest.parent)
    for path in old:
        os.replace(path, aside / path.name)
    found.kept_in = str(aside)
    return found
