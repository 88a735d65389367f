"""Ending a life so that another follows: by request, or after a failure, with backoff and a limit."""

from datetime import timedelta

from sisobus.domain.agents.events import AgentParked, ParkBegan
from sisobus.domain.agents.roster import agent_named, agent_under
from sisobus.domain.agents.seats import check_may_come_back
from sisobus.domain.agents.state import Agent
from sisobus.domain.draft import Draft
from sisobus.domain.effects.decide import cut_short
from sisobus.domain.effects.owed import current_ref, unanswered
from sisobus.domain.errors import Refused
from sisobus.domain.event import EPOCH, Record
from sisobus.domain.gates.standing import check_active
from sisobus.domain.messages.events import MessagesBounced, MessagesLost
from sisobus.domain.messages.queries import unread
from sisobus.domain.names import OPERATOR, first_line
from sisobus.domain.registry import Context, decides, reacts
from sisobus.domain.state import State
from sisobus.domain.tasks.board import held_by
from sisobus.domain.turns.state import CUT_OFF
from sisobus.domain.usage.context import start_afresh
from sisobus.domain.watchdog.commands import Restart
from sisobus.domain.watchdog.events import RestartAbandoned, RestartRequested, RestartScheduled

LONGEST_BACKOFF_SECONDS = 600

_SAVE = (
    "You are to be restarted with a fresh context. Save all that `sisobus orient` would not tell you with "
    "`sisobus checkpoint TEXT`, and end your turn."
)


def can_run_again(agent: Agent, state: State, outage: bool = False) -> bool:
    """Unasked. A `command` program begins from nothing, and one that failed by itself may do harm a second time."""
    rerun = state.manifest.watchdog.rerun_commands
    if agent.launch is None or agent.launch.adopted:
        return False
    return agent.resumable or rerun == "always" or (outage and rerun == "after_outage")


def has_unfinished_work(name: str, state: State) -> bool:
    tasks = [task for task in held_by(name, state) if not (task.handoff or task.blocked)]
    return bool(state.turns[name].answering or unanswered(state, name) or tasks)


def tell_to_go_on(draft: Draft, agent: Agent, what: str, cause: int) -> None:
    """A resumed harness only sits at its prompt. A `command` program's work is the mail that it has not acked."""
    text = (
        f"{what} You have been started again, and whatever you had running was ended. Check what became of your "
        "last step before you repeat it, and go on. `sisobus orient` has your work."
    )
    if agent.resumable:
        draft.tell(agent.name, text, cause)


def take_back_ping(draft: Draft, name: str, cause: int) -> None:
    if (ping := draft.state.watchdog.of(name).ping) in unread(draft.state, name):
        draft.add(MessagesBounced(name, (ping,), "the life that it was for has ended", cause=cause))


def unreceived(name: str, state: State) -> tuple[int, ...]:
    """The mail that went to this life's pane, and is still worth a turn."""
    inbox, ping = state.inboxes.get(name), state.watchdog.of(name).ping
    if inbox is None:
        return ()
    return tuple(s for s, mail in inbox.mail.items() if s <= inbox.sent[mail.urgent] and s != ping and mail.wakes(True))


def park_by_force(draft: Draft, agent: Agent, reason: str, cause: int) -> None:
    """Unlike the end of an agent that is gone, this leaves it its tasks, its leases and those who wait for it."""
    if (ref := current_ref(draft.state, agent.name)) and ref.kind == "deliver":
        draft.extend(cut_short(ref, draft.state, reason, draft.context))
    if lost := unreceived(agent.name, draft.state):
        draft.add(MessagesLost(agent.name, lost, reason, cause=cause))
    take_back_ping(draft, agent.name, cause)
    draft.add(ParkBegan(agent.name, agent.park_request, f"{CUT_OFF} {agent.life}", cause=cause))


def failures_with_this(name: str, draft: Draft) -> int:
    watch, periods = draft.state.watchdog.of(name), draft.state.manifest.watchdog
    steady = draft.context.at - (watch.failed_at or EPOCH) > timedelta(minutes=periods.steady_minutes)
    return 1 if steady else watch.failures + 1


def schedule_after_failure(draft: Draft, name: str, reason: str, cause: int) -> bool:
    """False if that was one failure too many."""
    periods, failures, reason = draft.state.manifest.watchdog, failures_with_this(name, draft), first_line(reason, 200)
    if failures > periods.restarts:
        seq = draft.add(RestartAbandoned(name, reason, failures, cause=cause))
        text = (
            f"{name} has failed {failures} times in a row, and is not restarted again. The last time: {reason}\n"
            f"Its mail is kept. Look with `sisobus health {name} --team {draft.state.team}`. When the cause is fixed, "
            f"run `sisobus restart {name} --now`, with --fresh if its conversation is the cause."
        )
        draft.tell(OPERATOR, text, seq)
        return False
    pause = min(periods.backoff_seconds * 2 ** min(failures - 1, 30), LONGEST_BACKOFF_SECONDS)
    draft.add(RestartScheduled(name, draft.context.at + timedelta(seconds=pause), reason, failures, cause=cause))
    return True


def _check_can_restart(command: Restart, agent: Agent) -> None:
    name = agent.name
    if agent.launch is None or agent.launch.adopted:
        raise Refused("not_resumable", f"sisobus did not start {name}, so it cannot restart it. Use `sisobus spawn`.")
    if agent.state in ("starting", "parking"):
        raise Refused("agent_running", f"{name} is {agent.state}. Try again when `sisobus status` says otherwise.")
    if not agent.resumable and agent.state == "running" and not command.now:
        raise Refused(
            "not_resumable",
            f"{name} is a `command` program: nothing shows when it is at rest, and it would begin from nothing. "
            "To restart it all the same, add --now.",
        )


@decides(Restart)
def restart(command: Restart, state: State, context: Context) -> list[Record]:
    caller, name, draft = context.caller, command.name, Draft(state, context)
    agent = agent_named(name, state) if name == caller.name else agent_under(caller, name, state, "restart")
    _check_can_restart(command, agent)
    check_active(state, name)
    if agent.state != "running":
        check_may_come_back(draft, name, agent.domain)
    fresh = command.fresh and agent.resumable
    saves = fresh and not command.now and agent.state != "gone"
    seq = draft.add(RestartRequested(name, fresh, saves))
    if saves:
        draft.tell(name, _SAVE, seq)
    elif agent.state != "running":
        _carry_out(draft, name, fresh, seq)
    elif command.now:
        park_by_force(draft, agent, "it was restarted", seq)
    cut_off = agent.state == "gone" or (agent.state == "running" and command.now)
    if cut_off and not fresh and has_unfinished_work(name, state):
        tell_to_go_on(draft, agent, f"{caller.name} restarted you.", seq)
    return draft.records


def _carry_out(draft: Draft, name: str, fresh: bool, cause: int) -> None:
    draft.add(RestartScheduled(name, EPOCH, "it was asked for", cause=cause))
    if fresh and draft.state.agents[name].conversation:
        start_afresh(draft, name, cause)


@reacts(AgentParked)
def restart_as_planned(event: AgentParked, state: State, context: Context) -> list[Record]:
    draft = Draft(state, context)
    if (plan := state.watchdog.of(event.agent).plan) and plan.ready:
        _carry_out(draft, event.agent, plan.fresh, event.seq)
    return draft.records
