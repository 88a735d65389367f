"""The last render of a team's page, in the data folder."""

import gzip
import os
from datetime import datetime

import msgspec

from sisobus.config.files import write_private
from sisobus.config.home import Home
from sisobus.pages.edition import seal


class Circumstances(msgspec.Struct, frozen=True):
    """What a page depends on besides the log."""

    day: str
    env: tuple[int, ...]

    @classmethod
    def now(cls, home: Home, team: str) -> "Circumstances":
        try:
            found = os.stat(home.team_env(team))
            env: tuple[int, ...] = (found.st_ino, found.st_size, found.st_ctime_ns)
        except FileNotFoundError:
            env = ()
        return cls(datetime.now().astimezone().date().isoformat(), env)


class Stored(msgspec.Struct):
    seq: int
    edition: str
    circumstances: Circumstances
    gzipped: bytes = b""

    def html(self) -> bytes:
        return gzip.decompress(self.gzipped)


def save(home: Home, team: str, seq: int, circumstances: Circumstances, html: str) -> None:
    edition, sealed = seal(html.encode())
    stored = Stored(seq, edition, circumstances, gzip.compress(sealed, 4, mtime=0))
    write_private(home.file("pages", team), msgspec.msgpack.encode(stored))


def load(home: Home, team: str) -> Stored | None:
    try:
        with open(home.file("pages", team), "rb") as file:
            return msgspec.msgpack.decode(file.read(), type=Stored)
    except (FileNotFoundError, msgspec.DecodeError):
        return None
