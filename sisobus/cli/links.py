"""Links to other installations, and the ssh gate."""

import os
import re
import socket
import sys
from datetime import datetime

import click

from sisobus.cli.common import Group, key_option, options, read_file, session, show, table
from sisobus.client.session import Session
from sisobus.config.files import write_private
from sisobus.config.home import Home
from sisobus.domain.command import Scope
from sisobus.domain.errors import Refused, SisobusError
from sisobus.domain.installation.commands import CreateToken, ListTeams, RevokeToken, ShowInfo
from sisobus.domain.links.commands import AcceptLink, Access, AddLink, LinkStatus, ListLinks, RemoveLink
from sisobus.domain.links.decide import check_team
from sisobus.domain.names import check_name, some
from sisobus.linking import access, keys
from sisobus.linking import gate as gatekeeper

VERBS = ("notify", "fleet", "link")
_SCOPES: dict[str, Scope] = {"notify": "notify", "fleet": "read"}

keys_option = click.option(
    "--authorized-keys", "keys_file", metavar="FILE", help="Where sshd looks. Default: ~/.ssh/authorized_keys."
)


def _name_for(host: str) -> str:
    label = host if re.fullmatch(r"[\d.]+", host) else host.partition(".")[0]
    return re.sub(r"[^a-z0-9_]+", "-", label.lower()).strip("-_")[:48]


def _when(at: datetime | None) -> str | None:
    return f"{at.astimezone():%F %T}" if at else None


def _describe(links: list[LinkStatus]) -> str:
    rows = [
        (
            one.name + (f" (only {one.only})" if one.only else ""),
            one.address or "calls us",
            one.state,
            f"{one.backlog:,}",
            _when(one.oldest),
            _when(one.last_contact),
            some(one.teams) or None,
        )
        for one in links
    ]
    heading = ("LINK", "ADDRESS", "STATE", "BACKLOG", "OLDEST", "LAST CONTACT", "ITS TEAMS")
    return "\n".join([table([heading, *rows]), *[f"{one.name}: {one.trouble}" for one in links if one.trouble]])


@click.group(cls=Group)
def link() -> None:
    """Join this installation's roots to another's. They then write to each other as TEAM/zero@LINK."""


@link.command()
@click.argument("address")
@click.option("--name", help="The link's name here. Default: the host's.")
@click.option("--as", "name_there", metavar="NAME", help="ssh: its name there. Default: this machine's.")
@click.option("--their-team", metavar="TEAM", help="ssh: keep it to this team there.")
@keys_option
@click.option("--token-file", metavar="FILE", help="https: the token from `link accept`. Default: standard input.")
@click.option("--ca-file", metavar="FILE", envvar="SISOBUS_CA_FILE", help="https: a private certificate to trust.")
@key_option
def add(
    address: str,
    name: str | None,
    name_there: str | None,
    their_team: str | None,
    keys_file: str | None,
    token_file: str | None,
    ca_file: str | None,
    key: str | None,
) -> None:
    """Link to a server. This machine makes every connection, so it may sleep and need not be reachable.

    ADDRESS is USER@HOST, ssh://USER@HOST:PORT/DATA_FOLDER or https://HOST:PORT. With ssh, your own access is used
    once, to leave a key there that can do nothing else. Run it again to mend a link. --team keeps it to one team here.
    """
    from sisobus.client.remote import parse
    from sisobus.linking.pairing import pair

    address, bus, only = address if "://" in address else f"ssh://{address}", session(), options().team
    over_ssh = access.scheme_of(address) == "ssh"
    if token_file if over_ssh else name_there or their_team or keys_file:
        raise click.UsageError("--as, --their-team and --authorized-keys are for ssh, and --token-file for https.")
    check_name(name := name or _name_for(parse(address).hostname or ""), "link")
    check_team(only, [one.team for one in bus.call(ListTeams())])
    if over_ssh:
        bus = _local()
        same = [one.name for one in bus.call(ListLinks()) if one.address == address]
        if same and name not in same and not name_there:  # Its key there would be replaced.
            raise access.linked_already(same[0])
        check_name(name_there := name_there or _name_for(socket.gethostname()), "link")
        secrets = pair(address, name_there, bus.call(ShowInfo()).installation, their_team, keys_file)
    else:
        secrets = Access(_token(token_file), read_file(ca_file) if ca_file else None)
    try:
        made = bus.call(AddLink(name, address, secrets, only, key=key))
    except SisobusError as error:
        if over_ssh:
            error.message += f" The server keeps its half, until `sisobus link remove {name_there}` is run there."
        raise
    roots = some(f"{team}/zero@{name}" for team in made.teams) or f"TEAM/zero@{name}, once it has a team"
    show(made, lambda: f"Linked to {name}. Agent Zero can write to {roots}.")


def _token(path: str | None) -> str:
    asked = path is None and sys.stdin.isatty()
    token = str(click.prompt("Token", hide_input=True, err=True) if asked else read_file(path or "-")).strip()
    if not token:
        raise Refused("no_token", "The token is empty. Run `sisobus link accept NAME` on the server for one.")
    return token.removeprefix("\ufeff")


