"""Making and ending links, in the system log."""

import msgspec

from sisobus.domain.errors import Refused
from sisobus.domain.event import Record
from sisobus.domain.installation.events import ServiceTokenCreated
from sisobus.domain.links.commands import AcceptAgain, Accepted, AcceptLink, RecordLink, RemoveLink
from sisobus.domain.links.events import DigestPulled, LinkAdded, LinkRemoved
from sisobus.domain.links.protocol import KeepDigest, Line
from sisobus.domain.links.state import Link
from sisobus.domain.names import check_name, first_line, quoted, suggest
from sisobus.domain.registry import Context, decides
from sisobus.domain.state import State


def link_named(name: str, state: State) -> Link:
    links = state.links.named
    if name not in links:
        raise Refused(
            "unknown_link", f"There is no link {quoted(name)}.{suggest(name, links)} `sisobus link list` shows them."
        )
    return links[name]


def check_team(team: str | None, teams: list[str]) -> None:
    if team is not None and team not in teams:
        raise Refused(
            "unknown_team", f"There is no team {quoted(team)}.{suggest(team, teams)} See `sisobus team list`."
        )


def _check_new(command: RecordLink | AcceptLink, state: State) -> None:
    check_name(command.name, "link")
    check_team(command.only, state.directory.teams)
    if command.peer == state.directory.installation:
        raise Refused("own_installation", "That is this installation. Its teams reach each other as TEAM/zero.")


def _taken(name: str, or_else: str = "") -> Refused:
    return Refused(
        "link_exists", f"The link {name} exists. Choose another name, {or_else}or run `sisobus link remove {name}`."
    )


@decides(RecordLink)
def add(command: RecordLink, state: State, context: Context) -> list[Record]:
    """The same peer may be added again, to mend or move the link. Another must not get the mail that waits."""
    _check_new(command, state)
    old = state.links.named.get(command.name)
    if old and (old.address is None or command.peer not in (None, old.peer)):
        raise _taken(command.name)
    only = command.only or (old.only if old else None)  # Mending a link is no reason for it to reach more.
    return [(LinkAdded(command.name, command.address, only, command.peer), b"")]


@decides(AcceptLink, lambda outcome: Accepted(outcome.events[0].name, outcome.token))
@decides(AcceptAgain)
def accept(command: AcceptLink, state: State, context: Context) -> list[Record]:
    _check_new(command, state)
    old = state.links.named.get(command.name)
    if old is None and isinstance(command, AcceptAgain):
        raise Refused("key_reused", f"The link {command.name} that this key made was removed since. Use a new key.")
    if old and old.address:
        raise _taken(command.name)
    if old and not command.renew and (command.peer is None or command.peer != old.peer):
        raise _taken(command.name, "give it a new token with --renew, ")
    # A new token is no reason for the peer to reach more than it did.
    only, peer = (command.only or old.only, command.peer or old.peer) if old else (command.only, command.peer)
    return [
        (LinkAdded(command.name, None, only, peer), b""),
        (ServiceTokenCreated(command.name, "link", context.token_hash), b""),
    ]


@decides(RemoveLink)
def remove(command: RemoveLink, state: State, context: Context) -> list[Record]:
    return [(LinkRemoved(link_named(command.name, state).name), b"")]


@decides(KeepDigest)
def keep_digest(command: KeepDigest, state: State, context: Context) -> list[Record]:
    digest = command.digest
    if link_named(command.link, state).digests.get(digest.team) == digest.upto:
        return []
    # A time that no calendar has would break whatever shows it.
    lines = [
        Line(line.seq, line.at if 1970 < line.at.year < 9999 else context.at, first_line(line.text, 300))
        for line in digest.lines
    ]
    return [(DigestPulled(command.link, digest.team, digest.upto), msgspec.json.encode(lines))]
