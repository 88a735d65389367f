import os
import shlex
from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from sisobus.cli.common import Command, all_option, client, key_option, progress, show, table
from sisobus.domain.names import SYSTEM, some
from sisobus.domain.restores.events import Spans, count_of

if TYPE_CHECKING:
    from sisobus.operations.backup import Summary
    from sisobus.operations.mend import Mended
    from sisobus.operations.release import Released, Survivor
    from sisobus.operations.restore import Restored


def _say(note: str) -> None:
    click.echo(note, err=True)


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _describe_backup(found: "Summary", verb: str) -> Iterator[str]:
    teams = [log for log in found.events if log != SYSTEM]
    yield (
        f"{verb} {found.file} ({found.bytes:,} bytes), as of {found.taken.astimezone():%Y-%m-%d %H:%M}: "
        f"{_counted(sum(found.events.values()), 'event')} and {_counted(found.files, 'file')}, "
        f"of {some(teams) or 'no team'}."
    )
    if found.cut_short:
        yield f"It ends before the damage of: {some(found.cut_short)}"
    if found.secrets:
        yield "It holds secrets, and is not encrypted."
    if found.left_out:
        yield f"Not in it: {some(found.left_out, 20)}"


@click.command(cls=Command)
@click.argument("file")
@click.option("--check", is_flag=True, help="Verify every byte of FILE and fold its logs, instead. It needs no hub.")
@click.option("--with-secrets", is_flag=True, help="Add the env files, the keys of links and gates, and your token.")
@click.option("--despite-damage", is_flag=True, help="Copy a damaged team's log up to its damage, and do not fail.")
def backup(file: str, check: bool, with_secrets: bool, despite_damage: bool) -> None:
    """Copy every team's log and files into FILE, as they are at one instant, while all goes on."""
    from sisobus.operations import backup as run

    if check and (with_secrets or despite_damage):
        raise click.UsageError("--check writes nothing, so it takes no other option.")
    if file == "-":
        raise click.UsageError("A backup is a file, so that it can be put in place whole. Name one.")
    path = os.path.realpath(file)
    with progress("Checking" if check else "Copying") as advance:
        found = (
            run.check(path, advance) if check else run.back_up(client(), path, with_secrets, despite_damage, advance)
        )
    show(found, lambda: "\n".join(_describe_backup(found, "Sound:" if check else "Wrote")))


def _describe_survivors(running: "list[Survivor]") -> Iterator[str]:
    if running:
        yield "These still run on this machine, and their tokens do not work here. Spawning or closing a name ends its"
        yield "old process. If `sisobus status` does not list the name, end that process yourself."
        yield table((f"  {one.team}/{one.agent}", f"pid {one.pid}", one.other_home or "") for one in running)


def _describe_suspended(names: list[str]) -> Iterator[str]:
    if names:
        yield f"Suspended, since they may have been revoked later: {some(names, 20)}. `sisobus release --token NAME`"


def _describe_restore(done: "Restored") -> Iterator[str]:
    yield from _describe_backup(done.backup, "Restored")
    if done.kept_files:
        yield f"Left as they were here, and not as in the backup: {some(done.kept_files)}"
    yield from _describe_survivors(done.still_running)
    yield from _describe_suspended(done.suspended)
    if done.held:
        yield "Agents' tokens are retired, and effects are held. See them with `sisobus release --all --dry-run`."


@click.command(cls=Command)
@click.argument("file")
def restore(file: str) -> None:
    """Put a backup into this data folder, or into the Redis of SISOBUS_REDIS_URL. It overwrites nothing newer.

    Each team is then on hold until `sisobus release`.
    """
    from sisobus.operations.restore import restore as run

    with progress("Restoring") as advance:
        done = run(client(), os.path.realpath(file), _say, advance)
    show(done, lambda: "\n".join(_describe_restore(done)))


def _describe_release(done: "Released", dry_run: bool) -> Iterator[str]:
    for held in done.teams:
        verdict = "is on hold. A release would" if dry_run else "is released. sisobus will"
        verdict += ":" if held.effects else " do nothing until more is owed."
        yield f"Team {held.team} {held.reason}, and {verdict}"
        yield from (f"  {effect}" for effect in held.effects)
    if done.tokens:
        yield f"{'Would readmit' if dry_run else 'Readmitted'} {some(done.tokens)}."
    elif not done.teams:
        yield "No hold to release."
    yield from _describe_survivors(done.still_running)
    yield from _describe_suspended(done.suspended)


@click.command(cls=Command)
@all_option
@click.option("--token", "tokens", metavar="NAME", multiple=True, help="Readmit a service's or a link's token instead.")
@click.option("--dry-run", is_flag=True, help="Only show what is held.")
@click.option("--force", is_flag=True, help="Even if that ends agents which another data folder started.")
@key_option
def release(every: bool, tokens: tuple[str, ...], dry_run: bool, force: bool, key: str | None) -> None:
    """End the hold that follows a restore, so that deliveries, spawns and all other effects go ahead."""
    from sisobus.operations.release import release as run

    done = run(client(), every, tokens, dry_run, force, key)
    show(done, lambda: "\n".join(_describe_release(done, dry_run)))


def _events(spans: Spans) -> str:
    listed = some(str(first) if first == last else f"{first}-{last}" for first, last in spans)
    return f"{_counted(count_of(spans), 'event')} ({listed})"


def _describe_mend(done: "Mended", file: str | None) -> Iterator[str]:
    if found := done.salvaged:
        yield (
            f"Made Redis's file anew, with {_counted(found.reframed, 'event')} put right and "
            f"{_counted(found.unreadable, 'byte')} unreadable. The old files are in {found.kept_in}."
        )
    for one in done.damaged:
        yield one.problem or f"The last events of {one.log} may have been in those bytes."
        parts = {"recovered": one.recovered, "with no text": one.texts_lost, "lost": one.events_lost}
        cost = "; ".join(f"{_events(spans)} {fate}" for fate, spans in parts.items() if spans)
        if one.mended:
            yield f"  Mended: {cost}." if cost else "  That is recorded."
            if one.held:
                yield f"  It is on hold. See `sisobus release --team {one.log} --dry-run`."
        elif one.can_give_up:
            yield f"  Not mended. Giving up would leave {cost}."
        if one.may_unerase:
            yield "  A secret that was erased after that backup may come back with it. Erase it again."
    if any(one.can_give_up and not one.mended for one in done.damaged):
        last = f" The last was {done.last_backup}." if done.last_backup else ""
        yield f"`sisobus mend FILE` takes them from a backup that has them.{last}"
        yield f"If there is none, `sisobus mend {f'{shlex.quote(file)} ' if file else ''}--give-up` accepts that loss."
    if done.sound:
        yield f"Sound: {some(done.sound)}"


@click.command(cls=Command)
@click.argument("file", required=False)
@click.option("--give-up", is_flag=True, help="The last resort: go on without what cannot be recovered, and record it.")
def mend(file: str | None, give_up: bool) -> int:
    """Check every event of every log, and repair damage, from the backup FILE if one is given.

    Newer events are kept. Without --give-up it makes only repairs that lose nothing, and exits 1 if damage is left.
    """
    from sisobus.operations.mend import mend as run

    done = run(client(), file and os.path.realpath(file), give_up, _say)
    show(done, lambda: "\n".join(_describe_mend(done, file)))
    return 0 if all(one.mended for one in done.damaged) else 1
