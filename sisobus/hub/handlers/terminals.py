"""A terminal is changed first and the key stored after. In between, the terminal itself knows a repeat by its key."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import msgspec

from sisobus.domain.agents.launch import check_may_run_programs
from sisobus.domain.command import Write
from sisobus.domain.errands.commands import ListTerminals, OpenTerminal, PruneTerminals, UseTerminal
from sisobus.domain.errors import Refused
from sisobus.domain.limits import body_of
from sisobus.domain.names import OPERATOR
from sisobus.domain.rules import check_key
from sisobus.domain.terminals import commands
from sisobus.domain.terminals.commands import Captured, Terminal
from sisobus.hub.handlers.base import Call, handles


class _Use(msgspec.Struct):
    team: str
    host: str
    """The caller's. Each has its own terminals."""
    owner: str | None
    """Whose terminals the caller may use. None is everyone's."""
    key: str = ""
    done_before: bool = False


async def _admit(call: Call) -> _Use:
    host = await call.origin()
    state, context = await call.read()
    check_may_run_programs(context.caller, state, "A terminal")
    return _Use(state.team, host, None if context.caller.name == OPERATOR else context.caller.name)


@asynccontextmanager
async def _once(command: Write[Any], call: Call) -> AsyncIterator[_Use]:
    use, key = await _admit(call), os.urandom(12).hex() if command.key is None else command.key
    check_key(key)
    use.key, use.done_before = f"{use.owner} {key}", bool(call.writer.first_use(use.owner or OPERATOR, key))
    record = commands.RecordUse(command, key=key)
    if use.done_before:
        await call.write(record)  # Which refuses a key that was used for something else.
    yield use
    await call.write(record)


@handles(commands.NewTerminal)
async def new(command: commands.NewTerminal, call: Call) -> Terminal:
    async with _once(command, call) as use:
        if use.done_before:
            for found in await show(commands.ShowTerminals(), call):
                if found.name == command.name:
                    return found
            raise Refused("key_reused", f"The terminal {command.name} of this key was killed since. Use a new key.")
        outcome = await call.write(msgspec.structs.replace(command, key=None, origin=use.host))
        state, _ = await call.read()
        life, token = (state.agents[use.owner].life_id, outcome.token) if use.owner else (None, None)
        errand = OpenTerminal(
            use.team, command.name, use.owner or OPERATOR, outcome.events[0].launch, life, token, use.key
        )
        return await call.host.errands.ask(errand, use.host)


@handles(commands.SendToTerminal)
async def send(command: commands.SendToTerminal, call: Call) -> None:
    async with _once(command, call) as use:
        if command.text or not command.press:
            body_of(command.text)
        if not use.done_before:
            errand = UseTerminal(use.team, command.name, use.owner, "send", use.key, command.text, command.press)
            await call.host.errands.ask(errand, use.host)


@handles(commands.CaptureTerminal)
async def capture(query: commands.CaptureTerminal, call: Call) -> Captured:
    use = await _admit(call)
    return await call.host.errands.ask(
        UseTerminal(use.team, query.name, use.owner, "capture", lines=query.lines), use.host
    )


@handles(commands.ShowTerminals)
async def show(query: commands.ShowTerminals, call: Call) -> list[Terminal]:
    use = await _admit(call)
    return [
        found
        for found in await call.host.errands.ask(ListTerminals(use.team), use.host)
        if use.owner in (None, found.owner)
    ]


@handles(commands.KillTerminal)
async def kill(command: commands.KillTerminal, call: Call) -> None:
    async with _once(command, call) as use:
        if not use.done_before:
            await call.host.errands.ask(UseTerminal(use.team, command.name, use.owner, "kill"), use.host)


@handles(commands.PruneIdleTerminals)
async def prune(command: commands.PruneIdleTerminals, call: Call) -> list[Terminal]:
    async with _once(command, call) as use:
        errand = PruneTerminals(use.team, use.owner, command.idle_minutes * 60)
        return [] if use.done_before else await call.host.errands.ask(errand, use.host)
