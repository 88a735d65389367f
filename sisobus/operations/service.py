"""`service install`, `uninstall` and `status`."""

import os
from contextlib import suppress

from msgspec import Struct

from sisobus.client.autostart import start_hub
from sisobus.client.sync import Client
from sisobus.config.home import Home
from sisobus.domain.errors import NotNow, Refused
from sisobus.operations import lifecycle, managers, units, vitals
from sisobus.operations.managers import Manager

TAKEOVER_SECONDS = 60


class Service(Struct, frozen=True):
    name: str
    manager: str | None = None
    """None if it is not installed."""
    files: list[str] = []
    troubles: list[str] = []


def choose(home: Home, kind: str | None, must_run: bool) -> Manager:
    return managers.KINDS[kind](home) if kind else managers.installed(home) or managers.usual(home, must_run)


def status(home: Home) -> Service:
    if not (manager := managers.installed(home)):
        return Service(units.name_of(home))
    found, troubles = manager.found(), manager.troubles()
    if os.path.exists(home.down_marker):
        troubles.append("It was stopped with `down`, and stays so after a boot. Run `sisobus up`.")
    elif not (hub := vitals.hub_process(home)):
        troubles.append("No hub is running. `sisobus tick` starts it, or says why it cannot.")
    elif manager.runs_the_hub and not vitals.is_service(hub):
        troubles.append("A command started this hub, so it is outside the service. `sisobus service install` moves it.")
    return Service(manager.name, manager.kind, found, troubles)


def _check_operator(bus: Client) -> None:
    if bus.token is not None or "SISOBUS_LIFE" in os.environ:
        raise Refused(
            "not_allowed",
            "Only the operator changes what starts at boot. Run it outside any agent's pane, without SISOBUS_TOKEN.",
        )


def install(bus: Client, kind: str | None) -> Service:
    _check_operator(bus)
    home = bus.home
    manager, layout = choose(home, kind, must_run=True), units.layout_of(home)
    if (other := managers.installed(home)) and other.kind != manager.kind:
        raise Refused("other_manager", f"It is installed with {other.kind}. Run `sisobus service uninstall` first.")
    lifecycle.up(bus)  # That checks and remembers the caller's SISOBUS_* settings, so the files hold no secret.
    before = vitals.hub_process(home)
    manager.install(layout)

    def has_taken_over() -> bool:
        hub = vitals.hub_process(home)
        return bool(hub and hub != before and vitals.is_service(hub) and vitals.hub_answers(home, 2))

    if manager.runs_the_hub and not vitals.until(has_taken_over, TAKEOVER_SECONDS):
        raise NotNow(
            "not_started",
            f"The service is installed, but its hub has not come up within {TAKEOVER_SECONDS} s. See "
            f"`journalctl{' --user' * (manager.kind == 'systemd-user')} -u {manager.name}`, or on macOS "
            f"{home.file('hub.log')}.",
        )
    return status(home)


def uninstall(bus: Client) -> Service:
    """A hub that was running is started again outside the service, since agents may be waiting for mail."""
    _check_operator(bus)
    if not (manager := managers.installed(bus.home)):
        return Service(units.name_of(bus.home))
    files, hub = manager.found(), vitals.hub_process(bus.home)
    manager.uninstall()
    if hub:
        with suppress(NotNow):
            start_hub(bus.home, lambda note: None, even_if_down=False)
    return Service(manager.name, manager.kind, files)
