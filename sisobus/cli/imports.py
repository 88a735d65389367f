from collections import Counter

import click
from msgspec import Struct

from sisobus.cli.common import Group, client, omissions, paths_argument, progress, show, table
from sisobus.domain.imports.commands import RecordImport
from sisobus.domain.imports.events import Copy

BATCH = 50


class Imported(Struct):
    folder: str
    imported: list[Copy]
    unchanged: int
    redactions: dict[str, int]
    skipped_files: list[str]


@click.group(cls=Group)
def history() -> None:
    """Keep whole conversations, without their secrets."""


def _describe(done: Imported) -> str:
    secrets = ", ".join(f"{count:,} {kind}" for kind, count in done.redactions.items()) or "none"
    lines = [
        f"Imported {len(done.imported):,} transcripts into {done.folder}; {done.unchanged:,} were there already.",
        f"Secrets replaced by markers: {secrets}",
    ]
    return "\n".join([*lines, *omissions(done.skipped_files, sum(one.unreadable_lines for one in done.imported), {})])


@history.command("import")
@paths_argument
def import_history(paths: tuple[str, ...]) -> None:
    """Copy transcripts of Claude Code, Codex and pi, or folders of them, into the team's folder.

    The log gets a manifest of the sources, their hashes and what was redacted. For the operator's words in them, use
    `intent capture`.
    """
    from sisobus.config.team_env import known_secrets
    from sisobus.transcripts import copies, files

    bus, (transcripts, skipped) = client(), files.find(list(paths))
    earlier = bus.list_history()
    bus.call(RecordImport([]))  # Whoever may not import is refused before anything is copied.
    known, made = known_secrets(bus.home, earlier.team, strict=False), list[Copy]()
    kept, whole, recorded = {one.sha256: one for one in earlier.copies}, sum(one.size for one in transcripts), 0
    with progress("Copying") as advance:
        for one in transcripts:
            with files.reading():
                before = kept.get(copies.sha256_of(one.path))
            if before and copies.is_sound(before, earlier.folder, known):
                advance(one.size, whole)
                continue
            made.append(copy := copies.copy(one, earlier.folder, known, lambda size: advance(size, whole)))
            kept[copy.sha256] = copy
            if len(made) - recorded == BATCH:
                bus.call(RecordImport(made[recorded:]))
                recorded = len(made)
    bus.call(RecordImport(made[recorded:]))
    redactions = sum((Counter(one.redactions) for one in made), Counter[str]())
    done = Imported(earlier.folder, made, len(transcripts) - len(made), dict(redactions), skipped)
    show(done, lambda: _describe(done))


@history.command("list")
def list_history() -> None:
    """Show the manifest."""
    found = client().list_history()
    rows = [(one.copy, one.harness, f"{one.bytes:,}", sum(one.redactions.values()), one.source) for one in found.copies]
    listed = f"In {found.folder}:\n{table([('COPY', 'HARNESS', 'BYTES', 'REDACTED', 'SOURCE'), *rows])}"
    show(found, lambda: listed if rows else "None.")
