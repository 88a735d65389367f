"""The faults. Each strikes, lasts for its time, undoes what must be undone, and says whether it hit anything."""

import signal
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import psutil

from tests.chaos.machine import kill, send
from tests.chaos.wire import Ambush
from tests.support.waiting import running

AMBUSH_SECONDS = 10
CLOCK_STEPS = (3, 20, 100, 3600)
"""Seconds: past a retry, a lease, the time for a spawn, and that for an idle agent."""

_one_at_a_time = defaultdict(threading.Lock)


@dataclass(frozen=True)
class Kind:
    name: str
    weight: int
    strike: Callable
    """Given the site, a random source of its own and how long to last."""


def _victims(site, random, roles):
    """Of workers and panes, one or all. A process that another fault has just ended gets a moment to come back."""
    machine, deadline = (
        random.choice(site.machines if roles[0] in ("redis", "sentinel") else site.hosts),
        time.monotonic() + 1,
    )
    share = random.random()
    while not (found := machine.processes(*roles)) and time.monotonic() < deadline:
        time.sleep(0.1)
    several = len(roles) > 1 or share < 0.2
    return found if several or not found else [found[int(share * 1000) % len(found)]]


def ending(number, *roles):
    def strike(site, random, seconds):
        hit = send(number, _victims(site, random, roles))
        if "hub" in roles and random.random() < 0.8:  # Otherwise it is left to its workers, or an agent's next call.
            time.sleep(min(seconds, 0.3))
            site.revive()
        return bool(hit)

    return strike


def stopping(*roles):
    def strike(site, random, seconds):
        stopped = send(signal.SIGSTOP, _victims(site, random, roles))
        time.sleep(seconds)
        send(signal.SIGCONT, stopped)
        return bool(stopped)

    return strike


def exclusively(strike):
    """For a fault whose undoing would cut another of its kind short."""

    def alone(site, random, seconds):
        with _one_at_a_time[strike.__name__]:
            return strike(site, random, seconds)

    return alone


def kill_the_mute_pane(site, random, seconds):
    """It never acks, so all of its mail must go again, marked, to its next life."""
    panes = [pane for host in site.hosts for pane in host.processes("pane")]
    with suppress(psutil.Error):
        return bool(kill([pane for pane in panes if pane.cwd().endswith("/mute")]))
    return False


def swallowing(name):
    """The lookalike's socket takes mail and drops it, which only its transcript shows."""

    def swallow(site, random, seconds):
        folder = site.hosts[0].folder.parent / "panes/shop" / name
        taken, deadline = _size(folder / "socketed"), time.monotonic() + AMBUSH_SECONDS
        (folder / "swallow").touch()
        while not (hit := _size(folder / "socketed") > taken) and time.monotonic() < deadline:
            time.sleep(0.05)
        (folder / "swallow").unlink()
        return hit

    return exclusively(swallow)


def _size(path):
    return path.stat().st_size if path.exists() else 0


def crash(site, random, seconds):
    hit = random.choice(site.machines).crash()
    site.revive()
    return hit


def down_and_up(site, random, seconds):
    host = random.choice(site.hosts)
    stopped = host.sisobus("down").returncode == 0
    any(host.sisobus("up").returncode == 0 for _ in range(20))  # Nothing else may end a `down`.
    return stopped


def hanging(role):
    def hang(site, random, seconds):
        host = random.choice(site.hosts)
        stopped = send(signal.SIGSTOP, host.processes(role))
        host.sisobus("tick", "--patience", "1")
        return len(send(signal.SIGCONT, [one for one in stopped if running(one.pid)])) < len(stopped)

    return exclusively(hang)


def fill_the_disk(site, random, seconds):
    machine = random.choice(site.machines)
    machine.fill_disk(spare=random.choice((0, 4096, 16384)))
    time.sleep(seconds + 0.3)
    machine.free_disk()
    return True


def moving_the_clock(sign):
    def move_the_clock(site, random, seconds):
        machine = random.choice(site.machines)
        machine.set_clock(sign * random.choice(CLOCK_STEPS))
        time.sleep(seconds + 1.2)  # Each process looks at the offset once a second.
        machine.set_clock(0)
        return True

    return exclusively(move_the_clock)


def _door(site, random):
    return site.doors[random.choice(site.hosts)]


def _to_redis(site, random):
    return site.to_redis


