"""The hub's process. It reports its start on standard output, a JSON object a line, to whoever started it."""

import gc
import json
import logging
import os
import sys
import time
from contextlib import suppress

from sisobus.config.files import try_lock
from sisobus.config.home import PANE_VARIABLES, Home
from sisobus.domain.errors import NotNow, SisobusError

PREDECESSOR_SECONDS = 20
LOG_BYTES = 10 << 20

logger = logging.getLogger("sisobus.hub")


def _tell(news: dict[str, object]) -> None:
    with suppress(OSError):  # The starter may have been interrupted; the hub starts all the same.
        os.write(1, json.dumps(news).encode() + b"\n")


def serve(home: Home, foreground: bool) -> None:
    gc.disable()  # Importing makes many objects and no garbage.
    import uvloop

    from sisobus.hub.service import Hub

    gc.freeze()
    gc.enable()

    def say(note: str) -> None:
        logger.warning("%s", note)
        if not foreground:
            _tell({"note": note})

    def ready() -> None:
        logger.info("The hub is up, as process %d.", os.getpid())
        if not foreground:
            _tell({"ready": True})
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)

    for name in PANE_VARIABLES:
        os.environ.pop(name, None)
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(name)s: %(message)s")
    home.create()
    os.chdir(home.path)
    umask = os.umask(0o077)
    deadline = time.monotonic() + (0 if foreground else PREDECESSOR_SECONDS)
    while True:
        with try_lock(home.file("hub.lock")) as held:
            if held:
                return uvloop.run(Hub(home, say, foreground, umask).run(ready))
        if time.monotonic() > deadline:
            raise NotNow("hub_running", f"Another hub is running in {home.path}. Stop it with `sisobus down`.")
        time.sleep(0.05)


def main() -> None:
    if os.fork():
        os._exit(0)  # The hub is nobody's child: not the starter's zombie, nor part of its pane.
    home = Home()
    path = home.file("hub.log")
    if os.path.exists(path) and os.path.getsize(path) > LOG_BYTES:
        os.replace(path, f"{path}.1")
    os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600), 2)
    try:
        serve(home, foreground=False)
    except SisobusError as error:
        logger.error("%s", error)
        _tell({"status": error.status, **error.as_json()})
        sys.exit(1)


if __name__ == "__main__":
    main()
