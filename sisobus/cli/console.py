"""The web console."""

import click

from sisobus.cli.common import Command, client, key_option
from sisobus.cli.pages import log_out, logout_option, no_open_option, offer, url_option
from sisobus.domain.pages.commands import LinkToConsole


@click.command(cls=Command)
@url_option
@no_open_option
@logout_option
@key_option
def console(url: str | None, no_open: bool, logout: bool, key: str | None) -> None:
    """Open the web console through a one-time link. That browser acts as you for twelve hours."""
    if logout:
        log_out(key)
    else:
        offer(client().call(LinkToConsole(url)), no_open)
