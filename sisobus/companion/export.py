"""One team into one folder. `sisobus export` runs it once, and the worker again after each change."""

import os
from contextlib import suppress

import msgspec
from msgspec import Struct

from sisobus.client.sync import Client
from sisobus.companion import git
from sisobus.companion.chronicle import Chronicle
from sisobus.companion.conversations import conversations, later_parts
from sisobus.companion.folder import Folder, digest_of, locked
from sisobus.companion.layout import OPTIONAL, Layout
from sisobus.config.files import write_private
from sisobus.config.team_env import known_secrets
from sisobus.domain.companion.commands import ShowOverview, ShowUpkeep
from sisobus.domain.errors import Refused
from sisobus.domain.paths import inside
from sisobus.domain.teams.state import Manifest
from sisobus.transcripts.copies import as_copied

LINK = ".agents"


class Exported(Struct):
    folder: str
    files: int
    changed: int
    left_alone: list[str]
    """A person wrote or changed these."""
    unread_transcripts: list[str]
    commit: str | None = None
    link: str | None = None


def check_place(folder: str, manifest: Manifest, commit: bool) -> None:
    if os.path.lexists(folder) and not os.path.isdir(folder):
        raise Refused("not_a_folder", f"{folder} is not a folder. Name one, which need not exist yet.")
    if commit:
        git.check_installed()
    for name, repository in manifest.repositories.items():
        if repository.path == folder:
            raise Refused(
                "code_repository",
                f"{folder} is the code repository {name}, and an export is private. "
                "Name a folder of its own, and link that with `sisobus export --link`.",
            )


def _is_among_code(folder: str, manifest: Manifest) -> bool:
    """There an agent's `git add -A` would take it along."""
    return os.path.basename(folder) == LINK or any(inside(one.path, folder) for one in manifest.repositories.values())


def _saved(path: str, edition: str) -> Chronicle | None:
    with suppress(FileNotFoundError, msgspec.DecodeError, UnicodeDecodeError), open(path, "rb") as file:
        chronicle = msgspec.msgpack.decode(file.read(), type=Chronicle)
        return chronicle if chronicle.edition == edition else None
    return None


class Export:
    def __init__(self, bus: Client, folder: str) -> None:
        self.folder, self._bus = Folder(os.path.realpath(folder)), bus
        self._layout: Layout | None = None

    def _read(self, team: str, catch_up: bool) -> Layout:
        """A new process starts from where the last one had got to."""
        bus, layout, self._layout = self._bus, self._layout, None  # One that is left half read is of no use.
        secrets, saved = known_secrets(bus.home, team), bus.home.file("teams", team, "chronicle")
        edition = digest_of(msgspec.json.encode([bus.call(ShowUpkeep()).load, as_copied(secrets)]))
        if is_new := layout is None or layout.chronicle.edition != edition:
            layout = Layout(_saved(saved, edition) or Chronicle(team, edition))
        assert layout is not None
        before = layout.chronicle.head
        layout.chronicle.read_on(bus, secrets, catch_up)
        if is_new and layout.chronicle.head != before:
            write_private(saved, msgspec.msgpack.encode(layout.chronicle))
        self._layout = layout
        return layout

    def run(self, commit: bool, catch_up: bool = False, link_into: str | None = None) -> Exported:
        bus, folder, setup = self._bus, self.folder.path, self._bus.setup()
        history, kept = (bus.home.file("teams", setup.team, name) for name in ("history", "transcripts"))
        if bus.url and bus.list_history().folder != history:
            raise Refused(
                "other_home",
                "An export needs the team's env file and transcripts. Run it with the hub's own SISOBUS_HOME.",
            )
        if folder == os.path.dirname(kept) or (folder + "/").startswith((kept + "/", history + "/")):
            raise Refused("own_folder", f"{folder} holds the team's secrets or transcripts. Name a folder of its own.")
        check_place(folder, setup.manifest, commit)
        link = None if link_into is None else _link_in(link_into, folder)
        with locked(kept), locked(folder):
            layout = self._read(setup.team, catch_up)
            record = self.folder.record_of(setup.team, layout.chronicle.founded)
            is_beside_link = link and inside(os.path.dirname(link), folder)
            if is_beside_link or (not record.files and _is_among_code(folder, setup.manifest)):
                git.exclude(folder)
            branch = git.prepare(folder) if commit else None
            talks, unread = conversations(layout.chronicle, kept, history)
            files = layout.files(bus.call(ShowOverview())) | talks
            written = self.folder.write(record, files, [*OPTIONAL, *later_parts(record.files, talks)])
            made = git.commit(folder, branch, written.own) if branch else None
        if link:
            _make_link(link, folder)
        changed = len(written.changed)
        return Exported(folder, len(files), changed, written.left_alone, unread, made, link)


def _link_in(repository: str, folder: str) -> str:
    """Where the link would be. It is refused if something else is there."""
    link = os.path.join(repository := os.path.realpath(repository), LINK)
    if not os.path.isdir(repository) or repository == folder:
        raise Refused("not_a_folder", f"{repository} is not a folder of code. Give --link the code repo's top folder.")
    if os.path.lexists(link) and os.path.realpath(link) != folder:
        raise Refused("link_taken", f"{link} is there already, and is not this export. Move it away first.")
    return link


def _make_link(link: str, folder: str) -> None:
    git.exclude(link)
    if not os.path.lexists(link):
        os.symlink(folder, link)
