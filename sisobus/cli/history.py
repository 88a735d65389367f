import sys
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING

import click

from sisobus.cli.common import Command, Group, client, key_option, options, show, table
from sisobus.cli.overview import roster
from sisobus.domain.history.commands import Entry, Since
from sisobus.domain.ids import seq_of, unknown_id

if TYPE_CHECKING:
    from sisobus.client.sync import Client

_UNSHOWN = {"seq", "type", "v", "at", "actor", "commit", "key", "fingerprint", "count", "id", "body", "size"}
_UNSHOWN |= {"token_hash", "mark"}


def _short(text: str) -> str:
    return text if len(text) <= 80 else text[:77] + "..."


def event_line(entry: Entry) -> str:
    at = datetime.fromisoformat(entry["at"]).astimezone()
    words = [f"{name}={_short(str(value))}" for name, value in entry.items() if name not in _UNSHOWN]
    if "body" in entry:
        words.append(repr(_short(entry["body"])))
    line = f"{entry['seq']:>6}  {at:%F %T}  {entry['type']:<19} {entry['actor']}  {' '.join(words)}"
    return line.replace("\n", " ")


def chain_of(bus: "Client", seq: str) -> list[Entry]:
    """The event with this seq or message id, and then its causes."""
    if seq.isascii() and seq.isdigit() and len(seq) < 16:
        return bus.why(int(seq))
    if (chain := bus.why(seq_of(seq)))[0].get("id") != seq:
        raise unknown_id(seq)
    return chain


def position(context: click.Context, parameter: click.Parameter, written: str) -> Since:
    if written.isascii() and written.isdigit() and len(written) < 16:
        return int(written)
    if written not in ("beginning", "now"):
        raise click.BadParameter("give a seq, `beginning` or `now`.")
    return "now" if written == "now" else 0


type_option = click.option(
    "--type", metavar="T", help="A type such as report.published, a family such as message, or several with commas."
)
agent_option = click.option("--agent", metavar="NAME", help="Only events by or about this agent.")


@click.command(cls=Command)
@click.option("--since", default="0", callback=position, metavar="SEQ|now", help="Only events after this one.")
@type_option
@agent_option
@click.option("--follow", is_flag=True, help="Go on to print new events as they are stored.")
def log(since: int, type: str | None, agent: str | None, follow: bool) -> None:
    """Print the team's events, one a line."""
    for entry in client().log(since, type, agent, follow):
        show(entry, partial(event_line, entry))
        if follow:
            sys.stdout.flush()


@click.command(cls=Command)
@click.option("--at", metavar="SEQ|TIME", help="After this event, or at an ISO 8601 time (local unless zoned).")
def state(at: str | None) -> None:
    """Show the team as it is, or as it was."""
    seq = int(at) if at and at.isascii() and at.isdigit() else None
    try:
        time = datetime.fromisoformat(at).astimezone() if at is not None and seq is None else None
    except (ValueError, OverflowError) as error:
        raise click.BadParameter("give a seq, or a time such as 2027-01-31T09:30.", param_hint="--at") from error
    view = client().state(seq, time)
    show(view, lambda: f"Team {view.team} after event {view.seq}, digest {view.digest}\n{roster(view.agents)}")


@click.command(cls=Command)
@click.argument("seq")
def why(seq: str) -> None:
    """Show an event, its cause, and so on back. SEQ may also be a message id."""
    chain = chain_of(client(), seq)
    show(chain, lambda: "\n".join(map(event_line, chain)))


@click.command(cls=Command)
def replay() -> None:
    """Refold the log from event 1, and rebuild all that is derived.

    It checks every event, compares its digest with the hub's, and delivers nothing again.
    """
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    from sisobus.operations.replay import replay as run

    console = Console(stderr=True)
    quiet = options().json or not console.is_terminal
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=console, disable=quiet) as bar:
        task = bar.add_task("Replaying", total=None)
        done = run(client(), lambda seq, total: bar.update(task, completed=seq, total=total))
    verdict = "It equals the hub's." if done.matched else "The hub's differed, and has been replaced by this one."
    show(done, lambda: f"Replayed {done.events:,} events. Digest {done.digest}. {verdict}")


@click.group("dead-letters", cls=Group, invoke_without_command=True)
@click.pass_context
def dead_letters(context: click.Context) -> None:
    """List what was given up: effects, and events of subscriptions."""
    if context.invoked_subcommand is None:
        letters = client().dead_letters()
        rows = [(one.id, f"{one.at.astimezone():%F %T}", one.attempts, one.reason) for one in letters]
        show(
            letters,
            lambda: table([("ID", "SINCE", "ATTEMPTS", "REASON"), *rows]) if rows else "No dead letters.",
        )


@dead_letters.command()
@click.argument("id")
@key_option
def retry(id: str, key: str | None) -> None:
    """Try a dead letter again."""
    show(client().retry_dead_letter(id, key=key), lambda: f"Trying {id} again.")
