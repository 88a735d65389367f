from collections.abc import Iterator

from msgspec import structs

from sisobus.domain.effects.owed import owed
from sisobus.domain.links.letters import waiting
from sisobus.domain.messages.queries import unread, wakes
from sisobus.domain.mirrors import MIRRORS
from sisobus.domain.registry import Context, answers
from sisobus.domain.restores.commands import Backups, Held, ShowBackups, ShowHold
from sisobus.domain.restores.holds import HELD_MIRRORS
from sisobus.domain.restores.state import Restores
from sisobus.domain.state import State
from sisobus.domain.workspaces.state import PREFIX


def suspended_names(state: State) -> list[str]:
    return sorted({held.name for held in state.restores.suspended.values()})


@answers(ShowBackups)
def show_backups(query: ShowBackups, state: State, context: Context) -> Backups:
    return Backups(state.restores.last_backup, suspended_names(state))


def _messages(count: int) -> str:
    return f"{count:,} message{'s' * (count != 1)}"


def _waiting(state: State, context: Context) -> Iterator[str]:
    free = structs.replace(state, restores=Restores())
    for name in dict.fromkeys([*state.agents, *state.inboxes, *[PREFIX + task for task in state.workspaces]]):
        kind, mail = (effect := owed(free, name)) and effect.ref.kind, _messages(len(unread(state, name)))
        if kind in ("park", "close"):
            yield f"end what still runs of {name}, and {kind} it"
        if kind == "resume" or (kind == "park" and wakes(state, name)):
            yield f"resume {name}, with {mail}"
        elif kind == "forward":
            yield f"forward {mail} to {name}"
        elif kind == "workspace":
            yield f"{state.workspaces[name.removeprefix(PREFIX)].step} the workspace of {name.removeprefix(PREFIX)}"
        elif kind == "spawn":
            yield f"start {name}"
    for _, address, letters in waiting(state):
        yield f"send {_messages(len(letters))} to {address}"
    for schedule in state.schedules.values():
        if schedule.due <= context.at:
            yield f"send the brief of schedule {schedule.id} to {schedule.to}"
    for mirror, words in HELD_MIRRORS.items():
        if (wanted := MIRRORS[mirror](state)) and wanted.eager:
            yield words


@answers(ShowHold)
def show_hold(query: ShowHold, state: State, context: Context) -> Held:
    hold = state.restores.hold
    return Held(state.team, hold.reason, list(_waiting(state, context))) if hold else Held(state.team, None, [])
