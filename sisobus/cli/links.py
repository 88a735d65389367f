"""Links to other installations."""

import re
import socket
import sys
from datetime import datetime

import click

from sisobus.cli.common import Group, key_option, options, read_file, session, show, table
from sisobus.cli.ssh_gate import keys_option, local_session
from sisobus.domain.errors import Refused, SisobusError
from sisobus.domain.installation.commands import ListTeams, ShowInfo
from sisobus.domain.links.commands import AcceptLink, Access, AddLink, LinkStatus, ListLinks, RemoveLink
from sisobus.domain.links.decide import check_team
from sisobus.domain.names import check_name, some
from sisobus.linking import access, grants, keys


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
@click.option("--as", "name_there", metavar="NAME", help="ssh: its name there. Default: as before, or this machine's.")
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
        bus = local_session()
        same = [one.name for one in bus.call(ListLinks()) if one.address == address]
        if same and name not in same and not name_there:  # Its key there would be replaced.
            raise access.linked_already(same[0])
        name_there = name_there or access.name_there(bus.home, name) or _name_for(socket.gethostname())
        check_name(name_there, "link")
        secrets = pair(address, name_there, bus.call(ShowInfo()).installation, their_team, keys_file)
    else:
        secrets = Access(_token(token_file), read_file(ca_file) if ca_file else None)
    try:
        made = bus.call(AddLink(name, address, secrets, only, key=key))
    except SisobusError as error:
        if over_ssh:
            error.message += f" The server keeps its half, until `sisobus link remove {name_there}` is run there."
        raise
    if name_there:
        access.keep_name_there(bus.home, name, name_there)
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
    if not bus.url and grants.forget(bus.home, name, ["link"]) and not grants.verbs_of(bus.home, name):
        keys.install(keys.file_at(keys_file), bus.home, name, None)
    bounced = f", and bounced {done.bounced:,} of its messages" if done.bounced else ""
    show(done, lambda: f"Removed {name}{bounced}. Remove it on the other side too, or mail will wait there.")
