"""Commands that say how things stand."""

import click

from sisobus.cli.common import (
    Command,
    Group,
    TextCommand,
    client,
    indented,
    key_option,
    read_text,
    show,
    show_stored,
    table,
)
from sisobus.domain.intents.commands import Intent
from sisobus.domain.teams.commands import Member, Status

_all_option = click.option(
    "--all", "every", is_flag=True, help="Of every team. For the operator and the top Agent Zero."
)


def roster(agents: list[Member]) -> str:
    rows = [
        (
            a.name,
            f"{a.role} ({a.persona})" if a.persona not in (None, a.name) else a.role,
            a.model or a.harness,
            a.task,
            f"{a.state}, {a.note}" if a.note else a.state,
            a.parent,
            a.pane,
            a.unread,
        )
        for a in agents
    ]
    return table([("MEMBER", "ROLE", "MODEL", "TASK", "STATE", "PARENT", "PANE", "UNREAD"), *rows])


def describe_status(found: Status) -> str:
    gates = found.governance
    facts = [f"{gates.held} held for review", f"{gates.escalated} with the operator", f"{gates.refusals} refusals"]
    lines = [
        f"Team {found.team}: {found.state}, {found.seq:,} events",
        *(["Needs the operator:", *[f"  {need}" for need in found.needs_operator]] if found.needs_operator else []),
        roster(found.agents),
        f"Tasks: {', '.join(f'{count} {status}' for status, count in found.tasks.items()) or 'none'}",
        f"Governance: {gates.health}; {', '.join([*[f'{name} stopped' for name in gates.stopped], *facts])}",
    ]
    return "\n".join(lines)


@click.command(cls=Command)
def status() -> None:
    """Show what needs the operator, then the members, the tasks and the gates."""
    found = client().status()
    show(found, lambda: describe_status(found))


@click.command(cls=Command)
@click.option("--since", type=click.IntRange(0), metavar="SEQ", help="The first after this event, not the last.")
@click.option(
    "--limit", type=click.IntRange(1, 10_000), default=50, show_default=True, metavar="N", help="For each team."
)
@_all_option
def digest(since: int | None, limit: int, every: bool) -> None:
    """Print one dated line for each change."""
    if every and since is not None:
        raise click.UsageError("A SEQ belongs to one team, so --since cannot go with --all.")
    found = client().digest(since, limit, every)
    rows = [(f"{one.at.astimezone():%F %H:%M}", *([one.team] * every), one.seq, one.text) for one in found]
    show(found, lambda: table(rows) or "Nothing has changed.")


@click.command(cls=Command)
@click.argument("name", required=False)
def orient(name: str | None) -> None:
    """Print all that you need on a cold start. The operator may name an agent."""
    found = client().orient(name)
    show(found, lambda: "\n".join(f"## {heading}\n{indented(text)}" for heading, text in found.sections.items()))


@click.group(cls=Group)
def intent() -> None:
    """Record, list and relay the operator's words."""


@intent.command("add", cls=TextCommand)
@click.argument("text")
@key_option
def add_intent(text: str, key: str | None) -> None:
    """Record TEXT word for word, so that tasks and briefs can cite it."""
    show_stored(client().add_intent(read_text(text), key=key))


def _describe_intent(one: Intent) -> str:
    by = "in person" if one.source == "operator" else f"relayed by {one.by}"
    return f"{one.id}  {one.at.astimezone():%F %H:%M}  {one.team}, {by}{', missed' * one.missed}\n{indented(one.text)}"


@intent.command("list")
@click.option("--missed", is_flag=True, help="Only those that no task or brief cites.")
@click.option("--limit", type=click.IntRange(1), default=100, show_default=True, metavar="N", help="The newest N.")
@_all_option
def list_intents(missed: bool, limit: int, every: bool) -> None:
    """List them, oldest first."""
    found = client().list_intents(missed, every, limit)
    show(found, lambda: "\n".join(map(_describe_intent, found)) or "None.")


@intent.command()
@click.argument("id")
@click.argument("to", metavar="TEAM")
@key_option
def relay(id: str, to: str, key: str | None) -> None:
    """Send an intent of the team `top`, unchanged, to the Agent Zero of TEAM."""
    show_stored(client().relay_intent(id, to, key=key))
