"""Ending the hold that follows a restore, with an eye on agents that have outlived what the log knows."""

import os
from collections.abc import Collection
from contextlib import suppress

import psutil
from msgspec import Struct

from sisobus.client.sync import Client
from sisobus.config.home import Home
from sisobus.domain.errors import Refused
from sisobus.domain.names import OPERATOR, some
from sisobus.domain.restores.commands import Held, ReadmitToken, Release, ShowBackups, ShowHold
from sisobus_workers.panes import processes


class Survivor(Struct, frozen=True):
    """An agent that runs on this machine. After a restore its token is worth nothing, but it can still change files."""

    team: str
    agent: str
    pid: int
    other_home: str | None
    """The data folder that started it, unless that is this one."""


class Released(Struct, frozen=True):
    teams: list[Held]
    tokens: list[str]
    suspended: list[str]
    still_running: list[Survivor]


def survivors(home: Home, installation: str, teams: Collection[str]) -> list[Survivor]:
    found: dict[str, Survivor] = {}
    tagged = processes.tagged(f"sisobus.{installation}.") if teams else []
    pids = {process.pid for process in tagged}
    for process in tagged:
        with suppress(psutil.Error, ValueError, KeyError):
            env = process.environ()
            team, agent, life = env["SISOBUS_LIFE"].split(".")[2:5]
            theirs = os.path.realpath(env.get("SISOBUS_HOME") or home.path)
            if team in teams and agent != OPERATOR and process.ppid() not in pids:
                found.setdefault(life, Survivor(team, agent, process.pid, None if theirs == home.path else theirs))
    return list(found.values())


def release(bus: Client, every: bool, tokens: Collection[str], dry_run: bool, force: bool, key: str | None) -> Released:
    named = [one.team for one in bus.list_teams() if one.state != "unavailable"] if every else [bus.team]
    holds = [bus.call(ShowHold(team=team)) for team in (named if every or not tokens else [])]
    holds = [one for one in holds if one.reason]
    running = [] if bus.afar else survivors(bus.home, bus.info().installation, [one.team for one in holds])
    if (others := [one for one in running if one.other_home]) and not (force or dry_run or bus.url):
        raise Refused(
            "original_running",
            f"{some(f'{one.team}/{one.agent}' for one in others)} of the same installation run from "
            f"{others[0].other_home}, and a release here would end them. If this is a trial of a backup, leave it on "
            "hold. If it takes that one's place, add --force.",
        )
    for name in () if dry_run else tokens:
        bus.call(ReadmitToken(name, key=key and f"{key} {name}"))
    for held in () if dry_run else holds:
        bus.call(Release(team=held.team, key=key))
    return Released(holds, list(tokens), bus.call(ShowBackups()).suspended, running)
