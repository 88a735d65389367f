from sisobus.domain.agents.state import OperatingModel
from sisobus.domain.registry import evolves
from sisobus.domain.state import State
from sisobus.domain.teams.decide import REFUSAL_PAUSE, refusal_key
from sisobus.domain.teams.events import (
    CommandRefused,
    KitPinned,
    TeamChartered,
    TeamConfigured,
    TeamDissolved,
    TeamEvent,
    TeamFounded,
    TeamPaused,
    TeamResumed,
    TemplateAdded,
)
from sisobus.domain.teams.state import Standing


@evolves(TeamFounded)
def found(state: State, event: TeamFounded) -> None:
    state.surroundings = event.surroundings


@evolves(TeamConfigured)
def configure(state: State, event: TeamConfigured) -> None:
    state.manifest = event.manifest
    state.operating_model = OperatingModel(event.operating_model, event.seq) if event.operating_model else None


@evolves(CommandRefused)
def remember_refusal(state: State, event: CommandRefused) -> None:
    state.refusals = {key: at for key, at in state.refusals.items() if event.at - at < REFUSAL_PAUSE}
    state.refusals[refusal_key(event.actor, event.command, event.code)] = event.at


@evolves(TeamChartered)
def charter(state: State, event: TeamChartered) -> None:
    state.charter = event.seq if event.size else None


@evolves(TemplateAdded)
def add_members(state: State, event: TemplateAdded) -> None:
    state.members += event.members


@evolves(KitPinned)
def pin(state: State, event: KitPinned) -> None:
    state.kit = event.pin


@evolves(TeamPaused, TeamResumed, TeamDissolved)
def change_standing(state: State, event: TeamEvent) -> None:
    standings: dict[type[TeamEvent], Standing] = {TeamPaused: "paused", TeamDissolved: "dissolved"}
    state.standing, state.standing_since = standings.get(type(event), "active"), event.seq
