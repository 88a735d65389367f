from sisobus.domain.publishing import events
from sisobus.domain.publishing.state import Order, Publishing
from sisobus.domain.registry import evolves
from sisobus.domain.state import State


@evolves(events.PublishRequested)
def request(state: State, event: events.PublishRequested) -> None:
    state.publishing = Publishing(event.seq, Order(event.seq, event.at, event.copy, event.front_page, event.path))


@evolves(events.PublishAttempted, events.PublishDeployed, events.PublishSucceeded, events.PublishFailed)
def step(state: State, event: events.PublishStep) -> None:
    if not (order := state.publishing.owed) or order.seq != event.publication:
        return
    match event:
        case events.PublishAttempted():
            order.attempts += 1
        case events.PublishDeployed():
            order.deployment = event.deployment
        case _:
            state.publishing.owed = None
