"""A link's secrets, in a private folder of its own."""

import hashlib
import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import msgspec

from sisobus.client.remote import parse
from sisobus.client.ssh import Server
from sisobus.config.files import write_private
from sisobus.config.home import Home
from sisobus.domain.errors import Refused
from sisobus.domain.links.commands import Access

_FILE = "access.json"
_NAME_THERE = "name-there"


def folder_of(home: Home, link: str) -> str:
    return home.file("links", link)


def scheme_of(address: str) -> str:
    try:
        if (url := parse(address)).scheme == "ssh":
            Server(url)
        return url.scheme
    except Refused as error:
        raise Refused(
            "invalid_address", "A link's address is USER@HOST, ssh://USER@HOST:PORT or https://HOST[:PORT][/PREFIX]."
        ) from error


def check(address: str, access: Access) -> None:
    if scheme_of(address) == "ssh":
        if access.private_key is None:
            raise Refused("invalid_request", "A link over ssh needs its private key. `sisobus link add` makes one.")
    elif access.token is None:
        raise Refused("invalid_request", "A link over https needs the token from `sisobus link accept` there.")


def check_unshared(home: Home, access: Access, others: Iterable[str]) -> None:
    """The peer would take two links with one secret for one, and each of them would store its mail."""
    for name in others:
        theirs = None
        with suppress(Refused):
            theirs = read(folder_of(home, name))
        if theirs and (theirs.token, theirs.private_key) == (access.token, access.private_key):
            raise linked_already(name)


def linked_already(name: str) -> Refused:
    return Refused(
        "link_exists",
        f"That is the link {name} already. Mend it with `--name {name}`. A second link needs another name on the "
        "server too: `--as NAME`, or `sisobus link accept NAME` there.",
    )


def keep(folder: str, access: Access) -> None:
    """ssh and TLS want files of their own. One is named by its content, so none that is in use ever changes."""
    for text in filter(None, (access.private_key, access.ca)):
        write_private(file_for(folder, text), text.encode())
    write_private(os.path.join(folder, _FILE), msgspec.json.encode(access))
    wanted = {file_for(folder, text) for text in (access.private_key, access.ca) if text}
    for entry in os.scandir(folder):
        if entry.name.endswith(".pem") and entry.path not in wanted:
            os.unlink(entry.path)


def file_for(folder: str, text: str) -> str:
    return os.path.join(folder, f"{hashlib.sha256(text.encode()).hexdigest()[:12]}.pem")


def read(folder: str) -> Access:
    try:
        with open(os.path.join(folder, _FILE), "rb") as file:
            return msgspec.json.decode(file.read(), type=Access)
    except (OSError, msgspec.DecodeError) as error:
        raise Refused(
            "no_access", f"The link's secrets in {folder} cannot be read. Run `sisobus link add` again."
        ) from error


def name_there(home: Home, link: str) -> str | None:
    """Under any other, the server would make a second link, and leave the first one's mail waiting."""
    with suppress(OSError):
        return Path(folder_of(home, link), _NAME_THERE).read_text(errors="replace")
    return None


def keep_name_there(home: Home, link: str, name: str) -> None:
    write_private(os.path.join(folder_of(home, link), _NAME_THERE), name.encode())


def forget(home: Home, link: str) -> None:
    shutil.rmtree(folder_of(home, link), ignore_errors=True)
