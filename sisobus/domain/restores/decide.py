from sisobus.domain.agents.events import AgentGone
from sisobus.domain.draft import Draft
from sisobus.domain.effects.lives import fail_spawn
from sisobus.domain.errors import Refused
from sisobus.domain.event import Record
from sisobus.domain.names import OPERATOR, SYSTEM, quoted, some
from sisobus.domain.registry import Context, decides
from sisobus.domain.restores import commands, events
from sisobus.domain.restores.queries import suspended_names
from sisobus.domain.state import State
from sisobus.domain.turns.waits import end_waits_on
from sisobus.domain.watchdog.restarts import can_run_again, has_unfinished_work, park_by_force


@decides(commands.RecordBackup)
def record_backup(command: commands.RecordBackup, state: State, context: Context) -> list[Record]:
    return [(events.BackupTaken(command.backup, command.file, command.events), b"")]


def _set_back(draft: Draft, event: events.LogRestored | events.LogDoubted, what: str) -> None:
    """A life whose token is retired can do nothing, so each ends. One that can be resumed keeps its work."""
    state, cause = draft.state, draft.add(event)
    if state.team == SYSTEM:
        return
    for agent in state.agents.values():
        name, reason = agent.name, f"the team {what}"
        if agent.state == "starting":
            fail_spawn(draft, agent, f"It was starting when {reason}.")
        elif agent.state == "running" and can_run_again(agent, state, outage=True):
            park_by_force(draft, agent, reason, cause)
        elif agent.state == "running":
            draft.extend(end_waits_on(name, reason, draft.add(AgentGone(name, reason, cause=cause)), state))
        if agent.state in ("running", "parking", "parked") and agent.resumable:
            text = (
                f"The team {what}. The bus may not know of your latest messages, claims and handoffs, and mail may "
                "come twice. Run `sisobus orient`, and check before you do anything again."
            )
            at_work = agent.state == "running" and has_unfinished_work(name, state)
            draft.tell(name, text, cause, quiet=not at_work)
    text = (
        f"Team {state.team} {what}. Its agents' tokens are retired, and nothing is started or sent out until you run "
        f"`sisobus release --team {state.team}`. With --dry-run that shows what waits."
    )
    draft.tell(OPERATOR, text, cause)


@decides(commands.NoteRestore)
def note_restore(command: commands.NoteRestore, state: State, context: Context) -> list[Record]:
    restored = events.LogRestored(command.backup, command.taken)
    _set_back(draft := Draft(state, context), restored, restored.reason)
    return draft.records


@decides(commands.NoteMend)
def note_mend(command: commands.NoteMend, state: State, context: Context) -> list[Record]:
    draft = Draft(state, context)
    seq = draft.add(events.LogMended(command.backup, command.recovered, command.texts_lost, command.events_lost))
    lost = events.count_of(command.events_lost)
    if doubt := f"lost {lost:,} event{'s' * (lost > 1)} to damage" if lost else command.doubt:
        _set_back(draft, events.LogDoubted(doubt, cause=seq), doubt)
    return draft.records


@decides(commands.Release, lambda outcome: bool(outcome.events))
def release(command: commands.Release, state: State, context: Context) -> list[Record]:
    hold = state.restores.hold
    return [(events.HoldReleased(cause=hold.seq), b"")] if hold else []


@decides(commands.ReadmitToken)
def readmit(command: commands.ReadmitToken, state: State, context: Context) -> list[Record]:
    if command.name not in (names := suspended_names(state)):
        raise Refused(
            "unknown_token",
            f"No token named {quoted(command.name)} is suspended. Those that are: {some(names) or 'none'}.",
        )
    return [(events.TokensReadmitted(command.name), b"")]
