"""The team at a glance."""

from collections.abc import Callable

from sisobus.domain.agents.state import Agent
from sisobus.domain.effects.queries import dead_letters
from sisobus.domain.gates.holds import describe
from sisobus.domain.gates.standing import stop_on
from sisobus.domain.hosts.decide import host_needs
from sisobus.domain.jobs.state import Job
from sisobus.domain.messages.queries import unread
from sisobus.domain.names import OPERATOR, ZERO, some
from sisobus.domain.registry import Context, answers
from sisobus.domain.restores.holds import hold_needs
from sisobus.domain.state import State
from sisobus.domain.tasks.board import counts
from sisobus.domain.teams.commands import Governance, Member, Need, ShowStatus, Status, Undecided
from sisobus.domain.teams.personas import is_member, persona_of
from sisobus.domain.usage.budgets import budget_on
from sisobus.domain.usage.metering import blind_spots
from sisobus.domain.usage.queries import context_of, resident_tokens
from sisobus.domain.usage.spend import Spend
from sisobus.domain.usage.state import DAY
from sisobus.domain.usage.stops import how_to_raise, meter_of, spent_scope, whose
from sisobus.domain.watchdog.queries import condition_of
from sisobus.domain.watchdog.state import Condition

Judge = Callable[[Agent, State], Condition | None]


def _by_the_log(agent: Agent, state: State) -> Condition | None:
    return condition_of(agent, state)[0]


def _note(agent: Agent, job: Job | None, state: State) -> str | None:
    if stop_on(state, agent.name):
        return "stopped"
    if spent_scope(state, agent.name):
        return "over budget"
    if job and job.handoff:
        landing = any(one.acceptance and one.acceptance.job == job.id for one in state.workspaces.values())
        return "landing" if landing else "handed off"
    if (watch := state.watchdog.agents.get(agent.name)) and (watch.loop or watch.comeback or watch.plan):
        return "crash loop" if watch.loop else "restarting"
    return "context full" if (meter := meter_of(agent.name, state)) and meter.full else None


def members(state: State, judge: Judge = _by_the_log) -> list[Member]:
    jobs = {job.agent: job for job in state.jobs.values()}
    tasks = {job.agent: job.order.task for job in state.jobs.values() if not job.order.holds}
    tasks |= {task.assignee: task.id for task in state.board.open.values() if task.assignee}
    agents = [
        Member(
            name=agent.name,
            role=agent.role,
            parent=agent.parent,
            state=agent.state,
            pane=agent.pane.id if agent.pane and agent.in_a_pane else None,
            harness=agent.launch.harness if agent.launch else None,
            unread=len(unread(state, agent.name)),
            model=agent.launch.model if agent.launch else None,
            persona=persona_of(agent.name, state),
            domain=agent.domain,
            task=tasks.get(agent.name),
            note=_note(agent, jobs.get(agent.name), state),
            context_tokens=context_of(agent.name, state),
            usd=meter.spend.usd
            if (meter := meter_of(agent.name, state)) and context_of(agent.name, state) is not None
            else None,
            unpriced_tokens=meter.spend.unpriced if meter else 0,
            health=judge(agent, state),
        )
        for agent in state.agents.values()
    ]
    waiting = [name for name in state.members if is_member(name, state) and name not in state.agents]
    return [*agents, *[Member(name, "owner", ZERO, "unstarted", persona=name) for name in waiting]]


def _undecided(state: State) -> list[Undecided]:
    # In the middle of a command, where `status --at` may look, a job can outlast its agent.
    return [
        Undecided(job.id, job.agent, job.order.task, job.handoff)
        for job in state.jobs.values()
        if job.handoff and job.agent in state.agents and _note(state.agents[job.agent], job, state) == "handed off"
    ]


