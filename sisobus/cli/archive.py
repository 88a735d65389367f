import click

from sisobus.cli.common import Command, can_ask, client, key_option, read_text, show, table
from sisobus.cli.history import chain_of, event_line
from sisobus.domain.archive.commands import Erase, Erased, MoveToArchive, Shelved, ShowArchive
from sisobus.domain.names import some
from sisobus.domain.text import printable


def _shelves(found: list[Shelved], moved: bool) -> str:
    if not found:
        return "There is no team yet."
    rows = [
        (
            one.team,
            *[f"{one.moved:,}"] * moved,
            f"{one.archived:,}",
            f"{one.in_redis:,}",
            one.files,
            f"{one.bytes:,}",
            one.folder,
        )
        for one in found
    ]
    heads = ("TEAM", *["MOVED"] * moved, "ARCHIVED", "IN REDIS", "FILES", "BYTES", "FOLDER")
    return "\n".join([table([heads, *rows]), *[one.trouble for one in found if one.trouble]])


@click.command(cls=Command)
@click.option("--keep", type=click.IntRange(0, 10**15), default=0, help="Leave this many of the newest in Redis.")
@click.option("--status", is_flag=True, help="Move nothing: show what is archived, and check that its files are there.")
@key_option
def archive(keep: int, status: bool, key: str | None) -> None:
    """Move events out of Redis's memory into checksummed files.

    Every command still reads them. Without a team, it is for all. The hub does this by itself for all but the newest
    SISOBUS_ARCHIVE_KEEP events.
    """
    bus = client()
    found = bus.call(ShowArchive() if status else MoveToArchive(keep, key=key))
    show(found, lambda: _shelves(found, moved=not status))
    if any(one.trouble for one in found):
        raise SystemExit(1)


def _places(done: Erased) -> str:
    return "; ".join(f"team {team}: {some(map(str, seqs), 20)}" for team, seqs in done.events.items() if seqs)


def _account(done: Erased) -> str:
    if not (places := _places(done)):
        lines = [f"The text of event {done.seq} was already erased."]
    elif done.record is None:
        lines = [f"It would be erased from these events of {places}. Nothing was changed."]
    else:
        lines = [f"Erased from these events of {places}. Event {done.record} records that."]
    if done.unreached:
        lines += ["Revoke the secret all the same. Out of reach:", *[f"- {note}" for note in done.unreached]]
    return "\n".join(lines)


@click.command(cls=Command)
@click.argument("seq")
@click.option("--text", metavar="-", help="Erase only this secret, wherever it stands. With -, from standard input.")
@click.option("--dry-run", is_flag=True, help="Only list the events that would change.")
@key_option
def erase(seq: str, text: str | None, dry_run: bool, key: str | None) -> None:
    """Remove an event's text, and its copies, for good. SEQ may also be a message id.

    It is for a secret that got into the log, and it names the copies that it cannot reach. At a terminal it
    first lists the events and asks, unless --key is given.
    """
    bus = client()
    event, secret = chain_of(bus, seq)[0], text and read_text(text)
    if not (dry_run or key) and can_ask():  # A mistyped SEQ, or a text that is common, would cost what is not secret.
        planned = bus.call(Erase(event["seq"], secret, dry_run=True))
        if places := _places(planned):
            click.echo(printable(event_line(event)), err=True)
            what = "all of its text" if secret is None else "that text"
            click.confirm(f"Erase {what}, for good, from these events of {places}?", abort=True, err=True)
    done = bus.call(Erase(event["seq"], secret, dry_run, key=key))
    show(done, lambda: _account(done))
