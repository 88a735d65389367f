from sisobus.domain.draft import Draft
from sisobus.domain.event import Record
from sisobus.domain.hosts.commands import NoteHosts
from sisobus.domain.hosts.events import HostJoined, HostLost
from sisobus.domain.hosts.placement import seated_on
from sisobus.domain.names import OPERATOR
from sisobus.domain.registry import Context, decides, evolves
from sisobus.domain.state import State


@decides(NoteHosts)
def note_hosts(command: NoteHosts, state: State, context: Context) -> list[Record]:
    draft, hosts = Draft(state, context), state.hosts
    for name, machine in command.present.items():
        if name in hosts.lost or hosts.known.get(name) != machine:
            draft.add(HostJoined(name, machine))
    for name in command.lost:
        if name not in hosts.lost:
            lost = draft.add(HostLost(name))
            if agents := seated_on(name, state):
                text = f"Host {name} has stopped answering. Mail for {', '.join(agents)} is kept until it is back."
                draft.tell(OPERATOR, f"{text} Run `sisobus up` there.", lost)
    return draft.records


@evolves(HostJoined)
def join(state: State, event: HostJoined) -> None:
    state.hosts.known[event.host] = event.machine
    state.hosts.lost = [name for name in state.hosts.lost if name != event.host]


@evolves(HostLost)
def lose(state: State, event: HostLost) -> None:
    state.hosts.lost.append(event.host)
