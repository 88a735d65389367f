"""Reviving a dead or hung hub from outside. Killing is safe, since all that was acknowledged is on disk."""

import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import Literal

import psutil
from msgspec import Struct

from sisobus.client.autostart import start_hub
from sisobus.config.files import try_lock
from sisobus.config.home import Home
from sisobus.domain.errors import NotNow, SisobusError
from sisobus.operations import vitals

PROBE_SECONDS = 2
START_SECONDS = 60
"""A hub that takes longer is left to it, and the next tick looks again."""
LONGEST_START_SECONDS = 900
"""Many times what a million events take. A start that is still going then is paged about."""

Standing = Literal["ok", "revived", "starting", "down", "never_started", "busy"]


class Ticked(Struct, frozen=True):
    hub: Standing
    """`busy` means that another tick is at work."""
    did: list[str] = []


def tick(home: Home, patience: float) -> Ticked:
    if os.path.exists(home.down_marker):
        return Ticked("down")
    if not os.path.exists(home.file("settings.json")):
        return Ticked("never_started")
    did: list[str] = []
    with try_lock(home.file("tick.lock")) as alone:
        if not alone:
            return Ticked("busy")
        try:
            standing = _attend(home, patience, did)
        except (SisobusError, OSError) as error:
            if os.path.exists(home.down_marker):
                return Ticked("down", did)
            text = " ".join([*did, f"The hub is down, and could not be revived. {error}"])
            raise NotNow("not_revived", text + " The operator was paged." * _page(home, text)) from error
        if standing in ("ok", "revived"):
            _end_outage(home)
        return Ticked(standing, did)


def _attend(home: Home, patience: float, did: list[str]) -> Standing:
    home.create()  # A reboot empties /tmp, where a long data folder has its sockets.
    # Redis comes first, since a hub that starts on a hung one waits for ever.
    redis = vitals.redis_process(home)
    if redis and _is_hung(redis, partial(vitals.redis_answers, home), patience, may_be_working=True):
        did.append(_kill(redis, "Redis"))
        vitals.until(
            lambda: vitals.redis_answers(home, PROBE_SECONDS) or not vitals.hub_answers(home, PROBE_SECONDS), 10
        )
    if vitals.hub_answers(home, min(patience, PROBE_SECONDS)):
        return "revived" if did else "ok"
    if hub := vitals.hub_process(home):
        if _is_hung(hub, partial(vitals.hub_answers, home), patience, may_be_working=False):
            did.append(_kill(hub, "The hub"))
        elif _comes_up(hub, home, patience):
            return "revived" if did else "ok"
        elif not vitals.has_ended(hub):
            return _still_starting(hub, home)
    if os.path.exists(home.down_marker):
        return "down"
    did.append(_start(home, patience))
    return "revived" if vitals.hub_answers(home, patience) else "starting"


def _is_hung(
    process: psutil.Process, answers: Callable[[float], bool | None], patience: float, may_be_working: bool
) -> bool:
    """One that does not listen yet is loading, unless it was stopped.

    A hub does long work in steps, and answers between them. Redis does not, so its use of the CPU or disk excuses it.
    """
    with suppress(psutil.NoSuchProcess):
        deadline, used = time.monotonic() + patience, sum(process.cpu_times()[:2])
        while True:
            was_stopped, began = process.status() == psutil.STATUS_STOPPED, time.monotonic()
            if (answer := answers(min(patience, PROBE_SECONDS))) or (answer is None and not was_stopped):
                return False
            time.sleep(max(0, began + min(patience, PROBE_SECONDS) - time.monotonic()))
            if was_stopped and process.status() == psutil.STATUS_STOPPED:
                return True
            if time.monotonic() >= deadline:
                working = sum(process.cpu_times()[:2]) > used or process.status() == psutil.STATUS_DISK_SLEEP
                return not (may_be_working and working)
    return False


def _kill(process: psutil.Process, name: str) -> str:
    with suppress(psutil.NoSuchProcess):
        process.kill()  # psutil first checks that the pid is still that process's.
    if not vitals.until(partial(vitals.has_ended, process), 10):
        raise NotNow("hung", f"{name}, process {process.pid}, outlived SIGKILL. Check the disk of the data folder.")
    return f"{name}, process {process.pid}, did not answer and was killed."


def _comes_up(hub: psutil.Process, home: Home, patience: float) -> bool:
    """Without waiting, a hub that systemd restarts again and again would pass for one that is loading."""
    vitals.until(lambda: vitals.has_ended(hub) or vitals.hub_answers(home, PROBE_SECONDS), patience)
    return bool(vitals.hub_answers(home, PROBE_SECONDS))


def _still_starting(hub: psutil.Process, home: Home) -> Standing:
    if time.time() - hub.create_time() > LONGEST_START_SECONDS:
        raise NotNow("hung", f"Process {hub.pid} is its hub, and does not listen. See {home.file('hub.log')}.")
    return "starting"


def _start(home: Home, patience: float) -> str:
    from sisobus.operations.managers import installed

    note = ""
    if (manager := installed(home)) and manager.runs_the_hub:
        try:
            manager.start()
            vitals.until(partial(vitals.hub_process, home), patience)
            if (hub := vitals.hub_process(home)) and (_comes_up(hub, home, patience) or not vitals.has_ended(hub)):
                return f"{manager.kind} started the hub."
        except SisobusError as error:
            note = f" {error}"
        note = f" {manager.kind} did not.{note}"  # Starting it here either works, or says what is wrong.
    started = Future[None]()

    def start() -> None:
        try:
            start_hub(home, lambda note: None, even_if_down=False)
            started.set_result(None)
        except (SisobusError, OSError) as error:
            started.set_exception(error)

    threading.Thread(target=start, daemon=True).start()
    with suppress(TimeoutError):
        started.result(START_SECONDS)
        return f"Started the hub.{note}"
    return f"The hub is still loading, or waits for a restore to end.{note}"


def _page(home: Home, text: str) -> bool:
    import asyncio

    from sisobus.config import settings
    from sisobus.hub.paging import Outage

    with suppress(SisobusError):
        return asyncio.run(Outage(home, "hub_down").page(settings.load(home, {}).settings, text))
    return False


def _end_outage(home: Home) -> None:
    if any(name.startswith("hub_down.") for name in os.listdir(home.path)):  # The import would triple a quiet tick.
        from sisobus.hub.paging import Outage

        Outage(home, "hub_down").end()
