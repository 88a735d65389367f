from sisobus.domain.errors import Denied, Refused
from sisobus.domain.event import Record
from sisobus.domain.ids import id_at, id_of
from sisobus.domain.intents.commands import AddIntent, Intent, ReceiveIntent, RelayIntent
from sisobus.domain.intents.events import IntentRecorded, IntentRelayed
from sisobus.domain.limits import body_of
from sisobus.domain.messages.addressing import check_recipient, check_room
from sisobus.domain.messages.commands import Stored
from sisobus.domain.messages.decide import cited, stored
from sisobus.domain.messages.events import IntentPassed
from sisobus.domain.names import TOP, ZERO, quoted, suggest
from sisobus.domain.registry import Context, decides
from sisobus.domain.state import State


def cited_intent(id: str, state: State, context: Context) -> IntentRecorded:
    try:
        if isinstance(intent := cited(id, state, context), IntentRecorded):
            return intent
    except Refused:
        pass
    raise Refused("unknown_intent", f"{quoted(id)} is not an intent of this team. See `sisobus intent list`.")


def intent_from(event: IntentRecorded, body: bytes, state: State) -> Intent:
    missed = event.seq in state.intents.missed
    return Intent(id_of(event), event.at, body.decode(), event.source, event.actor, state.team, missed)


def provenance(intent: IntentRecorded) -> str:
    return "recorded by the operator" if intent.source == "operator" else f"as relayed by {intent.actor}"


@decides(AddIntent, stored)
def add_intent(command: AddIntent, state: State, context: Context) -> list[Record]:
    body = body_of(command.text)
    return [(IntentRecorded(len(body), "operator" if context.caller.role == "operator" else "relayed"), body)]


@decides(RelayIntent)
def relay_intent(command: RelayIntent, state: State, context: Context) -> list[Record]:
    if state.team != TOP:
        raise Denied("not_allowed", f"Only the team {TOP} relays intents. Write to {command.to}/zero instead.")
    if command.to == TOP or command.to not in context.teams:
        raise Refused(
            "unknown_team", f"No team under {TOP} is called {quoted(command.to)}.{suggest(command.to, context.teams)}"
        )
    return [(IntentRelayed(command.to, cause=cited_intent(command.id, state, context).seq), b"")]


@decides(ReceiveIntent, lambda outcome: Stored(id_of(outcome.events[0]), outcome.events[0].seq))
def receive_intent(command: ReceiveIntent, state: State, context: Context) -> list[Record]:
    check_recipient(state, ZERO)
    check_room(state, ZERO)
    body, seq = body_of(command.text), state.seq + 1
    passed = IntentPassed(context.caller.name, ZERO, len(body), thread=id_at(seq, context.commit), cause=seq)
    return [(IntentRecorded(len(body), "relayed", command.origin), body), (passed, body)]
