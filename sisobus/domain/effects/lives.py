"""The outcomes of the effects that begin and end a life."""

from sisobus.domain.agents import events
from sisobus.domain.agents.decide import token_of
from sisobus.domain.agents.roster import free_seats
from sisobus.domain.agents.state import Agent, Conversation
from sisobus.domain.draft import Draft
from sisobus.domain.effects import work
from sisobus.domain.effects.decide import cut_short, latest
from sisobus.domain.effects.owed import current, oldest_pending, stale, time_to_resume
from sisobus.domain.event import Record
from sisobus.domain.messages.queries import unread
from sisobus.domain.names import OPERATOR
from sisobus.domain.registry import Context, decides
from sisobus.domain.state import State
from sisobus.domain.turns.state import Stop
from sisobus.domain.turns.waits import end_wait, end_waits_on
from sisobus.domain.usage.stops import spent_scope
from sisobus.domain.watchdog import recovery, restarts


@decides(work.RecordPane)
def record_pane(command: work.RecordPane, state: State, context: Context) -> list[Record]:
    current(command.ref, state)
    return [(events.PaneOpened(command.ref.agent, command.pane, cause=command.ref.life), b"")]


@decides(work.IssueLifeToken, token_of)
def issue_life_token(command: work.IssueLifeToken, state: State, context: Context) -> list[Record]:
    current(command.ref, state)
    return [(events.TokenIssued(command.ref.agent, context.token_hash, cause=command.ref.life), b"")]


def _with_its_transcript(seen: Conversation, agent: Agent) -> Conversation:
    """A harness that is starting or ending may not show its transcript, without which there is no resume."""
    known = agent.conversation
    return known if known and known.session == seen.session and not seen.transcript else seen


@decides(work.RecordReady)
def record_ready(command: work.RecordReady, state: State, context: Context) -> list[Record]:
    current(command.ref, state)
    agent = state.agents[command.ref.agent]
    if agent.pane is None:
        raise stale(command.ref)
    seen = command.conversation and _with_its_transcript(command.conversation, agent)
    return [(events.SpawnSucceeded(agent.name, agent.role, agent.pane, seen, cause=agent.life), b"")]


def fail_spawn(draft: Draft, agent: Agent, account: str) -> int:
    failed = draft.add(events.SpawnFailed(agent.name, cause=agent.life), account)
    draft.extend(end_waits_on(agent.name, "it did not start", failed, draft.state))
    return failed


@decides(work.RecordSpawnFailure)
def record_spawn_failure(command: work.RecordSpawnFailure, state: State, context: Context) -> list[Record]:
    ref = command.ref
    current(ref, state)
    draft, agent = Draft(state, context), state.agents[ref.agent]
    if command.outage and recovery.interrupt(draft, agent, command.outage, mid_turn=False):
        return draft.records
    failed = fail_spawn(draft, agent, command.account)
    if agent.unawaited and recovery.is_kept_alive(agent, state):
        recovery.after_crash(draft, agent, command.account, False, failed)
        return draft.records
    own = [job.order for job in state.jobs.values() if job.order.life == ref.life]
    if agent.unawaited and own:
        text = f"{ref.agent} did not start, so its brief went back. {command.account}"
        draft.tell(own[0].sender, text, failed)
    elif agent.unawaited:
        text = (
            f"Mail could not resume {ref.agent}, and is kept. When the cause is fixed, run "
            f"`sisobus resume {ref.agent} --team {state.team}`. {command.account}"
        )
        draft.tell(OPERATOR, text, failed)
    return draft.records


@decides(work.RecordConversation)
def record_conversation(command: work.RecordConversation, state: State, context: Context) -> list[Record]:
    current(command.ref, state)
    agent = state.agents[command.ref.agent]
    if (seen := _with_its_transcript(command.conversation, agent)) == agent.conversation:
        return []
    return [(events.ConversationSeen(agent.name, seen, cause=agent.life), b"")]


@decides(work.BeginPark)
def begin_park(command: work.BeginPark, state: State, context: Context) -> list[Record]:
    name, progress = command.ref.agent, current(command.ref, state)
    request, objection = state.agents[name].park_request, command.objection
    if command.by_force and (scope := spent_scope(state, name)):
        records = cut_short(command.ref, state, reason := "it was parked for a budget", context)
        records.append(
            (events.ParkBegan(name, request, command.marker, scope, cause=state.usage.stops[scope].seq), b"")
        )
        return records + [
            record
            for seq, wait in state.turns[name].waits.items()
            for record in end_wait(name, seq, wait, Stop("idle", command.marker), reason, state.seq + len(records))
        ]
    if command.by_force or progress.attempt or state.turns[name].answering or oldest_pending(state, name):
        objection = objection or "mail is on its way to it"
    if objection:
        return [(events.ParkDeclined(name, request, objection, cause=request), b"")] if request else []
    return [(events.ParkBegan(name, request, command.marker, cause=request or command.ref.life), b"")]


@decides(work.Wake)
def wake(command: work.Wake, state: State, context: Context) -> list[Record]:
    current(command.ref, state)
    agent = state.agents[command.ref.agent]
    if agent.launch is None or not time_to_resume(state, agent.name) or free_seats(state, but=agent.name) < 1:
        raise stale(command.ref)
    cause = next((mail.seq for mail in unread(state, agent.name).values() if mail.wakes(parked=True)), agent.life)
    return [(events.SpawnRequested(agent.name, agent.launch, agent.conversation, by_mail=True, cause=cause), b"")]


@decides(work.RecordGone)
def record_gone(command: work.RecordGone, state: State, context: Context) -> list[Record]:
    ref, reason = command.ref, command.reason
    current(ref, state)
    draft, agent = Draft(state, context), state.agents[ref.agent]
    if command.ending == "outage" and recovery.interrupt(draft, agent, reason, command.mid_turn):
        return draft.records
    draft.extend(cut_short(ref, state, reason, context))
    gone = draft.add(events.AgentGone(ref.agent, reason, cause=ref.life))
    draft.extend(end_waits_on(ref.agent, reason, gone, state))
    if command.ending == "crash":
        recovery.after_crash(draft, agent, reason, command.mid_turn, gone)
    else:
        restarts.take_back_ping(draft, ref.agent, gone)
    return draft.records


@decides(work.RecordEnded)
def record_ended(command: work.RecordEnded, state: State, context: Context) -> list[Record]:
    attempt = latest(command.ref, command.attempt, state)
    ended = events.AgentParked if command.ref.kind == "park" else events.AgentRemoved
    return [(ended(command.ref.agent, cause=attempt.seq), b"")]
