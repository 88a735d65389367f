import sys
from pathlib import Path

import click
from msgspec import Struct

from sisobus.cli.common import Command, show, table
from sisobus.domain.errors import Refused
from sisobus.domain.names import some
from sisobus.transcripts import files, prices


class Cost(Struct):
    usd: float | None
    """Of the models that have a price. None if none has, or if nothing could be read."""
    models: dict[str, prices.ModelCost]
    files: int
    skipped_files: list[str]
    unreadable_lines: int
    unknown_records: dict[str, int]


def _dollars(usd: float | None) -> str:
    return "unpriced" if usd is None else f"${usd:,.4f}" if 0 < usd < 0.01 else f"${usd:,.2f}"


def _describe(cost: Cost) -> str:
    rows = [
        (
            name,
            *[f"{n:,}" for n in (one.requests, one.input, one.output, one.cache_read, one.cache_write)],
            _dollars(one.usd),
        )
        for name, one in cost.models.items()
    ]
    unpriced = [name for name, one in cost.models.items() if one.usd is None]
    lines = [
        rows and table([("MODEL", "REQUESTS", "INPUT", "OUTPUT", "CACHE READ", "CACHE WRITE", "USD"), *rows]),
        f"Total at list prices: {_dollars(cost.usd)}"
        + (f", without {some(unpriced)}" if unpriced and cost.usd else ""),
        cost.skipped_files and f"Not read, being compressed or no transcript: {some(cost.skipped_files, 3)}",
        cost.unreadable_lines and f"Lines that could not be read: {cost.unreadable_lines:,}",
        cost.unknown_records
        and f"Records of unknown types: {some(f'{n:,} {kind}' for kind, n in cost.unknown_records.items())}",
    ]
    return "\n".join(line for line in lines if isinstance(line, str))


@click.command(cls=Command)
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=click.Path(path_type=Path))
def cost(paths: tuple[Path, ...]) -> None:
    """Add up the tokens and dollars in transcripts of Claude Code, Codex and pi, or in folders of them.

    It needs no hub. A request that several files hold is counted once.
    """
    transcripts, skipped = files.find(paths)
    if not transcripts and (skipped or all(path.is_dir() for path in paths)):
        raise Refused(
            "not_a_transcript",
            f"There is no transcript in {some(map(str, paths))}. Name a folder such as ~/.claude/projects.",
        )
    size = sum(transcript.size for transcript in transcripts)
    with click.progressbar(length=size, label="Reading", file=sys.stderr, hidden=not sys.stderr.isatty()) as bar:
        tally = files.read(transcripts, bar.update)
    models = prices.by_model(tally.requests.values())
    priced = [one.usd for one in models.values() if one.usd is not None]
    usd = round(sum(priced), 9) if priced or not (models or tally.unreadable) else None
    found = Cost(usd, models, len(transcripts), list(map(str, skipped)), tally.unreadable, dict(tally.unknown))
    show(found, lambda: _describe(found))
