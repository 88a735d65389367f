from datetime import timedelta

from sisobus.domain.errors import Denied, Refused
from sisobus.domain.event import Record
from sisobus.domain.history.queries import beyond
from sisobus.domain.ids import seq_of
from sisobus.domain.messages.decide import notice
from sisobus.domain.names import OPERATOR, check_name, quoted, some
from sisobus.domain.registry import Context, Outcome, decides
from sisobus.domain.state import State
from sisobus.domain.subscriptions import commands, events
from sisobus.domain.subscriptions.queries import due_again, exhausted, room, subscription_for
from sisobus.domain.subscriptions.state import Subscription, letter_id


def _subscribed(outcome: Outcome) -> commands.Subscribed:
    [created] = outcome.events
    return commands.Subscribed(created.subscription, created.since, created.consumer)


@decides(commands.CreateSubscription, _subscribed)
def create(command: commands.CreateSubscription, state: State, context: Context) -> list[Record]:
    name, named = command.name, state.subscriptions.named
    consumer = name if command.consumer is None else command.consumer
    check_name(name, "subscription")
    check_name(consumer, "token")
    if name in named:
        raise Refused("subscription_exists", f"Subscription {name} exists. Remove it first, or choose another name.")
    if len(named) >= commands.MOST_SUBSCRIPTIONS:
        raise Denied("too_many_subscriptions", f"A team has at most {len(named)} subscriptions. Remove one first.")
    if "subscription" in [asked.strip().partition(".")[0] for asked in (command.type or "").split(",")]:
        raise Refused(
            "invalid_request",
            "A subscription is never given `subscription` events, since taking one would write another. "
            "Read them with `sisobus log --type subscription --follow`.",
        )
    since = command.since if isinstance(command.since, int) else {"beginning": 0, "now": state.seq}[command.since]
    if since > state.seq:
        raise beyond(since, state)
    return [
        (events.SubscriptionCreated(name, since, consumer, command.max_deliveries, command.type, command.agent), b"")
    ]


@decides(commands.HandOut)
def hand_out(command: commands.HandOut, state: State, context: Context) -> list[Record]:
    one, found = subscription_for(context.caller, command.name, state), command.found
    # A search for a namesake's filter, or in a history since lost, could make the cursor skip.
    if not found or (found.loads, found.created) != (context.loads, one.created):
        return []
    due = set(due_again(one, context.at))
    again, new = [id for id in found.ids if id in due], [id for id in found.ids if seq_of(id) > one.cursor]
    if not (ids := tuple(again or new[: room(one)])):
        return []
    until = context.at + timedelta(seconds=command.hide_for)
    deliveries = tuple(one.taken[id].deliveries + 1 for id in again)
    return [(events.EventsTaken(one.name, ids, until, deliveries, cause=seq_of(ids[0])), b"")]


@decides(commands.GiveUp)
def give_up(command: commands.GiveUp, state: State, context: Context) -> list[Record]:
    one = subscription_for(context.caller, command.name, state)
    if not (ids := exhausted(one, context.at)):
        return []
    records: list[Record] = [(events.EventsAbandoned(one.name, tuple(ids), cause=seq_of(ids[0])), b"")]
    if one.letter is None:  # Only once, since the notice is an event too, and may be given up in its turn.
        records.append(notice(OPERATOR, _bad_news(one, ids, state.team), state.seq + 1))
    return records


def _bad_news(one: Subscription, ids: list[str], team: str) -> str:
    return (
        f"Subscription {one.name} gave up on {some(ids, 5)}, not acked after delivery {one.max_deliveries}. "
        "It goes on with other events, and any more that it gives up join this dead letter.\n"
        f"When the consumer is fixed, run `sisobus dead-letters retry {letter_id(one.name)} --team {team}`. "
        f"To drop an event, run `sisobus subscription ack {one.name} ID --team {team}`."
    )


@decides(commands.AckEvents, lambda done: commands.EventsSettled(sum(len(event.events) for event in done.events)))
def ack(command: commands.AckEvents, state: State, context: Context) -> list[Record]:
    one = subscription_for(context.caller, command.name, state)
    unacked = {*one.taken, *one.dead}
    unacked_seqs = set(map(seq_of, unacked))
    for id in command.ids:
        # Any other id was acked before, by a caller who missed our reply or by a competitor.
        if id not in unacked and not _may_be_acked(id, one, unacked_seqs):
            raise Refused(
                "not_taken",
                f"Subscription {one.name} has not handed out {quoted(id)}, so nothing was acked. "
                "Give the whole `id` of each event, as `sisobus subscription take` printed it.",
            )
    ids = tuple(id for id in dict.fromkeys(command.ids) if id in unacked)
    return [(events.EventsAcked(one.name, ids, cause=seq_of(ids[0])), b"")] if ids else []


def _may_be_acked(id: str, one: Subscription, unacked: set[int]) -> bool:
    try:
        return seq_of(id) <= one.cursor and seq_of(id) not in unacked
    except Refused:
        return False


@decides(commands.RemoveSubscription, lambda outcome: commands.Unsubscribed(outcome.events[0].subscription))
def remove(command: commands.RemoveSubscription, state: State, context: Context) -> list[Record]:
    one = subscription_for(context.caller, command.name, state)
    return [(events.SubscriptionRemoved(one.name, cause=one.created), b"")]
