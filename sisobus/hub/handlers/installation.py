import asyncio
from pathlib import Path

from msgspec import structs

from sisobus.domain.errors import Refused
from sisobus.domain.gates.standing import paused
from sisobus.domain.installation.commands import Down, Info, LeftRunning, ListTeams, NewTeam, ShowInfo, Stopped, Team
from sisobus.domain.names import check_name
from sisobus.domain.rules import check_key
from sisobus.domain.teams.commands import FoundTeam
from sisobus.hub.handlers.base import Call, handles


@handles(NewTeam)
async def new_team(command: NewTeam, call: Call) -> Team:
    check_name(command.slug, "team")
    state, context = await call.read()
    if command.key is not None:
        check_key(command.key)
    used = command.key and call.writer.first_use(context.caller.name, command.key)
    if command.slug not in state.directory.teams and not used:
        # No command writes two logs. The team's own comes first, so a registered team always has one.
        found = FoundTeam(
            command.manifest,
            command.operating_model,
            command.surroundings and structs.replace(command.surroundings, host=await call.origin()),
            command.charter,
            command.template,
            command.kit,
        )
        await call.bus.write(call.bus.writer(command.slug), found, call.credential)
    elif not used and (await call.bus.writer(command.slug).settled()).standing == "paused":
        raise Refused("team_paused", paused(command.slug))
    await call.write(command)
    env = Path(call.bus.home.team_env(command.slug))
    env.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    env.touch(mode=0o600)
    return Team(command.slug)


@handles(ListTeams)
async def list_teams(query: ListTeams, call: Call) -> list[Team]:
    await call.read()
    writers = [call.bus.writer(team) for team in call.bus.teams()]
    return [Team(one.team, "unavailable" if one.problem else one.projection.state.standing) for one in writers]


@handles(ShowInfo)
async def info(query: ShowInfo, call: Call) -> Info:
    return call.host.info()


@handles(Down)
async def down(command: Down, call: Call) -> Stopped:
    left = [
        LeftRunning(team, agent.name, agent.pane.id)
        for team, writer in call.bus.writers.items()
        for agent in writer.projection.state.agents.values()
        if agent.pane and agent.in_a_pane and agent.launch and agent.launch.host == call.host.hosts.name
    ]
    Path(call.bus.home.down_marker).touch()
    asyncio.get_running_loop().call_soon(call.host.stop)
    return Stopped(left, call.bus.home.tmux_socket)
