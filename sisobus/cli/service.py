import click

from sisobus.cli.common import Command


@click.command(cls=Command)
def service() -> None:
    """Not built yet."""
    raise click.UsageError("This is not built yet.")


@click.command(cls=Command)
def tick() -> None:
    """Not built yet."""
    raise click.UsageError("This is not built yet.")
