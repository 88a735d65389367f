from datetime import tzinfo
from typing import TYPE_CHECKING

import click

from sisobus.cli.common import Command, client, key_option, show
from sisobus.domain.errors import Refused
from sisobus.domain.names import quoted, some

if TYPE_CHECKING:
    from sisobus.companion.export import Exported
    from sisobus.companion.importing import Imported

MOST_NAMED = 20


def _describe_export(done: "Exported") -> str:
    said = [
        f"Exported {done.files:,} files to {done.folder}, of which {done.changed:,} changed.",
        done.commit and f"Committed as {done.commit[:12]}.",
        done.link and f"Linked as {done.link}, which git there ignores.",
        done.left_alone
        and f"Left alone, since a person wrote or changed them: {some(done.left_alone, MOST_NAMED)}. "
        "To get the export's version of one, move it away.",
        done.unread_transcripts and f"Transcripts that are gone or unreadable: {some(done.unread_transcripts, 3)}",
    ]
    return "\n".join(line for line in said if isinstance(line, str))


@click.command(cls=Command)
@click.argument("folder", metavar="[DIR]", required=False)
@click.option("--commit/--no-commit", default=None, help="Commit its files with git. Default: only without DIR.")
@click.option("--link", metavar="REPO", help="Link it into this code repo as .agents/, which git there will ignore.")
def export(folder: str | None, commit: bool | None, link: str | None) -> None:
    """Write the team as private files that people can read and version, without its secrets.

    It never overwrites a file that a person wrote or changed. Without DIR, it is the `companion` of team.yaml.
    """
    from sisobus.companion.export import Export

    bus = client()
    bus.timeout = 60
    if not folder:
        if folder is not None or not (companion := bus.setup().manifest.companion):
            raise click.UsageError("Name a folder, or set `companion: {folder: DIR}` in team.yaml.")
        folder, commit = companion.folder, companion.commit if commit is None else commit
    try:
        done = Export(bus, folder).run(bool(commit), catch_up=True, link_into=link)
    except OSError as error:
        raise Refused(
            "os_error", f"{error}. Check the path, its permissions and the disk, and export again."
        ) from error
    show(done, lambda: _describe_export(done))


def _zone(context: click.Context, parameter: click.Parameter, name: str) -> tzinfo:
    from zoneinfo import ZoneInfo

    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError) as error:
        raise click.BadParameter(f"{quoted(name)} is no time zone. Give one such as Asia/Seoul.") from error


def _describe_import(done: "Imported") -> str:
    said = [
        f"Imported {done.intents:,} intents, {done.briefs:,} briefs and {done.handoffs:,} handoffs into team "
        f"{done.team}; {done.unchanged:,} were there already.",
        done.undated and f"With no date, and so dated by their last change: {some(done.undated, MOST_NAMED)}",
        done.unlinked and f"These cite an intent that is not in the folder: {some(done.unlinked, MOST_NAMED)}",
        done.skipped_files and f"Not read, being neither Markdown nor text: {some(done.skipped_files, MOST_NAMED)}",
    ]
    return "\n".join(line for line in said if isinstance(line, str))


@click.command("import", cls=Command)
@click.argument("folder", metavar="DIR")
@click.option("--zone", default="UTC", callback=_zone, metavar="ZONE", help="Of times that name none. Default: UTC.")
@key_option
def import_(folder: str, zone: tzinfo, key: str | None) -> None:
    """Bring in the intents, briefs and handoffs of an export, or of a folder that was kept by hand.

    They are history: nobody is sent anything. What the team has already adds nothing, so it is safe to run again.
    """
    from sisobus.companion.importing import import_folder

    done = import_folder(client(), folder, zone, key)
    show(done, lambda: _describe_import(done))
    if done.bad_files:
        listed = "".join(f"\n  {name!r}: {why}" for name, why in done.bad_files.items())
        raise Refused("bad_files", f"All but these files were imported. Put them right, and import again.{listed}")
