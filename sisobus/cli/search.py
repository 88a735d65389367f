import re
import sys
from collections.abc import Sequence
from datetime import datetime
from typing import TypeVar, get_args

import click
from msgspec.structs import replace

from sisobus.cli.common import Command, TextCommand, all_option, indented, local_time, options, session, show, table
from sisobus.cli.messages import heading
from sisobus.client.session import Session
from sisobus.domain import command
from sisobus.domain.errors import NotNow
from sisobus.domain.names import OUTSIDE, first_line, some
from sisobus.domain.search.commands import MOST, Hit, Kind, ListThreads, Search, ShowThread, Thread
from sisobus.domain.text import printable

R = TypeVar("R")

NOTE_SECONDS = 5

_limit = click.IntRange(1, MOST)
_before = click.option("--before", type=click.IntRange(0), metavar="SEQ", help="Go on from the page before.")


def _from_index(bus: Session, query: command.Command[R]) -> R:
    """Wait for as long as the index is being built, and tell a person why."""
    while True:
        try:
            return bus.call(replace(query, wait=NOTE_SECONDS))
        except NotNow as error:
            if error.code != "still_working":
                raise
            if sys.stderr.isatty() and not options().json:
                print(f"sisobus: {error.message}", file=sys.stderr)


def _requoted(word: str) -> str:
    if " " not in word or '"' in word:
        return word
    return f'-"{word[1:]}"' if re.match(r"-[^-\s]", word) else f'"{word}"'


def _as_query(words: Sequence[str]) -> str:
    """Among several arguments, one with a space was quoted, and the shell has taken the quotes."""
    if len(words) == 1:
        return words[0]
    return " ".join(map(_requoted, words))


def _lines(hit: Hit, every: bool) -> str:
    to = f" to {hit.to}" if hit.to else ""
    thread = f", in thread {hit.thread}" if (hit.thread or "").startswith("#") else ""
    what = f"{'imported ' * hit.imported}{hit.kind}" + (f" from {hit.sender}" if hit.sender else "") + to + thread
    what += f", {OUTSIDE}" * hit.outside
    head = f"{f'{hit.team}  ' * every}{hit.id}  {hit.at.astimezone():%F %H:%M}  {' '.join(what.split())}"
    parts = [click.style(printable(p.text), bold=True, fg="red") if p.match else printable(p.text) for p in hit.snippet]
    return f"{printable(head)}\n  {''.join(parts)}"


@click.command(cls=TextCommand)
@click.argument("words", metavar="QUERY...", nargs=-1, required=True)
@click.option("--kind", "kinds", type=click.Choice(get_args(Kind)), multiple=True, help="May be repeated.")
@click.option("--agent", metavar="NAME", help="Only what is from or to this agent, or `operator`.")
@click.option("--since", callback=local_time, metavar="TIME", help="Only what was written from this time on.")
@click.option("--until", callback=local_time, metavar="TIME", help="Only what was written up to this time.")
@all_option
@click.option("--limit", type=_limit, default=20, show_default=True, metavar="N")
@click.option("--cursor", help="Go on from the page before.")
def search(
    words: tuple[str, ...],
    kinds: tuple[Kind, ...],
    agent: str | None,
    since: datetime | None,
    until: datetime | None,
    every: bool,
    limit: int,
    cursor: str | None,
) -> None:
    """Find intents, mail, briefs and handoffs, newest first.

    All the words must occur, in any case and with or without accents. QUERY may also hold "a phrase", a prefix* and
    a -word to leave out.
    """
    found = _from_index(session(), Search(_as_query(words), kinds, agent, since, until, every, limit, cursor))
    if options().json or not found.hits:
        show(found, lambda: "Nothing found. Whole words are matched: end one with * to match its beginning.")
        return
    lines = [_lines(hit, every) for hit in found.hits] + [f"More with --cursor {found.next}"] * bool(found.next)
    click.echo("\n".join(lines).encode(sys.stdout.encoding, "replace").decode(sys.stdout.encoding))


def _row(one: Thread) -> tuple[object, ...]:
    return (
        one.id,
        f"{one.last.at.astimezone():%F %H:%M}",
        one.messages,
        some(one.members, 4),
        f"({OUTSIDE}) " * one.outside + first_line(one.subject, 60),
    )


@click.command(cls=Command)
@click.option("--agent", metavar="NAME", help="Only those that this agent, or `operator`, is in.")
@click.option("--limit", type=_limit, default=20, show_default=True, metavar="N")
@_before
def threads(agent: str | None, limit: int, before: int | None) -> None:
    """List conversations, most recently active first."""
    found = _from_index(session(), ListThreads(agent, limit, before))
    rows = [("THREAD", "LAST", "MESSAGES", "BETWEEN", "SUBJECT"), *map(_row, found.threads)]
    more = f"\nMore with --before {found.next}" if found.next else ""
    show(found, lambda: table(rows) + more if found.threads else "No conversations.")


@click.command(cls=Command)
@click.argument("id")
@click.option("--limit", type=_limit, default=50, show_default=True, metavar="N", help="Only the latest N.")
@_before
def thread(id: str, limit: int, before: int | None) -> None:
    """Show a conversation, oldest first.

    ID is that of any message in it, a thread's name with or without its #, or @AGENT for your mail with that agent.
    """
    found = _from_index(session(), ShowThread(id, limit, before))
    lines = [f"Earlier ones with --before {found.next}"] * bool(found.next)
    lines += [f"{one.at.astimezone():%F %H:%M}  {heading(one)}\n{indented(one.text)}" for one in found.messages]
    show(found, lambda: "\n".join(lines) or "No messages.")
