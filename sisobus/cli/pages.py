"""The team page: in a browser, or as a file."""

import sys
import webbrowser
from pathlib import Path

import click

from sisobus.cli.common import Command, client, key_option, options, show
from sisobus.config.files import write_private
from sisobus.domain.errors import Refused
from sisobus.domain.installation.commands import LogOut
from sisobus.domain.pages.commands import LinkToPage, PageLink, RenderPage
from sisobus.pages.edition import is_untouched_render

url_option = click.option(
    "--url", metavar="URL", help="Where a proxy serves the hub, such as https://example.com/bus/."
)
no_open_option = click.option("--no-open", is_flag=True, help="Only print the link, to use it on another device.")
logout_option = click.option("--logout", is_flag=True, help="End every browser's login, to pages and console, instead.")


def log_out(key: str | None) -> None:
    ended = client().call(LogOut(key=key))
    show(ended, lambda: f"Logins ended: {ended.logins:,}.")


def offer(link: PageLink, no_open: bool) -> None:
    advice = f"It works once, for {link.seconds // 60} minutes. Or type the code {link.code} at {link.bookmark}"
    show(link, lambda: link.url)
    if not options().json:
        sys.stdout.flush()
        click.echo(advice, err=True)
        if sys.stdout.isatty() and not no_open:
            webbrowser.open(link.url)


@click.command(cls=Command)
@url_option
@no_open_option
@logout_option
@key_option
def page(url: str | None, no_open: bool, logout: bool, key: str | None) -> None:
    """Open the team page through a one-time link. The login lasts, so the page can be bookmarked."""
    if logout:
        log_out(key)
    else:
        offer(client().call(LinkToPage(url)), no_open)


@click.command(cls=Command)
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
def render(folder: Path) -> None:
    """Write the team page to DIR/index.html. It is one file, and private: it has your words and the costs."""
    path, rendered = (folder / "index.html").resolve(), client().call(RenderPage())
    try:
        if path.exists() and not (path.is_file() and is_untouched_render(path.read_bytes())):
            raise Refused(
                "file_exists",
                f"{path} is not an earlier render, or was changed since. Move it, or name another folder.",
            )
        write_private(str(path), content := rendered.html.encode())
    except OSError as error:
        raise Refused("unwritable_file", f"Cannot write {path}: {error.strerror}. Name another folder.") from error
    result = {"team": rendered.team, "path": str(path), "seq": rendered.seq, "bytes": len(content)}
    show(result, lambda: f"Wrote {path}, as of event {rendered.seq:,}.")
