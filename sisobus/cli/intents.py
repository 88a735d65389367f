from datetime import datetime

import click
from msgspec import Struct

from sisobus.cli import common
from sisobus.cli.common import Group, TextCommand, client, indented, key_option, read_text, show, show_stored
from sisobus.domain.intents.commands import WORDS_BYTES, Intent, Trace
from sisobus.domain.names import some
from sisobus.domain.usage.spend import dollars

LISTED_CHARACTERS = 2000


@click.group(cls=Group)
def intent() -> None:
    """The ledger of the operator's words, and what became of them."""


@intent.command(cls=TextCommand)
@click.argument("text")
@key_option
def add(text: str, key: str | None) -> None:
    """Record TEXT word for word, so that tasks and briefs can cite it. An agent's is marked as relayed."""
    show_stored(client().add_intent(read_text(text, WORDS_BYTES), key=key))


class Capture(Struct):
    added: int = 0
    known: int = 0
    set_aside: int = 0
    redacted: int = 0
    files: int = 0
    skipped_files: list[str] = []
    unreadable_lines: int = 0
    unknown_records: dict[str, int] = {}


def _describe_capture(done: Capture) -> str:
    lines = [
        f"Added {done.added:,} intents from {done.files:,} transcripts; {done.known:,} were there already.",
        done.set_aside and f"Set aside for their size: {done.set_aside}. `sisobus intent list --set-aside`",
        done.redacted and f"Secrets replaced by markers: {done.redacted:,}",
        *common.omissions(done.skipped_files, done.unreadable_lines, done.unknown_records),
    ]
    return "\n".join(line for line in lines if isinstance(line, str))


@intent.command()
@common.paths_argument
def capture(paths: tuple[str, ...]) -> None:
    """Record the operator's messages in transcripts of Claude Code, Codex and pi, or in folders of them.

    Those of the team's own agents are captured without this. Capturing again, or a fork, adds nothing.
    """
    from sisobus.transcripts import capture, files
    from sisobus.transcripts.reader import Found

    bus, (transcripts, skipped) = client(), files.find(list(paths))
    bus.timeout = max(bus.timeout, 60)
    bus.status()  # So that a wrong team is refused even if there is nothing to add.
    done, found = Capture(files=len(transcripts), skipped_files=skipped), Found(said=[])
    threads, whole = files.by_thread(transcripts), sum(one.size for one in transcripts)

    def record(transcript: files.Transcript) -> None:
        for command in capture.commands(transcript, found.said or []):
            more = bus.call(command)
            done.added, done.known = done.added + more.added, done.known + len(command.said) - more.added
            done.set_aside, done.redacted = done.set_aside + more.set_aside, done.redacted + more.redacted

    with common.progress("Reading") as advance, files.reading():
        for one in transcripts:
            one.descend_from(threads.get(one.parent))
            for size in one.reader.read(one.path, found):
                advance(size, whole)
                found.requests.clear()
                if sum(len(said.text) + 1000 for said in found.said or ()) > capture.BATCH_BYTES:
                    record(one)
            record(one)
            found.unreadable += one.reader.unfinished
    done.unreadable_lines, done.unknown_records = found.unreadable, dict(found.unknown)
    show(done, lambda: _describe_capture(done))


def _heading(one: Intent) -> str:
    how = {"operator": "in person", "bus": "sent in person", "relayed": f"relayed by {one.by}"}
    facts = [
        one.team,
        how.get(one.source, f"typed in {one.source}") + (f" to {one.to}" if one.to else ""),
        "partly missed" if one.uncovered else one.status.replace("_", " "),
        f"{one.size:,} bytes" if one.status == "set_aside" else "",
        "cut: the transcript has the rest" * one.cut,
        some(one.tasks),
        one.plane,
    ]
    return f"{one.id}  {one.at.astimezone():%F %H:%M}  {', '.join(filter(None, facts))}"


