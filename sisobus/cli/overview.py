"""Commands that say how things stand."""

import os
import sys
import time
from functools import partial

import click

from sisobus.cli.common import (
    Command,
    all_option,
    client,
    indented,
    options,
    show,
    table,
)
from sisobus.domain.errors import NotNow
from sisobus.domain.history.past import ShowPastStatus
from sisobus.domain.names import OUTSIDE, some
from sisobus.domain.teams.commands import Member, Status, standing_of
from sisobus.domain.text import printable
from sisobus.domain.usage.spend import dollars

WATCH_SECONDS = 0.5


def roster(agents: list[Member]) -> str:
    rows = [
        (
            a.name,
            f"{a.role} ({a.persona})" if a.persona not in (None, a.name) else a.role,
            a.model or a.harness,
            a.task,
            f"{standing_of(a)}, {a.note}" if a.note else standing_of(a),
            a.parent,
            a.pane,
            a.unread,
            None if a.context_tokens is None else f"{a.context_tokens:,}",
            None if a.context_tokens is None else dollars(a.usd, a.unpriced_tokens),
        )
        for a in agents
    ]
    return table([("MEMBER", "ROLE", "MODEL", "TASK", "STATE", "PARENT", "PANE", "UNREAD", "CONTEXT", "COST"), *rows])


def describe_status(found: Status) -> str:
    gates = found.governance
    facts = [f"{gates.held} held for review", f"{gates.escalated} with the operator", f"{gates.refusals} refusals"]
    failing = [agent.name for agent in found.agents if agent.health == "rate_limited"]
    lines = [
        f"Live agents: {found.live_agents}   Resident tokens: {found.resident_tokens:,}   "
        f"Today: {dollars(found.usd_today, found.unpriced_tokens_today)} (budget {dollars(found.day_budget)})",
        f"Team {found.team}: {found.state.replace('_', ' ')}, {found.seq:,} events",
        *(["Needs the operator:", *[f"  {need}" for need in found.needs_operator]] if found.needs_operator else []),
        roster(found.agents),
        *([f"Getting errors from their model: {some(failing)}. `sisobus health` shows them."] if failing else []),
        f"Tasks: {', '.join(f'{count} {status}' for status, count in found.tasks.items()) or 'none'}",
        *(
            [f"Missed intents: {found.missed_intents:,}. `sisobus intent list --missed`"]
            if found.missed_intents
            else []
        ),
        f"Governance: {gates.health}; {', '.join([*[f'{name} stopped' for name in gates.stopped], *facts])}",
    ]
    return "\n".join(lines)


def _one_screen(found: Status) -> str:
    """Or the three numbers would scroll away."""
    columns, rows = os.get_terminal_size()
    lines = [line[: columns or None] for line in describe_status(found).split("\n")]
    return "\n".join([*lines[: rows - 2], "..."] if 2 < rows <= len(lines) else lines)


@click.command(cls=Command)
@click.option("--watch", is_flag=True, help="Stay, and show it again whenever it changes.")
@click.option("--at", type=click.IntRange(1, 10**15), metavar="SEQ", help="As it was after this event.")
def status(watch: bool, at: int | None) -> None:
    """Show the live agents, resident tokens and dollars today, what needs the operator, the members and the tasks."""
    bus = client()
    shown: Status | bool | None = None
    while True:
        try:
            found = bus.status() if at is None else bus.call(ShowPastStatus(at))
        except NotNow as error:
            if shown is None:
                raise
            if shown:
                print(f"sisobus: {printable(error.message)}", file=sys.stderr)
            shown = False
        else:
            if found != shown:
                live = watch and not options().json and sys.stdout.isatty()
                if live:
                    click.clear()
                show(shown := found, partial(_one_screen if live else describe_status, found))
                sys.stdout.flush()
        if not watch:
            return
        bus.autostart, bus.timeout = False, 2  # Starting the hub would undo a `down`.
        time.sleep(WATCH_SECONDS)


@click.command(cls=Command)
@click.option("--since", type=click.IntRange(0), metavar="SEQ", help="The first after this event, not the last.")
@click.option(
    "--limit", type=click.IntRange(1, 10_000), default=50, show_default=True, metavar="N", help="For each team."
)
@all_option
def digest(since: int | None, limit: int, every: bool) -> None:
    """Print one dated line for each change."""
    if every and since is not None:
        raise click.UsageError("A SEQ belongs to one team, so --since cannot go with --all.")
    found = client().digest(since, limit, every)
    rows = [
        (f"{one.at.astimezone():%F %H:%M}", *([one.team] * every), one.seq, f"({OUTSIDE}) " * one.outside + one.text)
        for one in found
    ]
    show(found, lambda: table(rows) or "Nothing has changed.")


@click.command(cls=Command)
@click.argument("name", required=False)
def orient(name: str | None) -> None:
    """Print all that you need on a cold start. The operator may name an agent."""
    found = client().orient(name)
    show(found, lambda: "\n".join(f"## {heading}\n{indented(text)}" for heading, text in found.sections.items()))
