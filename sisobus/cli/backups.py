import click

from sisobus.cli.common import Command


@click.command(cls=Command)
def backup() -> None:
    """Not built yet."""
    raise click.UsageError("This is not built yet.")


@click.command(cls=Command)
def restore() -> None:
    """Not built yet."""
    raise click.UsageError("This is not built yet.")
