"""Checks of an installation. Each one that is not `ok` says what to do."""

import asyncio
import os
import shutil
from collections.abc import Iterator
from importlib import import_module
from pkgutil import iter_modules

from redis import ResponseError

from sisobus.client.sync import Client
from sisobus.config import programs, settings
from sisobus.domain.errors import Denied, SisobusError
from sisobus.domain.installation.commands import Info
from sisobus.operations import checks as integrations
from sisobus.operations.checks import Check
from sisobus.store import durability
from sisobus.store.connection import Store
from sisobus.store.keys import PROBE

LOW_DISK_BYTES = 500 << 20
_ONLY_THERE = "Its store, disk, programs and integrations were not checked. Run this there, or over ssh://USER@HOST."


def examine(bus: Client) -> list[Check]:
    checks: list[Check] = []
    try:
        info = bus.info()
        checks.append(Check("hub", "ok", bus.url or info.url))
        if problem := info.problems.get("_listen"):
            checks.append(Check("public", "fail", problem))
        elif info.public_url:
            checks.append(Check("public", "ok", info.public_url))
        if bus.url:  # This machine's files and programs say nothing of the hub's.
            checks.append(Check("machine", "warn", _ONLY_THERE))
        else:
            checks += _installation(bus, info)
        if bus.url or "_leader" not in info.problems:
            checks += _teams(bus, info)
    except Denied:
        checks.append(Check("hub", "ok", "It answers. Only the operator can check more."))
    except SisobusError as error:
        checks.append(Check("hub", "fail", str(error)))
    return checks


def _installation(bus: Client, info: Info) -> Iterator[Check]:
    remembered = settings.load(bus.home, {})
    store = Store(remembered.settings.store_url(bus.home), replicas=remembered.settings.copies())
    yield asyncio.run(_redis(store, remembered.settings.unsafe_redis))
    if flaw := store.flaw():
        yield Check("sentinels", "warn", flaw)
    if remembered.settings.shared:
        yield from _hosts(bus, info)
    workers, wanted = (
        sum(process.role == "worker" for process in info.processes),
        remembered.settings.delivery_workers + 1,
    )
    if workers >= wanted:
        yield Check("workers", "ok", f"{workers} running")
    else:
        yield Check("workers", "fail", f"{workers} of {wanted} are running. See {bus.home.file('hub.log')}.")
    if tmux := programs.find("tmux", bus.home, remembered.programs.get("tmux")):
        yield Check("tmux", "ok", tmux)
    else:
        yield Check("tmux", "fail", "Not found. Install tmux 3.2 or later, then run `sisobus down` and `up`.")
    if harnesses := [name for name in ("claude", "codex", "pi") if shutil.which(name)]:
        yield Check("harnesses", "ok", ", ".join(harnesses))
    else:
        yield Check("harnesses", "warn", "None of claude, codex and pi is on PATH. Install the one that you use.")
    free = shutil.disk_usage(info.home).free
    if free > LOW_DISK_BYTES:
        yield Check("disk", "ok", f"{free / 2**30:.1f} GiB free in {info.home}")
    else:
        yield Check("disk", "warn", f"Only {free >> 20} MiB are free in {info.home}. A full disk stops all writes.")


def _hosts(bus: Client, info: Info) -> Iterator[Check]:
    if problem := next(filter(None, map(info.problems.get, ("_lease", "_leading", "_leader"))), None):
        yield Check("hosts", "fail", problem)
        return
    hosts = bus.list_hosts()
    summary = ", ".join(f"{host.name} {host.role}" for host in hosts)
    if any(host.role == "absent" and host.agents for host in hosts):
        yield Check("hosts", "warn", f"{summary}. An absent host's agents get no mail until `sisobus up` is run there.")
    else:
        yield Check("hosts", "ok", summary)


async def _redis(store: Store, accepted: bool) -> Check:
    try:
        found = await durability.examine(store)
        await store.call("SET", PROBE, 1, "PX", 1000, replicated=True)
    except ResponseError as error:
        return Check("redis", "fail", f"It refuses writes: {error} Free its memory or disk, or make it the primary.")
    except SisobusError as error:
        return Check("redis", "fail", str(error))
    finally:
        await store.close()
    if found.wrong:
        return Check("redis", "warn" if accepted else "fail", str(durability.unsafe(store, found)))
    if found.hidden:
        return Check("redis", "warn", f"It does not reveal {', '.join(found.hidden)}. Ask its provider.")
    copies = f", and on {store.replicas} of its replicas," * bool(store.replicas)
    return Check("redis", "ok", f"every write is on disk{copies} before it is acknowledged")


def _teams(bus: Client, info: Info) -> Iterator[Check]:
    for team in (one.team for one in bus.list_teams()):
        name, env = f"team {team}", bus.home.team_env(team)
        if team in info.problems:
            yield Check(name, "fail", info.problems[team])
        elif (status := bus.status(team=team)).dead_letters:
            yield Check(name, "fail", f"It has dead letters. See `sisobus dead-letters --team {team}`.")
        elif status.unmetered:
            yield Check(name, "warn", f"It has agents whose cost is not counted. See `sisobus status --team {team}`.")
        elif gone := [agent.name for agent in status.agents if agent.state == "gone"]:
            yield Check(name, "warn", f"Gone, with mail kept: {', '.join(gone)}. Resume, spawn or close them.")
        elif failing := [agent.name for agent in status.agents if agent.health == "rate_limited"]:
            see = f"Getting errors from their model: {', '.join(failing)}. See `sisobus health --team {team}`."
            yield Check(name, "warn", f"{see} A missing key goes in {env}; then `sisobus restart NAME --now`.")
        elif status.state == "over_budget" or any(agent.note == "over budget" for agent in status.agents):
            yield Check(name, "warn", f"A budget is used up, which stops work. See `sisobus status --team {team}`.")
        else:
            yield Check(name, "ok", f"{status.seq:,} events")
        if bus.url:
            continue
        if team not in info.problems:
            yield from _integrations(Client(team, bus.token, home=bus.home.path))
        if os.path.exists(env) and os.stat(env).st_mode & 0o077:
            yield Check(name, "warn", f"Others may read its secrets. Run `chmod 600 {env}`.")


def _integrations(bus: Client) -> Iterator[Check]:
    manifest = bus.setup().manifest
    for module in iter_modules(integrations.__path__):
        try:
            yield from import_module(f"{integrations.__name__}.{module.name}").check(bus, manifest)
        except SisobusError as error:
            yield Check(f"{module.name} {bus.team}", "fail", str(error))
