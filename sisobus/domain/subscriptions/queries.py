from datetime import datetime

from sisobus.domain.clock import is_hidden
from sisobus.domain.command import OPERATORS, Caller
from sisobus.domain.errors import Denied, Refused
from sisobus.domain.ids import seq_of
from sisobus.domain.names import quoted, suggest
from sisobus.domain.state import State
from sisobus.domain.subscriptions.commands import MOST_UNACKED, SubscriptionView
from sisobus.domain.subscriptions.state import Subscription


def subscription_for(caller: Caller, name: str, state: State) -> Subscription:
    named = state.subscriptions.named
    if (one := named.get(name)) is None:
        raise Refused(
            "unknown_subscription",
            f"Team {state.team} has no subscription {quoted(name)}.{suggest(name, named)} "
            "`sisobus subscription list` shows them.",
        )
    if caller.role not in OPERATORS and caller.name != one.caller:
        raise Denied(
            "not_allowed",
            f"Subscription {name} is for the token called {one.consumer}. Use that, or ask the operator for another.",
        )
    return one


def room(one: Subscription) -> int:
    return MOST_UNACKED - len(one.taken) - len(one.dead)


def _lapsed(one: Subscription, now: datetime) -> list[str]:
    return sorted((id for id, claim in one.taken.items() if not is_hidden(claim.taken, claim.until, now)), key=seq_of)


def exhausted(one: Subscription, now: datetime) -> list[str]:
    return [id for id in _lapsed(one, now) if one.taken[id].deliveries >= one.max_deliveries]


def due_again(one: Subscription, now: datetime) -> list[str]:
    """An event's last delivery goes alone, so that one which kills its consumer takes no others with it."""
    due = [id for id in _lapsed(one, now) if one.taken[id].deliveries < one.max_deliveries]
    last = {id for id in due if 0 < one.taken[id].deliveries == one.max_deliveries - 1}
    return due[:1] if due and due[0] in last else [id for id in due if id not in last]


def next_lapse(one: Subscription) -> datetime | None:
    return min((claim.until for claim in one.taken.values()), default=None)


def view_of(one: Subscription, wanted: int) -> SubscriptionView:
    """`wanted` counts the events that it wants, from its start to the head."""
    checkpoint = min((seq_of(id) - 1 for id in (*one.taken, *one.dead)), default=one.cursor)
    lag, taken = wanted - one.handed + len(one.taken), len(one.taken)
    return SubscriptionView(
        one.name, one.type, one.agent, one.consumer, one.max_deliveries, checkpoint, lag, taken, list(one.dead)
    )
