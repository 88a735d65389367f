import click

from sisobus.cli.common import Command


@click.command(cls=Command)
def host() -> None:
    """Not built yet."""
    raise click.UsageError("This is not built yet.")
