"""The way into the domain: handle a command, fold events, digest a state."""

import hashlib
from collections.abc import Iterable
from typing import Any

import msgspec

from sisobus.domain import limits
from sisobus.domain.catalogue import EVENT_TYPES
from sisobus.domain.command import WORKERS, Caller, Command, Write
from sisobus.domain.errors import Denied, Refused
from sisobus.domain.event import Event, Record, type_of
from sisobus.domain.gates.holds import hold
from sisobus.domain.gates.standing import check_standing
from sisobus.domain.names import BUS
from sisobus.domain.registry import DECIDERS, EVOLVERS, REACTIONS, Context
from sisobus.domain.state import State

_STEPS = {kind: (type_of(kind), tuple(EVOLVERS[kind])) for kind in EVENT_TYPES.values()}


def authorise(caller: Caller, command: Command[Any]) -> None:
    if caller.role not in command.allowed:
        raise Denied(
            "not_allowed",
            f"{caller.name} ({caller.role}) may not use `{command.route}`. "
            f"It is for: {', '.join(sorted(command.allowed - WORKERS or WORKERS))}.",
        )


def check_key(key: str) -> None:
    if not (0 < len(key) <= limits.KEY_CHARACTERS and key.isprintable()):
        raise Refused("invalid_key", f"A key is 1 to {limits.KEY_CHARACTERS} printable characters. Choose another.")


def fingerprint(command: Write[Any]) -> str:
    """Of what the command asks for, leaving out how it was addressed and how long the caller will wait."""
    command = command.content()
    blank = {name: None for name in ("key", "team", "wait") if name in command.__struct_fields__}
    content = msgspec.json.encode(msgspec.structs.replace(command, **blank))
    return hashlib.sha256(getattr(command, "route", "").encode() + content).hexdigest()[:16]


def handle(command: Write[Any], state: State, context: Context) -> list[Record]:
    """Decide a command, and return its events ready to be stored. The state is not changed."""
    authorise(context.caller, command)
    check_standing(command, context.caller, state)
    records = DECIDERS[type(command)](command, state, context)
    if command.work:  # Only after deciding, so that nobody is asked to approve what would be refused.
        records = hold(command, records, state, context) or records
    stamp(records, state, context)
    if records and command.key is not None:
        first = records[0][0]
        first.key, first.fingerprint, first.count = command.key, fingerprint(command), len(records)
    return records


def apply(events: list[Event], state: State, context: Context) -> list[Record]:
    """Fold a command's events, then whatever follows from them. Returns the latter, which must be stored too."""
    fold(state, events)
    followed: list[Record] = []
    causes = list(events)
    for cause in causes:
        for react in REACTIONS.get(cause.__class__, ()):
            if records := react(cause, state, context):
                followed += stamp(records, state, context, BUS)
                fold(state, made := [event for event, _ in records])
                causes += made
    return followed


def stamp(records: list[Record], state: State, context: Context, actor: str = "") -> list[Record]:
    at, actor, commit = context.at, actor or context.caller.name, context.commit
    for seq, (event, _) in enumerate(records, state.seq + 1):
        event.seq = seq
        event.v = event.version
        event.at = at
        event.actor = actor
        event.commit = commit
    return records


def fold(state: State, events: Iterable[Event]) -> State:
    """Evolve the state in place: copying it for each event would make replay as slow as the state is large."""
    counts = state.counts
    event = None
    for event in events:
        name, steps = _STEPS[event.__class__]
        counts[name] = counts.get(name, 0) + 1
        for evolve in steps:
            evolve(state, event)
    if event is not None:
        state.seq, state.commit = event.seq, event.commit
    return state


def digest(state: State) -> str:
    # No sorting is needed: the order of every dict follows from the order of the events.
    return hashlib.sha256(msgspec.json.encode(state)).hexdigest()