def cutting(wire):
    return lambda site, random, seconds: wire(site, random).cut(seconds / 2)


def stalling(wire):
    return lambda site, random, seconds: wire(site, random).stall(seconds)


def ambushing(wire, when, markers, role=None):
    def strike(site, random, seconds):
        blow = partial(_kill_all, site.hosts[0], role) if role else None
        ambush = Ambush(random.choice(markers), when, blow, seconds)
        return wire(site, random).ambush(ambush, AMBUSH_SECONDS)

    return strike


def _kill_all(machine, role):
    kill(machine.processes(role))


_REQUESTS = (b"/v1/send ", b"/v1/send-many ", b"/v1/ack ", b"/v1/task/", b"/v1/spawn ")
_MAIL = (b'"message.stored"', b'"message.received"', b'"origin"')
_EFFECTS = (b'"attempt.began"', b'"message.sent"', b'"message.forwarded"', b'"effect":"spawn"', b'"spawn.pane_opened"')
_EFFECTS += (b'"agent.token_issued"',)

ANYWHERE = [
    Kind("kill a hub", 3, ending(signal.SIGKILL, "hub")),
    Kind("kill a hub and its workers", 1, ending(signal.SIGKILL, "hub", "worker")),
    Kind("kill workers", 6, ending(signal.SIGKILL, "worker")),
    Kind("kill Redis", 4, ending(signal.SIGKILL, "redis")),
    Kind("kill tmux", 1, ending(signal.SIGKILL, "tmux")),
    Kind("kill panes", 2, ending(signal.SIGKILL, "pane")),
    Kind("kill a pane that holds unreceived mail", 2, kill_the_mute_pane),
    Kind("drop normal mail in a harness's socket", 1, swallowing("listener")),
    Kind("crash a machine", 1, crash),
    Kind("stop a hub", 5, stopping("hub")),
    Kind("stop workers", 6, stopping("worker")),
    Kind("stop Redis", 5, stopping("redis")),
    Kind("stop tmux", 4, stopping("tmux")),
    Kind("stop panes", 3, stopping("pane")),
    Kind("hang a hub until tick ends it", 1, hanging("hub")),
    Kind("restart a hub", 1, exclusively(down_and_up)),
    Kind("restart Redis", 1, ending(signal.SIGTERM, "redis")),
    Kind("restart workers", 1, ending(signal.SIGTERM, "worker")),
    Kind("restart tmux", 1, ending(signal.SIGTERM, "tmux")),
    Kind("cut clients off", 4, cutting(_door)),
    Kind("stall clients", 3, stalling(_door)),
    Kind("lose a request", 3, ambushing(_door, "before", _REQUESTS)),
    Kind("lose a reply", 5, ambushing(_door, "after", _REQUESTS)),
    Kind("lose the reply to a sender who gives up", 3, ambushing(_door, "after", [b"hasty"])),
    Kind("deliver a request late", 4, ambushing(_door, "late", _REQUESTS)),
    Kind("fill a disk", 3, exclusively(fill_the_disk)),
    Kind("move a clock forwards", 2, moving_the_clock(+1)),
    Kind("move a clock backwards", 2, moving_the_clock(-1)),
]

ON_ONE_HOST = [
    *ANYWHERE,
    Kind("hang Redis until tick ends it", 1, hanging("redis")),
    Kind("cut Redis off", 4, cutting(_to_redis)),
    Kind("stall Redis", 3, stalling(_to_redis)),
    Kind("lose an append", 3, ambushing(_to_redis, "before", _MAIL + _EFFECTS)),
    Kind("lose the reply to an append", 6, ambushing(_to_redis, "after", _MAIL + _EFFECTS)),
    Kind("deliver an append late", 4, ambushing(_to_redis, "late", _MAIL + _EFFECTS)),
    Kind("kill the hub between an append and its reply", 2, ambushing(_to_redis, "after", _MAIL + _EFFECTS, "hub")),
    Kind("kill Redis as it acknowledges", 2, ambushing(_to_redis, "after", _MAIL + _EFFECTS, "redis")),
    Kind("kill the workers in the middle of an effect", 3, ambushing(_to_redis, "before", _EFFECTS, "worker")),
]

ON_REQUEST = [Kind("drop urgent mail in a harness's socket", 1, swallowing("sleeper"))]
"""The checker fails this: later urgent mail does not wait for it, and so passes it."""
