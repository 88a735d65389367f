from msgspec import structs

from sisobus.domain.effects.state import DeadLetter
from sisobus.domain.ids import seq_of
from sisobus.domain.names import some
from sisobus.domain.registry import evolves
from sisobus.domain.state import State
from sisobus.domain.subscriptions import events
from sisobus.domain.subscriptions.state import Claim, Subscription, letter_id


@evolves(events.SubscriptionCreated)
def create(state: State, event: events.SubscriptionCreated) -> None:
    state.subscriptions.named[event.subscription] = Subscription(
        event.subscription, event.seq, event.of_type, event.of_agent, event.consumer, event.max_deliveries, event.since
    )


@evolves(events.EventsTaken)
def take(state: State, event: events.EventsTaken) -> None:
    one = state.subscriptions.named[event.subscription]
    for id in event.events:
        if claim := one.taken.get(id):
            claim.taken, claim.until, claim.deliveries = event.at, event.until, claim.deliveries + 1
        else:
            one.taken[id] = Claim(event.at, event.until, 1)
            one.cursor, one.handed = seq_of(id), one.handed + 1


def _bury(one: Subscription, ids: list[str]) -> None:
    one.dead = sorted(ids, key=seq_of)
    reason = f"No consumer acked {some(one.dead, 3)}."
    one.letter = structs.replace(one.letter, reason=reason) if one.letter and ids else None


@evolves(events.EventsAcked)
def ack(state: State, event: events.EventsAcked) -> None:
    one = state.subscriptions.named[event.subscription]
    if were_dead := {id for id in event.events if one.taken.pop(id, None) is None}:
        _bury(one, [id for id in one.dead if id not in were_dead])


@evolves(events.EventsAbandoned)
def abandon(state: State, event: events.EventsAbandoned) -> None:
    one = state.subscriptions.named[event.subscription]
    for id in event.events:
        del one.taken[id]
    one.letter = one.letter or DeadLetter(
        letter_id(one.name), event.seq, event.at, "subscription", one.caller, one.max_deliveries, ""
    )
    _bury(one, [*one.dead, *event.events])


@evolves(events.EventsRetried)
def revive(state: State, event: events.EventsRetried) -> None:
    one = state.subscriptions.named[event.subscription]
    one.taken |= {id: Claim(event.at, event.at) for id in one.dead}
    _bury(one, [])


@evolves(events.SubscriptionRemoved)
def remove(state: State, event: events.SubscriptionRemoved) -> None:
    del state.subscriptions.named[event.subscription]
