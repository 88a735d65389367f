"""Starting the local hub on demand, as tmux starts its server."""

import fcntl
import json
import os
import subprocess
import sys
from collections.abc import Callable

from sisobus.client.transport import is_listening
from sisobus.config.home import PANE_VARIABLES, Home
from sisobus.domain.errors import NotNow, error_for


def start_hub(home: Home, say: Callable[[str], None], even_if_down: bool) -> None:
    """Return once a hub listens. Of many callers at once, one starts it and the rest wait here."""
    home.create()
    with open(home.file("start.lock"), "ab") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if is_listening(home.hub_socket):
            return
        if os.path.exists(home.down_marker) and not even_if_down:
            raise NotNow("hub_down", "The hub was stopped with `sisobus down`. The operator can run `sisobus up`.")
        env = {name: value for name, value in os.environ.items() if name not in PANE_VARIABLES}
        with subprocess.Popen(
            [sys.executable, "-P", "-m", "sisobus.hub"],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=env | {"SISOBUS_HOME": home.path},
            start_new_session=True,
        ) as starter:
            for news in map(json.loads, starter.stdout or ()):
                if "ready" in news:
                    return
                if "error" in news:
                    raise error_for(news["status"], **news["error"])
                say(news["note"])
    raise NotNow("hub_unreachable", f"The hub ended while starting. See {home.file('hub.log')}.")
