from sisobus.domain.links.events import DigestPulled, LinkAdded, LinkRemoved
from sisobus.domain.links.state import Link
from sisobus.domain.registry import evolves
from sisobus.domain.state import State


@evolves(LinkAdded)
def add(state: State, event: LinkAdded) -> None:
    old = state.links.named.get(event.name)
    pulled = old.digests if old and old.peer == event.peer else {}
    state.links.named[event.name] = Link(event.name, event.address, event.only, event.peer, pulled)


@evolves(LinkRemoved)
def remove(state: State, event: LinkRemoved) -> None:
    del state.links.named[event.name]


@evolves(DigestPulled)
def advance(state: State, event: DigestPulled) -> None:
    state.links.named[event.name].digests[event.team] = event.upto
