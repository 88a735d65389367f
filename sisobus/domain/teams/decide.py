from datetime import timedelta

import msgspec

from sisobus.domain.agents.events import AgentAdded
from sisobus.domain.agents.launch import LAUNCH_BYTES, operating_text
from sisobus.domain.errors import Denied, Refused
from sisobus.domain.event import Record
from sisobus.domain.messages.decide import notice
from sisobus.domain.names import OPERATOR, SYSTEM, ZERO
from sisobus.domain.registry import Context, decides
from sisobus.domain.state import State
from sisobus.domain.teams.commands import ApplyManifest, FoundTeam, NoteRollback
from sisobus.domain.teams.events import CommandRefused, TeamConfigured, TeamFounded

REFUSAL_PAUSE = timedelta(minutes=1)
"""An agent that loops on a refused command must not fill the log."""


def refusal_key(actor: str, command: str, code: str) -> str:
    return f"{actor} {command} {code}"


@decides(FoundTeam)
def found(command: FoundTeam, state: State, context: Context) -> list[Record]:
    records: list[Record] = []
    if not state.seq:  # Otherwise an earlier `team new` got this far before the hub died.
        records += [
            (TeamFounded(state.team, command.surroundings), b""),
            (AgentAdded(ZERO, "zero", None, cause=1), b""),
        ]
    if command.manifest is not None:
        records += configure(ApplyManifest(command.manifest, command.operating_model), state, context)
    return records


@decides(ApplyManifest)
def configure(command: ApplyManifest, state: State, context: Context) -> list[Record]:
    manifest, document = command.manifest, command.operating_model
    if len(msgspec.json.encode(manifest)) > LAUNCH_BYTES:
        raise Refused("invalid_manifest", "The manifest is over the limit of 64 KiB. Shorten its lists.")
    if not all(folder.startswith("/") for folder in manifest.folders):
        raise Refused("invalid_manifest", "The manifest's folders must be absolute paths.")
    manifest = msgspec.structs.replace(manifest, place=manifest.place or state.manifest.place)
    return [(TeamConfigured(manifest, document.name if document else None), operating_text(document))]


def record_refusal(route: str, denied: Denied, state: State, context: Context) -> list[Record]:
    last = state.refusals.get(refusal_key(context.caller.name, route, denied.code))
    if last is not None and context.at - last < REFUSAL_PAUSE:
        return []
    return [(CommandRefused(route, denied.code), b"")]


@decides(NoteRollback)
def note_rollback(command: NoteRollback, state: State, context: Context) -> list[Record]:
    if state.team == SYSTEM:
        return []  # It has no inbox. Its teams' logs go back with it, and tell.
    text = (
        f"The log of team {state.team} had reached event {command.reached}, and now ends at {state.seq} with another "
        "history: it was restored, or Redis lost writes. What was sent in between is gone, and agents that were "
        "spawned in between run on unknown to sisobus. `sisobus info` shows how to look at the panes."
    )
    return [notice(OPERATOR, text, state.seq)]
