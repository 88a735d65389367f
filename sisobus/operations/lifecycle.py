"""`up` and `down`."""

import os
import sys
import time
from contextlib import suppress
from pathlib import Path

import msgspec

from sisobus.client.sync import Client
from sisobus.client.transport import is_listening
from sisobus.config import settings
from sisobus.config.files import try_lock
from sisobus.domain.errors import NotNow, Refused
from sisobus.domain.installation.commands import Down, Info, Stopped

STOP_SECONDS = 30


def forget_the_store(bus: Client, accept_store: bool) -> None:
    """Only the operator's `up` moves an installation to another store, and never just any command's variables."""
    home = bus.home
    if (
        bus.url
        or bus.token is not None
        or is_listening(home.hub_socket)
        or not os.path.exists(home.file("settings.json"))
    ):
        return
    remembered = settings.load(home, {})
    if accept_store or settings.load(home, os.environ).settings.redis_url != remembered.settings.redis_url:
        remembered.installation = ""
        settings.remember(home, remembered)


def up(bus: Client) -> Info:
    info = bus.info()
    if not bus.url and settings.load(bus.home, os.environ).settings != settings.load(bus.home, {}).settings:
        raise Refused(
            "settings_differ",
            "The hub is already running with other settings than your SISOBUS_* variables ask for. "
            "To apply them, run `sisobus down` and then `sisobus up`.",
        )
    return info


def down(bus: Client) -> Stopped:
    home = bus.home
    if bus.url:
        return bus.call(Down())
    if not is_listening(home.hub_socket) and (
        os.path.exists(home.down_marker) or not os.path.exists(home.file("settings.json"))
    ):
        return _as_it_was_left(bus)
    # A hub that died is started first: it adopts the Redis that was left behind, and knows the agents.
    try:
        stopped = bus.call(Down())
    except Refused as error:
        if is_listening(home.hub_socket):
            raise
        Path(home.down_marker).touch()  # It cannot start, for instance on a damaged file, so it is down already.
        print(f"The hub could not be asked about its agents: {error}", file=sys.stderr)
        return _as_it_was_left(bus)
    Path(home.down_marker).write_bytes(msgspec.json.encode(stopped))
    deadline = time.monotonic() + STOP_SECONDS
    while time.monotonic() < deadline:
        with try_lock(home.file("hub.lock")) as ended:
            if ended or not os.path.exists(home.down_marker):
                return stopped
        time.sleep(0.02)
    raise NotNow("still_stopping", f"The hub has not stopped yet. See {home.file('hub.log')}.")


def _as_it_was_left(bus: Client) -> Stopped:
    with suppress(OSError, msgspec.DecodeError):
        if os.path.exists(bus.home.tmux_socket):
            return msgspec.json.decode(Path(bus.home.down_marker).read_bytes(), type=Stopped)
    return Stopped([], bus.home.tmux_socket)
