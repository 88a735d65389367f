"""`up` and `down`."""

import os
import time
from contextlib import suppress
from pathlib import Path

import msgspec

from sisobus.client.autostart import is_up
from sisobus.client.sync import Client
from sisobus.config import settings
from sisobus.config.files import try_lock
from sisobus.domain.errors import NotNow, Refused
from sisobus.domain.installation.commands import Down, Info, Stopped

STOP_SECONDS = 30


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
    if not is_up(home) and (os.path.exists(home.down_marker) or not os.path.exists(home.file("settings.json"))):
        return _as_it_was_left(bus)
    # A hub that died is started first: it adopts the Redis that was left behind, and knows the agents.
    stopped = bus.call(Down())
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
