import os

import click

from sisobus.cli import places
from sisobus.cli.agents import describe_spawned
from sisobus.cli.common import Command, Group, client, key_option, read_document, read_file, show, table
from sisobus.domain.agents.commands import Document
from sisobus.domain.agents.state import Harness, Place
from sisobus.domain.errors import Refused
from sisobus.domain.teams.commands import Member, Status
from sisobus.domain.teams.state import Manifest


@click.group(cls=Group)
def team() -> None:
    """Make, configure and list teams."""


def _read_manifest(path: str | None, host: str | None, default: Place | None) -> tuple[Manifest, Document | None]:
    if path is None:
        return Manifest(places.place_for(host) if host else default), None
    from sisobus.config import manifest

    written, folder = manifest.parse(read_file(path), path), os.path.dirname(path)
    host = host or written.host
    document = read_document(manifest.beside(folder, written.operating_model)) if written.operating_model else None
    return written.resolved(folder, places.place_for(host) if host else default), document


@team.command()
@click.argument("slug")
@click.option("--manifest", metavar="FILE", help="Its team.yaml.")
@click.option("--host", type=click.Choice(["tmux", "herdr"]), help="Default: herdr from inside herdr, else tmux.")
@click.option("--zero", type=click.Choice(["claude", "codex", "pi"]), help="Also start Agent Zero, in this harness.")
@click.option("--cwd", metavar="DIR", help="Agent Zero's folder. Naming it also trusts it.")
@key_option
def new(
    slug: str, manifest: str | None, host: str | None, zero: Harness | None, cwd: str | None, key: str | None
) -> None:
    """Make a team, with Agent Zero registered as `zero`."""
    if cwd and not zero:
        raise click.UsageError("--cwd is Agent Zero's folder, so it needs --zero.")
    bus = client()
    settings, document = _read_manifest(manifest, host, places.herdr_here())
    made = bus.new_team(slug, settings if document or settings != Manifest() else None, document, key=key)
    if not zero:
        show(made, lambda: f"Made team {slug}. Next: `sisobus spawn zero --harness claude --team {slug}`.")
        return
    try:
        spawned = bus.spawn("zero", zero, cwd=cwd or "", trust=bool(cwd), team=slug, key=key)
    except Refused as error:
        again = f"Team {slug} was made. To try again: `sisobus spawn zero --harness {zero} --team {slug}`."
        raise Refused(error.code, f"{error}\n{again}") from error
    show({"team": slug, "zero": spawned}, lambda: f"Made team {slug}. {describe_spawned(spawned)}")


@team.command()
@click.argument("file")
@key_option
def apply(file: str, key: str | None) -> None:
    """Make FILE the team's manifest. Running agents keep what they were launched with."""
    client().apply_manifest(*_read_manifest(file, None, None), key=key)
    show({"applied": file}, lambda: f"Applied {file}.")


@team.command("list")
def list_teams() -> None:
    """List the teams."""
    teams = client().list_teams()
    show(
        teams,
        lambda: "\n".join(one.team for one in teams) or "No teams yet. `sisobus team new NAME` makes one.",
    )


def roster(agents: list[Member]) -> str:
    rows = [(a.name, a.role, a.parent, a.state, a.harness, a.pane, a.unread) for a in agents]
    return table([("AGENT", "ROLE", "PARENT", "STATE", "HARNESS", "PANE", "UNREAD"), *rows])


def _describe(found: Status) -> str:
    lines = [f"Team {found.team}: {found.state}, {found.seq:,} events"]
    if found.dead_letters:
        lines.append(f"Dead letters: {found.dead_letters}. See `sisobus dead-letters`.")
    if found.operator_unread:
        lines.append(f"Unread for the operator: {found.operator_unread}.")
    return "\n".join([*lines, roster(found.agents)])


@click.command(cls=Command)
def status() -> None:
    """Show the team's agents and their unread mail."""
    found = client().status()
    show(found, lambda: _describe(found))
