import gc
import math
from typing import get_args

import click
from msgspec import Struct

from sisobus.cli.common import Command, Group, all_option, client, key_option, omissions, progress, show, table
from sisobus.config.home import Home
from sisobus.domain.names import first_line, some
from sisobus.domain.usage.commands import Budget, Cost, Grouping
from sisobus.domain.usage.spend import Figures, dollars, total


class CostOfFiles(Struct):
    usd: float | None
    """Of the models that have a price. None if none has, or if nothing could be read."""
    models: dict[str, Figures]
    files: int
    skipped_files: list[str]
    unreadable_lines: int
    unknown_records: dict[str, int]


def _table(by: str, groups: dict[str, Figures]) -> list[str]:
    rows = [
        (
            first_line(name),
            *[f"{n:,}" for n in (one.requests, one.input, one.output, one.cache_read, one.cache_write)],
            dollars(one.usd, one.unpriced_tokens),
        )
        for name, one in groups.items()
    ]
    heading = (by.upper(), "REQUESTS", "INPUT", "OUTPUT", "CACHE READ", "CACHE WRITE", "USD")
    return [table([heading, *rows])] if rows else []


def _total(found: Cost | CostOfFiles) -> str:
    unpriced = [name for name, one in found.models.items() if one.unpriced_tokens]
    return dollars(found.usd) + (f", without what has no price: {some(unpriced)}" if unpriced and found.usd else "")


def _of_files(paths: list[str]) -> None:
    from sisobus.transcripts.tally import tally

    gc.disable()  # Counting makes no cycles, and collecting would take a tenth of its time.
    with progress("Reading") as advance:
        counted = tally(paths, Home().file("tallies"), advance)
    totals = counted.totals
    usd = total(totals.models.values()).usd if totals.models or not totals.unreadable else None
    models = {name: Figures.of(spend) for name, spend in sorted(totals.models.items())}
    found = CostOfFiles(usd, models, counted.files, counted.skipped, totals.unreadable, totals.unknown)
    left_out = omissions(counted.skipped, totals.unreadable, totals.unknown)
    show(found, lambda: "\n".join([*_table("model", models), f"Total at list prices: {_total(found)}", *left_out]))


def _describe(found: Cost, by: str) -> str:
    skipped = f"Records of transcripts that were unknown or unreadable: {found.skipped_records:,}"
    lines = [
        *_table(by, found.groups),
        f"Total: {_total(found)}. Today: {dollars(found.today.usd, found.today.unpriced_tokens)}.",
        *[skipped] * bool(found.skipped_records),
    ]
    return "\n".join(lines)


@click.command(cls=Command)
@click.argument("paths", metavar="[PATH]...", nargs=-1)
@click.option("--by", type=click.Choice(get_args(Grouping)), default="model", show_default=True)
@all_option
def cost(paths: tuple[str, ...], by: Grouping, every: bool) -> None:
    """Show the team's tokens and dollars.

    With PATH, add up those transcripts of Claude Code, Codex and pi, or folders of them, instead. That needs no hub.
    A request that several files hold is counted once.
    """
    if not paths:
        found = client().cost(by, every)
        return show(found, lambda: _describe(found, by))
    if every or by != "model":
        raise click.UsageError("--by and --all are for a team's cost, so they cannot go with PATH.")
    return _of_files(list(paths))


def _budgets(budgets: list[Budget]) -> str:
    rows = [
        (
            " ".join(filter(None, [*one.scope.split(":"), one.day])),
            dollars(one.usd) if one.usd is not None else None,
            dollars(one.limit),
            f"{one.unpriced_tokens:,} of {one.token_cap:,}" if one.unpriced_tokens else None,
            f"{one.used / one.limit:.0%}",
            one.state,
        )
        for one in budgets
    ]
    return table([("BUDGET", "SPENT", "LIMIT", "UNPRICED TOKENS", "USED", "STATE"), *rows])


@click.group(cls=Group, invoke_without_command=True)
@click.pass_context
def budget(context: click.Context) -> None:
    """Show the budgets, or raise one."""
    if context.invoked_subcommand is None:
        context.invoke(list_budgets)


@budget.command("list")
def list_budgets() -> None:
    """Show how far each is used."""
    found = client().list_budgets()
    show(found, lambda: _budgets(found))


@budget.command("raise")
@click.argument("usd", required=False, type=click.FloatRange(0, 10**9, min_open=True))
@click.option("--agent", metavar="NAME", help="Raise this agent's budget.")
@click.option("--task", metavar="ID", help="Raise this task's budget.")
@key_option
def raise_budget(usd: float | None, agent: str | None, task: str | None, key: str | None) -> None:
    """Make USD the limit of an agent, a task, or else the team's day, and let the work go on.

    With no USD, allow one more of the manifest's. For the day and for Agent Zero it holds until midnight.
    """
    if usd and math.isnan(usd):
        raise click.BadParameter("It is not a number.", param_hint="USD")
    found = client().raise_budget(usd, agent, task, key=key)
    show(found, lambda: _budgets([found]))
