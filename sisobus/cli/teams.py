import click

from sisobus.cli.agents import describe_spawned
from sisobus.cli.common import Command, Group, client, key_option, show, table
from sisobus.domain.teams.commands import Member, Status


@click.group(cls=Group)
def team() -> None:
    """Make and list teams."""


@team.command()
@click.argument("slug")
@click.option("--zero", type=click.Choice(["claude"]), help="Also start Agent Zero, in this harness.")
@click.option("--cwd", metavar="DIR", help="Agent Zero's folder. Naming it also trusts it.")
@key_option
def new(slug: str, zero: str | None, cwd: str | None, key: str | None) -> None:
    """Make a team, with Agent Zero registered as `zero`."""
    if cwd and not zero:
        raise click.UsageError("--cwd is Agent Zero's folder, so it needs --zero.")
    bus = client()
    made = bus.new_team(slug, key=key)
    if not zero:
        show(made, lambda: f"Made team {slug}. Next: `sisobus spawn zero --harness claude --team {slug}`.")
        return
    spawned = bus.spawn("zero", "claude", cwd=cwd or "", trust=bool(cwd), team=slug, key=key)
    show({"team": slug, "zero": spawned}, lambda: f"Made team {slug}. {describe_spawned(spawned)}")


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
