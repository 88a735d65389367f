from typing import TYPE_CHECKING

import click

from sisobus.cli.common import Command, Group, client, show, table
from sisobus.config.home import Home

if TYPE_CHECKING:
    from sisobus.operations.service import Service


@click.command(cls=Command)
@click.option(
    "--patience",
    type=click.IntRange(1, 120),
    default=20,
    show_default=True,
    metavar="SECONDS",
    help="How long a running hub may be silent before it counts as hung.",
)
def tick(patience: int) -> None:
    """Revive a dead or hung hub, unless it was stopped with `down`. It is silent if all is well."""
    from sisobus.operations.tick import tick as run

    ticked = run(Home(), patience)
    show(ticked, lambda: "\n".join(ticked.did))


@click.group(cls=Group)
def service() -> None:
    """Start the hub at boot, and tick it each minute, with systemd, launchd or cron."""


def _describe(found: "Service") -> str:
    if not found.manager:
        return "No service is installed. `sisobus service install` starts the hub at boot, and revives it."
    rows = [("service", f"{found.name}, under {found.manager}"), *[("file", path) for path in found.files]]
    return table([*rows, *[("problem", trouble) for trouble in found.troubles]])


@service.command()
@click.option(
    "--manager",
    type=click.Choice(["systemd-user", "systemd-system", "launchd", "cron"]),
    help="By default the one that runs here; of systemd's, the system's for root.",
)
@click.option("--print", "only_print", is_flag=True, help="Only print the files.")
@click.option("--into", metavar="DIR", help="Only write the files, into this folder.")
def install(manager: str | None, only_print: bool, into: str | None) -> None:
    """Install or renew the service, and move the hub into it. Agents keep running."""
    from pathlib import Path

    from sisobus.operations import service, units

    if only_print and into is not None:
        raise click.UsageError("Give --print or --into, not both.")
    if not only_print and into is None:
        found = service.install(client(), manager)
        return show(found, lambda: _describe(found))
    files = service.choose(Home(), manager, must_run=False).files(units.layout_of(Home()))
    if into is None:
        return show({"files": files}, lambda: "\n".join(f"# ==> {name} <==\n{text}" for name, text in files.items()))
    written = units.write(files, Path(into).absolute())
    return show({"files": written}, lambda: "\n".join(written))


@service.command()
def uninstall() -> None:
    """Remove the service. The hub and the agents keep running."""
    from sisobus.operations import service

    gone = service.uninstall(client())
    show(gone, lambda: f"Removed {gone.name} from {gone.manager}." if gone.manager else "No service was installed.")


@service.command()
def status() -> int:
    """Say whether the hub would start at boot and be revived. Exits with 1 if not."""
    from sisobus.operations import service

    found = service.status(Home())
    show(found, lambda: _describe(found))
    return int(not found.manager or bool(found.troubles))


@service.command(hidden=True)
def run() -> None:
    """What the hub's unit runs."""
    from sisobus.operations.supervised import run_hub

    run_hub(Home())


@service.command(hidden=True)
def panes() -> None:
    """What the panes' unit runs."""
    from sisobus.operations.supervised import keep_panes

    keep_panes(Home())
