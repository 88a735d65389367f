from datetime import timedelta

import msgspec

from sisobus.domain.agents.commands import Document
from sisobus.domain.agents.events import AgentAdded
from sisobus.domain.agents.launch import LAUNCH_BYTES, operating_text
from sisobus.domain.draft import Draft
from sisobus.domain.errors import Denied, Refused
from sisobus.domain.event import Record
from sisobus.domain.messages.decide import notice
from sisobus.domain.names import OPERATOR, SYSTEM, ZERO
from sisobus.domain.registry import Context, answers, decides
from sisobus.domain.state import State
from sisobus.domain.teams.commands import AddTemplate, ApplyManifest, FoundTeam, NoteRollback, PinKit, Setup, ShowSetup
from sisobus.domain.teams.consistency import problems
from sisobus.domain.teams.events import (
    CommandRefused,
    KitPinned,
    TeamChartered,
    TeamConfigured,
    TeamFounded,
    TemplateAdded,
)
from sisobus.domain.teams.personas import personas, template_named, templates
from sisobus.domain.teams.state import Manifest

REFUSAL_PAUSE = timedelta(minutes=1)
"""An agent that loops on a refused command must not fill the log."""


def refusal_key(actor: str, command: str, code: str) -> str:
    return f"{actor} {command} {code}"


def _configure(draft: Draft, command: ApplyManifest) -> Manifest:
    state, model, charter = draft.state, command.operating_model, command.charter
    manifest = msgspec.structs.replace(command.manifest, place=command.manifest.place or state.manifest.place)
    if len(msgspec.json.encode(manifest)) > LAUNCH_BYTES:
        raise Refused("invalid_manifest", "The manifest is over the limit of 64 KiB. Shorten its lists.")
    for path, problem in problems(manifest):
        raise Refused("invalid_manifest", f"The manifest's {'.'.join(path)}: {problem}")
    if lost := [name for name in state.members if name not in personas(manifest)]:
        raise Refused("invalid_manifest", f"The team has the member {lost[0]}, so its persona must stay. Put it back.")
    changed = [name for name in manifest.__struct_fields__ if getattr(manifest, name) != getattr(state.manifest, name)]
    draft.context.recall(state, [state.charter or 0, state.operating_model.seq if state.operating_model else 0])
    text, words = operating_text(model), charter.text if charter else ""
    if text.decode() != (draft.text(state.operating_model.seq) if state.operating_model else ""):
        changed.append("operating_model")
    if len(words.encode()) > LAUNCH_BYTES:
        raise Refused("invalid_manifest", "The charter is over the limit of 64 KiB. Shorten it.")
    if rechartered := words != (draft.text(state.charter) if state.charter else ""):
        changed.append("charter")
    if changed:
        draft.add(TeamConfigured(manifest, model.name if model else None, tuple(changed)), text)
    if rechartered:
        draft.add(TeamChartered(len(words.encode())), words)
    return manifest


def _add_template(draft: Draft, name: str, manifest: Manifest) -> None:
    state = draft.state
    members = tuple(member for member in dict.fromkeys(template_named(name, manifest)) if member not in state.members)
    for member in members:
        if member in state.agents:
            raise Refused("agent_exists", f"The team has an agent {member} that is not that persona. Close it first.")
    if members:
        draft.add(TemplateAdded(name, members))


@decides(FoundTeam)
def found(command: FoundTeam, state: State, context: Context) -> list[Record]:
    draft, manifest = Draft(state, context), state.manifest
    if not state.seq:  # Otherwise an earlier `team new` got this far before the hub died.
        draft.add(TeamFounded(state.team, command.surroundings))
        draft.add(AgentAdded(ZERO, "zero", None, cause=1))
    if command.manifest is not None:
        manifest = _configure(draft, ApplyManifest(command.manifest, command.operating_model, command.charter))
    if command.template is not None:
        _add_template(draft, command.template, manifest)
    if command.kit is not None:
        draft.add(KitPinned(command.kit))
    return draft.records


@decides(ApplyManifest, lambda outcome: list(outcome.events[0].changed) if outcome.events else [])
def configure(command: ApplyManifest, state: State, context: Context) -> list[Record]:
    _configure(draft := Draft(state, context), command)
    return draft.records


@decides(AddTemplate, lambda outcome: [member for event in outcome.events for member in event.members])
def add_template(command: AddTemplate, state: State, context: Context) -> list[Record]:
    _add_template(draft := Draft(state, context), command.name, state.manifest)
    return draft.records


@decides(PinKit)
def pin_kit(command: PinKit, state: State, context: Context) -> list[Record]:
    draft, model = Draft(state, context), state.operating_model
    if command.personas is not None:
        manifest = msgspec.structs.replace(state.manifest, personas=command.personas)
        documents = [(model.name, model.seq) if model else None, ("charter", state.charter) if state.charter else None]
        _configure(draft, ApplyManifest(manifest, *[one and Document(one[0], draft.text(one[1])) for one in documents]))
    if command.pin != state.kit:
        draft.add(KitPinned(command.pin))
    return draft.records


@answers(ShowSetup)
def show_setup(query: ShowSetup, state: State, context: Context) -> Setup:
    return Setup(state.team, state.manifest, state.kit, list(state.members), templates(state.manifest))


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
    return [notice(OPERATOR, text, state.seq, urgent=True)]  # An urgent one is paged.
