import sys

import click

from sisobus.cli.common import Command, client, key_option, options, seconds_option, show, table
from sisobus.domain.names import some
from sisobus.domain.publishing import commands
from sisobus.domain.publishing.commands import Contents, Publication


def _amount(files: int, size: int) -> str:
    return f"{files:,} files, {size:,} bytes"


def _left_out(names: list[str]) -> list[str]:
    return [f"Left out: {some(names)}"] if names else []


def _contents(contents: Contents) -> str:
    files = contents.files
    return "\n".join(
        [
            f"Nothing was published. These {_amount(len(files), sum(file.size for file in files))}, would be public:",
            table(("", one.sha256[:12], f"{one.size:>10,}", one.path, "made by sisobus" * one.added) for one in files),
            *_left_out(contents.left_out),
            *([f"Look at the page in {contents.page}"] if contents.page else []),
        ]
    )


def _publication(found: Publication | None) -> str:
    if found is None:
        return "Nothing has been published."
    news = {
        "deploying": f"Being deployed to {found.project}",
        "checking": f"Deployed to {found.project}, and not yet seen to be live",
        "live": f"Live at {found.url}",
        "failed": "Failed",
    }[found.status]
    return "\n".join(
        [
            f"{news}: {found.folder or 'the front page'} of {found.at.astimezone():%Y-%m-%d %H:%M}, "
            + _amount(found.files, found.size),
            *([f"The live page and index.html have the SHA-256 {found.sha256}"] if found.url else []),
            *([found.reason] if found.reason else []),
            *_left_out(found.left_out),
        ]
    )


@click.command(cls=Command)
@click.argument("folder", metavar="[DIR]", required=False)
@click.option("--dry-run", is_flag=True, help="List what would become public, and send nothing.")
@click.option("--allow", multiple=True, metavar="PATTERN", help="Files whose seeming secrets are meant to be public.")
@seconds_option("--wait", commands.WAIT_SECONDS, "How long to wait. After that it goes on, and the exit code is 75.")
@click.option("--status", is_flag=True, help="Show how the last publication stands.")
@click.option("--cancel", is_flag=True, help="Stop the publication that is under way.")
@key_option
def publish(
    folder: str | None, dry_run: bool, allow: tuple[str, ...], wait: float, status: bool, cancel: bool, key: str | None
) -> None:
    """Deploy the team's public front page, or DIR, to Cloudflare Pages.

    It succeeds only when the live page hashes the same as the file. A folder with private files is refused.
    """
    if status + cancel + (dry_run or folder is not None) > 1:
        raise click.UsageError("--status and --cancel each go alone, with no DIR or --dry-run.")
    if folder == "":
        raise click.UsageError("DIR is empty. Name a folder, or leave it out for the front page.")
    bus = client()
    if status:
        last = bus.publication()
        show(last, lambda: _publication(last))
    elif cancel:
        stopped = bus.cancel_publish(key=key)
        show({"id": stopped}, lambda: "Cancelled. If wrangler had finished, it is live all the same.")
    elif dry_run:
        contents = bus.check_publish(folder, allow)
        show(contents, lambda: _contents(contents))
    else:
        if sys.stderr.isatty() and not options().json:
            print("Publishing. Ctrl-C ends only the wait: `sisobus publish --cancel` stops it.", file=sys.stderr)
        done = bus.publish(folder, allow, wait_seconds=wait, key=key)
        show(done, lambda: _publication(done))