@link.command()
@click.argument("name")
@click.option("--renew", is_flag=True, help="Replace the token of a link that exists.")
@key_option
def accept(name: str, renew: bool, key: str | None) -> None:
    """Print the token with which another installation can `link add https://...` to this one.

    --team keeps the link to one team here.
    """
    made = session().call(AcceptLink(name, options().team, renew=renew, key=key))
    show(made, lambda: made.token)


@link.command("list")
def list_links() -> None:
    """Show each link's state, the mail that waits for it, and when the peer was last heard from."""
    links = session().call(ListLinks())
    show(links, lambda: _describe(links) if links else "No links. `sisobus link add USER@HOST` makes one.")


@link.command()
@click.argument("name")
@keys_option
@key_option
def remove(name: str, keys_file: str | None, key: str | None) -> None:
    """End a link on this side. Mail that still waits for it bounces."""
    bus = session()
    done = bus.call(RemoveLink(name, key=key))
    if not bus.url and _forget(bus.home, name, ["link"]) and not _verbs_of(bus.home, name):
        keys.install(keys_file or keys.default_file(), bus.home, name, None)
    bounced = f", and bounced {done.bounced:,} of its messages" if done.bounced else ""
    show(done, lambda: f"Removed {name}{bounced}. Remove it on the other side too, or mail will wait there.")


def _verbs_of(home: Home, name: str) -> list[str]:
    return [verb for verb in VERBS if os.path.exists(gatekeeper.token_file(home, name, verb))]


def _forget(home: Home, name: str, verbs: list[str]) -> bool:
    held = [verb for verb in _verbs_of(home, name) if verb in verbs]
    for verb in held:
        os.unlink(gatekeeper.token_file(home, name, verb))
    return bool(held)


def _local() -> Session:
    bus = session()
    if bus.url:
        raise Refused("not_local", "This needs the hub's own machine. Run it there, without SISOBUS_URL.")
    return bus


@click.group(cls=Group)
def gate() -> None:
    """Give an ssh key a few verbs here, and no shell."""


@gate.command()
@click.argument("name")
@click.argument("public_key", metavar="PUBLIC_KEY_FILE")
@click.option("--verb", "verbs", type=click.Choice(VERBS), multiple=True, required=True, help="Repeat it for more.")
@click.option("--install", is_flag=True, help="Also put the line in authorized_keys, in place of NAME's last.")
@keys_option
@click.option("--peer", hidden=True)
def allow(name: str, public_key: str, verbs: tuple[str, ...], install: bool, keys_file: str | None, peer: str) -> None:
    """Print the authorized_keys line for a key that may only use these verbs.

    notify stores a report for Agent Zero; fleet prints every team's status; link carries a link's mail.
    --team keeps the key to one team. PUBLIC_KEY_FILE may be - for standard input.
    """
    bus, team, given = _local(), options().team, [verb for verb in VERBS if verb in verbs]
    check_name(name, "key")
    check_team(team, [one.team for one in bus.call(ListTeams())])
    key = keys.public_key(read_file(public_key))
    line, path = keys.line_for(bus.home, name, given, team, key), os.path.expanduser(keys_file or keys.default_file())
    if install := install or keys_file is not None:
        keys.check_unused(path, bus.home, name, key)
    for verb in reversed(given):  # The link first, since only it can be refused.
        renew = peer is None and "link" in _verbs_of(bus.home, name)
        made = bus.call(CreateToken(name, _SCOPES[verb])) if verb in _SCOPES else None
        token = (made or bus.call(AcceptLink(name, team, peer, renew))).token
        write_private(gatekeeper.token_file(bus.home, name, verb), token.encode())
    _forget(bus.home, name, [verb for verb in VERBS if verb not in given])
    if install:
        keys.install(path, bus.home, name, line)
    show({"name": name, "verbs": given, "line": line, "installed": path if install else None}, lambda: line)


@gate.command()
@click.argument("name")
@keys_option
def revoke(name: str, keys_file: str | None) -> None:
    """End a key's tokens and its link, and take its line out of authorized_keys."""
    bus = _local()
    if not (verbs := _verbs_of(bus.home, name)):
        raise Refused("unknown_key", f"The gate has no key {name}. Its name ends its line in authorized_keys.")
    if "link" in verbs and any(one.name == name for one in bus.call(ListLinks())):
        bus.call(RemoveLink(name))
    try:
        if verbs != ["link"]:
            bus.call(RevokeToken(name))
    except Refused as error:
        if error.code != "unknown_token":  # `token revoke` came first.
            raise
    _forget(bus.home, name, verbs)
    removed = keys.install(keys_file or keys.default_file(), bus.home, name, None)
    show({"name": name, "line_removed": removed}, lambda: f"Revoked {name}" + ", and removed its line" * removed + ".")


@gate.command()
@click.argument("name")
@click.argument("verbs", metavar="VERB...", type=click.Choice(VERBS), nargs=-1, required=True)
@click.option("--home", metavar="DIR", help="The data folder.")
@click.option("--seconds", type=click.FloatRange(0.1, 3600), default=10, help="How long the input may take.")
def serve(name: str, verbs: tuple[str, ...], home: str | None, seconds: float) -> None:
    """What sshd runs for such a key. It does the one verb that SSH_ORIGINAL_COMMAND names, and prints JSON."""
    options().json = True
    if (result := gatekeeper.serve(Home(home), name, verbs, options().team, seconds)) is not None:
        show(result, str)