def _entry(one: Intent, most: int | None = LISTED_CHARACTERS) -> str:
    lines = [_heading(one), indented(one.text[:most])]
    if most and len(one.text) > most:
        lines.append(f"`sisobus intent show {one.id}` gives the rest.")
    if one.uncovered:
        lines += ["No task is for:", *[indented(part[:most]) for part in one.uncovered]]
    return "\n".join(lines)


@intent.command("list")
@click.option("--missed", is_flag=True, help='Only those that nobody acted on, leaving out "yes" and the like.')
@click.option("--set-aside", is_flag=True, help="Only the huge pastes, which are otherwise left out.")
@click.option("--limit", type=click.IntRange(1, 10**9), metavar="N", help="The N that were recorded last.")
@click.option("--skip", type=click.IntRange(0, 10**9), default=0, metavar="N", help="Leave out the last N.")
@common.all_option
def list_intents(missed: bool, set_aside: bool, limit: int | None, skip: int, every: bool) -> None:
    """List them, oldest first. An agent gets the newest 20 unless it gives a limit."""
    found = client().list_intents(missed, every, limit, set_aside, skip)
    show(found, lambda: "\n".join(map(_entry, found)) or "None.")


def _describe_trace(found: Trace) -> str:
    one, why = found.intent, found.dismissal
    lines = [_entry(one, None), *([f"From {one.transcript}"] if one.transcript else [])]
    for task in found.tasks:
        cost = dollars(task.cost.usd, task.cost.unpriced_tokens)
        lines.append(f"Task {task.id}, {', '.join(filter(None, [task.status, task.plane, cost]))}: {task.title}")
        lines += [indented(f"For: {task.passage}")] if task.passage else []
    papers = [("Brief", paper) for paper in found.briefs] + [("Handoff", paper) for paper in found.handoffs]
    for kind, paper in sorted(papers, key=lambda pair: pair[1].at):
        about = ", ".join(filter(None, [f"from {paper.sender} to {paper.to}", paper.job, paper.task]))
        lines += [f"{kind} {paper.id}  {paper.at.astimezone():%F %H:%M}  {about}", indented(paper.text)]
    lines += [f"Relayed to team {team}" for team in found.relayed_to]
    lines += [f"Dismissed by {why.by}, {why.at.astimezone():%F %H:%M}:", indented(why.reason)] if why else []
    return "\n".join([*lines, f"Cost: {dollars(found.cost.usd, found.cost.unpriced_tokens)}"])


@intent.command("show")
@click.argument("id")
def show_intent(id: str) -> None:
    """Trace one from its words to its tasks, briefs, evidence and cost."""
    found = client().intent(id)
    show(found, lambda: _describe_trace(found))


@intent.command()
@click.argument("ids", metavar="[ID]...", nargs=-1)
@click.option("--reason", required=True, metavar="TEXT", help="Why nothing more is to be done.")
@click.option("--missed", "every", is_flag=True, help="Every missed one. For the operator.")
@click.option("--before", metavar="TIME", callback=common.local_time, help="Every missed one from before this.")
@key_option
def dismiss(ids: tuple[str, ...], reason: str, every: bool, before: datetime | None, key: str | None) -> None:
    """Take intents, or what is left of them, off the list of the missed."""
    done = client().dismiss_intents(read_text(reason), ids, every, before, key=key)
    show(
        done,
        lambda: (
            f"dismissed {done.intents:,}"
            + ("; only those in `intent list --missed` can be" * (done.intents < len({*ids})))
        ),
    )


@intent.command()
@click.argument("ids", metavar="ID...", nargs=-1, required=True)
@key_option
def restore(ids: tuple[str, ...], key: str | None) -> None:
    """Bring in a paste that was set aside, or count a dismissed or covered intent as missed again."""
    done = client().restore_intents(ids, key=key)
    show(
        done, lambda: f"restored {done.intents:,}" + ("; the others were missed already" * (done.intents < len({*ids})))
    )


@intent.command()
@click.argument("id")
@click.argument("to", metavar="TEAM")
@key_option
def relay(id: str, to: str, key: str | None) -> None:
    """Send an intent of the team `top`, unchanged, to the Agent Zero of TEAM."""
    show_stored(client().relay_intent(id, to, key=key))
