from sisobus.domain.hosts.placement import running_on
from sisobus.domain.usage import commands, queries
from sisobus.domain.usage.budgets import budget_of
from sisobus.domain.usage.enforcement import scope_of
from sisobus.domain.usage.metering import lead_of
from sisobus.hub.handlers.base import Call, handles


@handles(commands.ShowCost)
async def show_cost(query: commands.ShowCost, call: Call) -> commands.Cost:
    every = query.all or query.by == "team"
    states = [await writer.settled() for writer in await call.caught_up(every)]
    return queries.cost(query.by, states, (await call.read())[1].today, every)


@handles(commands.RaiseBudget)
async def raise_budget(command: commands.RaiseBudget, call: Call) -> commands.Budget | None:
    await call.caught_up()
    await call.write(command)
    return await call.ask(lambda state, context: budget_of(scope_of(command, state), state, context))


@handles(commands.NextRound)
async def next_round(query: commands.NextRound, call: Call) -> commands.Round:
    host, teams, lives = query.host, [], list[tuple[str, str, int]]()
    awaited = await call.host.rounds.begin(host)
    for writer in list(call.bus.writers.values()):
        if writer.problem is None and host != call.host.hosts.name:
            lives += [(writer.team, *life) for life in running_on(host, writer.projection.state)]
        if writer.problem is None and writer.projection.state.usage.followed:
            state = await writer.settled()
            leads = [
                lead_of(id, followed, state) for id, followed in state.usage.followed.items() if followed.host == host
            ]
            teams.append(commands.TeamLeads(state.team, writer.loads, state.manifest.prices, leads))
    return commands.Round(teams, awaited, lives)


@handles(commands.AskForLook)
async def ask_for_look(query: commands.AskForLook, call: Call) -> None:
    call.host.look_at(await call.writer.settled(), query.agent)
