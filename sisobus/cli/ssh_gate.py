"""Keys that get a few verbs here, and the command that sshd runs for them."""

import click

from sisobus.cli.common import Group, options, read_file, session, show
from sisobus.client.session import Session
from sisobus.config.home import Home
from sisobus.domain.command import Scope
from sisobus.domain.errors import Refused
from sisobus.domain.installation.commands import CreateToken, ListTeams, RevokeToken
from sisobus.domain.links.commands import AcceptLink, ListLinks, RemoveLink
from sisobus.domain.links.decide import check_team
from sisobus.domain.names import check_name
from sisobus.linking import gate as gatekeeper
from sisobus.linking import grants, keys
from sisobus.linking.grants import VERBS

_SCOPES: dict[str, Scope] = {"notify": "notify", "fleet": "read"}

keys_option = click.option(
    "--authorized-keys", "keys_file", metavar="FILE", help="Where sshd looks. Default: ~/.ssh/authorized_keys."
)


def local_session() -> Session:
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
    bus, team, given = local_session(), options().team, [verb for verb in VERBS if verb in verbs]
    check_name(name, "key")
    check_team(team, [one.team for one in bus.call(ListTeams())])
    if peer and set(grants.verbs_of(bus.home, name)) - {"link"}:  # `link add` chose the name, unaware of that key.
        raise Refused("link_exists", f"The gate has another key named {name}, which this one would replace.")
    key = keys.public_key(read_file(public_key))
    line, path = keys.line_for(bus.home, name, given, team, key), keys.file_at(keys_file)
    if install := install or keys_file is not None:
        keys.check_room(path, bus.home, name, key)
    for verb in reversed(given):  # The link first, since only it can be refused.
        renew = peer is None and "link" in grants.verbs_of(bus.home, name)
        made = bus.call(CreateToken(name, _SCOPES[verb])) if verb in _SCOPES else None
        token = (made or bus.call(AcceptLink(name, team, peer, renew))).token
        grants.keep(bus.home, name, verb, grants.grant_for(key, team), token)
    grants.forget(bus.home, name, [verb for verb in VERBS if verb not in given])
    if install:
        keys.install(path, bus.home, name, line)
    show({"name": name, "verbs": given, "line": line, "installed": path if install else None}, lambda: line)


@gate.command()
@click.argument("name")
@keys_option
def revoke(name: str, keys_file: str | None) -> None:
    """End a key's tokens and its link, and take its line out of authorized_keys."""
    bus = local_session()
    if not (verbs := grants.verbs_of(bus.home, name)):
        raise Refused("unknown_key", f"The gate has no key {name}. Its name ends its line in authorized_keys.")
    if "link" in verbs and any(one.name == name for one in bus.call(ListLinks())):
        bus.call(RemoveLink(name))
    try:
        if verbs != ["link"]:
            bus.call(RevokeToken(name))
    except Refused as error:
        if error.code != "unknown_token":  # `token revoke` came first.
            raise
    grants.forget(bus.home, name, verbs)
    removed = keys.install(keys.file_at(keys_file), bus.home, name, None)
    show({"name": name, "line_removed": removed}, lambda: f"Revoked {name}" + ", and removed its line" * removed + ".")


@gate.command()
@click.argument("name")
@click.argument("verbs", metavar="VERB...", type=click.Choice(VERBS), nargs=-1, required=True)
@click.option("--grant", required=True, help="Ties the line to the key and team that NAME was last given.")
@click.option("--home", metavar="DIR", help="The data folder.")
@click.option("--seconds", type=click.FloatRange(0.1, 3600), default=10, help="How long the input may take.")
def serve(name: str, verbs: tuple[str, ...], grant: str, home: str | None, seconds: float) -> None:
    """What sshd runs for such a key. It does the one verb that SSH_ORIGINAL_COMMAND names, and prints JSON."""
    options().json = True
    if (result := gatekeeper.serve(Home(home), name, grant, verbs, options().team, seconds)) is not None:
        show(result, str)
