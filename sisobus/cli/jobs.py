from datetime import datetime
from typing import get_args

import click

from sisobus.cli.common import (
    Command,
    Group,
    TextCommand,
    client,
    confidence_option,
    key_option,
    local_time,
    read_text,
    seconds_option,
    show,
    show_stored,
    table,
)
from sisobus.domain.jobs.commands import Accepted, Briefed
from sisobus.domain.messages.events import Doer
from sisobus.domain.names import some


def _describe_brief(briefed: Briefed) -> str:
    if briefed.due:
        return f"scheduled {briefed.id}, first at {briefed.due.astimezone():%F %H:%M %Z}"
    return f"stored {briefed.id}: {briefed.job}" + (f", for task {briefed.task}" if briefed.task else "")


@click.command(cls=TextCommand)
@click.argument("to")
@click.argument("text")
@click.option("--task", metavar="ID", help="Default: the one that it holds.")
@click.option("--intent", metavar="ID", help="The words that asked for it. With no --task, a task is made of them.")
@click.option("--files", metavar="PATTERN", multiple=True, help="All that it may change, relative to its folder.")
@click.option("--critique", metavar="WHAT", help="Have it review the handoff of this agent, job or task.")
@click.option("--carry", metavar="WHAT", help="Give it the handoff of this agent, job or task to start from.")
@click.option("--report-every", type=click.FloatRange(0), default=0, metavar="MINUTES", help="A cadence for reports.")
@click.option("--at", metavar="TIME", callback=local_time, help="Send it then.")
@click.option("--cron", metavar="EXPRESSION", help="Send it each time, such as '0 9 * * 1-5'.")
@click.option("--zone", help="Of --cron, such as Asia/Seoul. Default: this machine's.")
@confidence_option
@key_option
def brief(
    to: str,
    text: str,
    task: str | None,
    intent: str | None,
    files: tuple[str, ...],
    critique: str | None,
    carry: str | None,
    report_every: float,
    at: datetime | None,
    cron: str | None,
    zone: str | None,
    confidence: float | None,
    key: str | None,
) -> None:
    """Give work to an agent under you. A member or a domain's owner is started if need be.

    An arm's TEXT needs the parts INPUT, DO, DO NOT, OUTPUT, CHECK, RETURN and STOP, and may have FILES.
    TEXT may be - for standard input.
    """
    if cron and not zone:
        import tzlocal

        zone = tzlocal.get_localzone_name()
    words = read_text(text).removeprefix("\ufeff")
    briefed = client().brief(
        to, words, intent, task, files, critique, carry, report_every, at, cron, zone or "UTC", confidence, key=key
    )
    show(briefed, lambda: _describe_brief(briefed))


@click.command(cls=TextCommand)
@click.argument("text")
@click.option("--evidence", metavar="TEXT", help="What shows that it works. An owner must give it.")
@click.option("--remains", metavar="TEXT", help="What is left, or 'nothing'. An owner must give it.")
@click.option("--screenshot", "screenshots", metavar="ID", multiple=True, help="From `sisobus browse screenshot`.")
@click.option("--done-by", type=click.Choice(get_args(Doer)), help="Default: arms, if you accepted any's work.")
@click.option("--failed", is_flag=True, help="It could not be done.")
@click.option("--job", metavar="ID", help="If you have several.")
@confidence_option
@key_option
def handoff(
    text: str,
    evidence: str | None,
    remains: str | None,
    screenshots: tuple[str, ...],
    done_by: Doer | None,
    failed: bool,
    job: str | None,
    confidence: float | None,
    key: str | None,
) -> None:
    """Close your job, with what was done, and then end your turn.

    One of the texts may be - for standard input.
    """
    if [text, evidence, remains].count("-") > 1:
        raise click.UsageError("Only one text can come from standard input.")
    evidence, remains = evidence and read_text(evidence), remains and read_text(remains)
    words = read_text(text)
    show_stored(client().handoff(words, evidence, remains, done_by, failed, job, confidence, screenshots, key=key))


def _describe_accepted(accepted: Accepted) -> str:
    if accepted.landing:
        return f"{accepted.task} is still being gated and landed. A message will tell you how that ends."
    landed = f" {accepted.task} has landed on {accepted.base} as {accepted.commit[:12]}." if accepted.commit else ""
    landed = landed or (" Its workspace had no changes, so nothing has landed." if accepted.branch else "")
    ready = f" Ready for `sisobus task wave`: {some(accepted.ready)}." if accepted.ready else ""
    return f"Accepted {accepted.job} of {accepted.agent}.{landed}{ready}"


@click.command(cls=Command)
@click.argument("name", metavar="AGENT|JOB|TASK")
@click.option("--keep", is_flag=True, help="Do not close the agent.")
@click.option("--partial", is_flag=True, help="Land nothing, and leave the task and its workspace to a successor.")
@click.option("--commit", is_flag=True, help="Also take what is uncommitted, or was committed after the handoff.")
@click.option("--message", metavar="TEXT", help="For the commit that --commit makes.")
@seconds_option("--wait", 90, "For the gate and the landing. After that, the outcome comes as a message.")
@key_option
def accept(
    name: str, keep: bool, partial: bool, commit: bool, message: str | None, wait: float, key: str | None
) -> None:
    """Accept a handoff: check, gate and land its workspace, complete its task, and close the agent."""
    accepted = client().accept(name, keep, partial, commit, wait, message, key=key)
    show(accepted, lambda: _describe_accepted(accepted))


@click.command(cls=TextCommand)
@click.argument("name", metavar="AGENT|JOB|TASK")
@click.argument("reason")
@key_option
def reject(name: str, reason: str, key: str | None) -> None:
    """Send a handoff back. The agent is resumed with REASON."""
    show_stored(client().reject(name, read_text(reason), key=key))


@click.command(cls=TextCommand)
@click.argument("text")
@key_option
def checkpoint(text: str, key: str | None) -> None:
    """Save what your next life should know. It replaces the last, and `orient` shows it."""
    show_stored(client().checkpoint(read_text(text), key=key))


@click.group(cls=Group)
def schedule() -> None:
    """List and cancel the briefs that were given --at or --cron."""


@schedule.command("list")
def list_schedules() -> None:
    """List them."""
    found = client().list_schedules()
    rows = [(s.id, s.sender, s.to, f"{s.due.astimezone():%F %H:%M}", s.cron and f"{s.cron} ({s.zone})") for s in found]
    show(found, lambda: table([("ID", "FROM", "TO", "NEXT", "CRON"), *rows]) if found else "Nothing is scheduled.")


@schedule.command()
@click.argument("id")
@key_option
def cancel(id: str, key: str | None) -> None:
    """Cancel one."""
    client().cancel_schedule(id, key=key)
    show({"id": id}, lambda: f"Cancelled {id}.")
