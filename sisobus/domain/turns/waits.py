"""Awaiting an agent. A stop is reported to each waiter once, also if it came before the wait began."""

from collections.abc import Collection

from sisobus.domain.agents.roster import agent_under
from sisobus.domain.errors import Denied, Refused
from sisobus.domain.event import Record
from sisobus.domain.messages.commands import Send
from sisobus.domain.messages.decide import notice, send
from sisobus.domain.messages.queries import wakes
from sisobus.domain.registry import Context, decides
from sisobus.domain.state import State
from sisobus.domain.turns.commands import Await, CancelWait, HearStop
from sisobus.domain.turns.events import AwaitBegan, AwaitEnded, StopHeard
from sisobus.domain.turns.state import Stop, Wait
from sisobus.domain.turns.words import stop_line

MOST_WAITS = 100
CANCELLED = Stop("cancelled")


def end_wait(name: str, seq: int, wait: Wait, stop: Stop, detail: str, cause: int) -> list[Record]:
    records: list[Record] = [(AwaitEnded(name, seq, stop, cause=cause), detail.encode())]
    if wait.detached and stop != CANCELLED:
        records.append(notice(wait.waiter, stop_line(name, stop.how, detail), cause, quiet=wait.handed_off))
        if stop.marker:
            records.append((StopHeard(name, wait.waiter, stop.marker, cause=cause), b""))
    return records


def end_waits_on(name: str, reason: str, cause: int, state: State, spare: Collection[str] = ()) -> list[Record]:
    """The agent is gone. Waiters in `spare` know that already, and hear nothing."""
    return (
        [
            record
            for seq, wait in state.turns[name].waits.items()
            for record in end_wait(name, seq, wait, CANCELLED if wait.waiter in spare else Stop("gone"), reason, cause)
        ]
        if name in state.turns
        else []
    )


@decides(Await)
def begin_wait(command: Await, state: State, context: Context) -> list[Record]:
    agent, waiter = agent_under(context.caller, command.name, state, "await"), context.caller.name
    if agent.state == "pulling":
        raise Refused("no_pane", f"{agent.name} has no pane, so its stops cannot be seen. Use `sisobus send --wait`.")
    turns = state.turns[agent.name]
    if len(turns.waits) >= MOST_WAITS:
        raise Denied("too_many_waits", f"{agent.name} is at its limit of {MOST_WAITS} waits. Let it stop first.")
    records = [] if command.text is None else send(Send(agent.name, command.text), state, context)
    seq, wait = state.seq + len(records) + 1, Wait(waiter, command.detach)
    # The newer of two detached waits stands for both, or one stop would send two messages.
    earlier = [old for old, other in turns.waits.items() if other.waiter == waiter and other.detached and wait.detached]
    records.append((AwaitBegan(agent.name, command.detach), b""))
    records += [(AwaitEnded(agent.name, old, CANCELLED, cause=seq), b"") for old in earlier]
    stop = turns.last_stop
    asleep = agent.state in ("parking", "parked") and command.text is None and not wakes(state, agent.name)
    if agent.state == "gone":
        records += end_wait(agent.name, seq, wait, Stop("gone"), "its program is not running", seq)
    elif asleep and stop and turns.told.get(waiter) != stop.marker:
        records += end_wait(agent.name, seq, wait, stop, "it has been parked since", seq)
    return records


@decides(CancelWait)
def cancel_wait(command: CancelWait, state: State, context: Context) -> list[Record]:
    if command.name not in state.turns or command.began not in state.turns[command.name].waits:
        return []
    return [(AwaitEnded(command.name, command.began, CANCELLED, cause=command.began), b"")]


@decides(HearStop)
def hear_stop(command: HearStop, state: State, context: Context) -> list[Record]:
    if command.name not in state.turns or state.turns[command.name].told.get(context.caller.name) == command.marker:
        return []
    return [(StopHeard(command.name, context.caller.name, command.marker), b"")]
