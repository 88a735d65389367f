import os

from sisobus.domain.agents.launch import check_may_run_programs
from sisobus.domain.command import Write
from sisobus.domain.errands.commands import ListTerminals, OpenTerminal, PruneTerminals, UseTerminal
from sisobus.domain.limits import body_of
from sisobus.domain.names import OPERATOR
from sisobus.domain.terminals import commands
from sisobus.domain.terminals.commands import Captured, Terminal
from sisobus.hub.handlers.base import Call, handles


async def _owner(call: Call) -> str | None:
    """Whose terminals the caller may use. None is everyone's."""
    state, context = await call.read()
    check_may_run_programs(context.caller, state, "A terminal")
    return None if context.caller.name == OPERATOR else context.caller.name


def _key(command: Write[None] | Write[Terminal], owner: str | None) -> str:
    return f"{owner} {command.key or os.urandom(12).hex()}"


@handles(commands.NewTerminal)
async def new(command: commands.NewTerminal, call: Call) -> Terminal:
    owner = await _owner(call)
    outcome = await call.write(command)
    state, _ = await call.read()
    life, token = (state.agents[owner].life_id, outcome.token) if owner else (None, None)
    launch, key = outcome.events[0].launch, _key(command, owner)
    return await call.host.errands.ask(
        OpenTerminal(state.team, command.name, owner or OPERATOR, launch, life, token, key)
    )


@handles(commands.SendToTerminal)
async def send(command: commands.SendToTerminal, call: Call) -> None:
    owner = await _owner(call)
    if command.text or not command.press:
        body_of(command.text)
    use = UseTerminal(call.writer.team, command.name, owner, "send", _key(command, owner), command.text, command.press)
    await call.host.errands.ask(use)


@handles(commands.CaptureTerminal)
async def capture(query: commands.CaptureTerminal, call: Call) -> Captured:
    use = UseTerminal(call.writer.team, query.name, await _owner(call), "capture", lines=query.lines)
    return await call.host.errands.ask(use)


@handles(commands.ShowTerminals)
async def show(query: commands.ShowTerminals, call: Call) -> list[Terminal]:
    owner = await _owner(call)
    return [
        found for found in await call.host.errands.ask(ListTerminals(call.writer.team)) if owner in (None, found.owner)
    ]


@handles(commands.KillTerminal)
async def kill(command: commands.KillTerminal, call: Call) -> None:
    await call.host.errands.ask(UseTerminal(call.writer.team, command.name, await _owner(call), "kill"))


@handles(commands.PruneIdleTerminals)
async def prune(command: commands.PruneIdleTerminals, call: Call) -> list[Terminal]:
    return await call.host.errands.ask(PruneTerminals(call.writer.team, await _owner(call), command.idle_minutes * 60))