def _needs_operator(state: State, undecided: list[Undecided], unmetered: list[str], letters: int) -> list[Need]:
    def is_away(name: str | None) -> bool:
        if name not in state.agents:
            return True
        return state.agents[name].state in ("pulling", "gone") and not state.watchdog.of(name).comeback

    approvals = [one for one in state.gates.waiting.values() if is_away(one.request.reviewer)]
    handoffs = [one for one in undecided if is_away(state.agents[one.agent].parent)]
    mail, gone = len(unread(state, OPERATOR)), ZERO in state.agents and state.agents[ZERO].state == "gone"
    watches, zero = state.watchdog.agents, state.watchdog.of(ZERO)
    loops = {name: f"{name} is in a crash loop: {one.loop}" for name, one in watches.items() if one.loop}
    snags = {name: turns.snag for name, turns in state.turns.items() if turns.snag}
    snags |= {name: "is wedged, and was not restarted" for name, one in watches.items() if one.wedged}
    failed = [task.id for task in state.board.open.values() if task.failed]
    kept = [one.task for one in state.workspaces.values() if one.kept]
    needs = [
        *hold_needs(state),
        *host_needs(state),
        *[Need("budget", f"The budget of {whose(one)} is used up", how_to_raise(one)) for one in state.usage.stops],
        *[Need("other", text) for text in unmetered],
        *[Need("approval", describe(one.request), f"sisobus approve {one.id}") for one in approvals],
        *[Need("handoff", f"{one.agent} has handed off", f"sisobus accept {one.job}", one.agent) for one in handoffs],
        *[Need("agent", f"{name} {snag}", f"sisobus attach {name}", name) for name, snag in snags.items()],
        *[Need("crash_loop", text, f"sisobus health {name}", name) for name, text in loops.items()],
        gone and not (zero.comeback or zero.loop) and Need("agent", "Agent Zero is gone", "sisobus resume zero", ZERO),
        state.manifest.tracker and state.plane.trouble and Need("other", state.plane.trouble),
        letters and Need("dead_letters", f"{letters:,} dead letter{'s' * (letters > 1)}", "sisobus dead-letters"),
        failed and Need("tasks", f"{some(failed)} failed", "sisobus task list --status failed"),
        kept and Need("other", f"Could not remove the workspace of {some(kept)}", "sisobus workspace list"),
        mail and Need("mail", f"{mail:,} unread message{'s' * (mail > 1)}", "sisobus inbox"),
    ]
    return [need for need in needs if isinstance(need, Need)]


def is_pausing(state: State, but: str = "") -> bool:
    awake = (a for a in state.agents.values() if a.state in ("starting", "running", "parking") and a.name != but)
    return state.standing == "paused" and any(agent.resumable for agent in awake)


@answers(ShowStatus)
def status(query: ShowStatus, state: State, context: Context, judge: Judge = _by_the_log) -> Status:
    requests = [approval.request for approval in state.gates.waiting.values()]
    escalated = sum(request.reviewer == OPERATOR for request in requests)
    stops = list(dict.fromkeys(request.stops for request in requests if request.stops))
    standing = "stopped" if ZERO in stops and state.standing == "active" else state.standing
    today, budget = state.usage.days.get(context.today, Spend()), budget_on(context.today, DAY, state)
    assert budget is not None
    spent = DAY in state.usage.stops and standing == "active"
    undecided, unmetered, letters = _undecided(state), blind_spots(state), len(dead_letters(state))
    return Status(
        team=state.team,
        state="pausing" if is_pausing(state) else "over_budget" if spent else standing,
        live_agents=sum(agent.in_a_pane for agent in state.agents.values()),
        resident_tokens=resident_tokens(state),
        usd_today=today.usd,
        unpriced_tokens_today=today.unpriced,
        day_budget=budget.limit,
        unmetered=len(unmetered),
        missed_intents=state.intents.missed_count,
        needs_operator=_needs_operator(state, undecided, unmetered, letters),
        handoffs=undecided,
        agents=members(state, judge),
        tasks=counts(state),
        governance=Governance(
            health="stopped" if stops else "waiting" if requests else "ok",
            held=len(requests) - escalated,
            escalated=escalated,
            stopped=stops,
            refusals=state.counts.get("command.refused", 0),
        ),
        seq=state.seq,
        operator_unread=len(unread(state, OPERATOR)),
        dead_letters=letters,
    )
