"""Finding the intent that a command names."""

from collections.abc import Sequence
from contextlib import suppress

from sisobus.domain.errors import Refused
from sisobus.domain.intents.events import IntentRecorded, Words
from sisobus.domain.messages.decide import cited
from sisobus.domain.names import quoted
from sisobus.domain.registry import Context
from sisobus.domain.state import State


def recall_all(ids: Sequence[str], state: State, context: Context) -> None:
    """In one read, where finding each would make its own."""
    context.recall(state, [int(digits) for id in ids if (digits := id[1:16].partition("-")[0]).isdecimal()])


def intent_named(id: str, state: State, context: Context) -> Words:
    """The event that gave it its id."""
    with suppress(Refused):
        event = cited(id, state, context)
        if isinstance(event, IntentRecorded) and event.heard:
            event = cited(event.heard, state, context)
        if isinstance(event, Words):
            return event
    raise Refused("unknown_intent", f"{quoted(id)} is not an intent of this team. See `sisobus intent list`.")


def cited_intent(id: str, state: State, context: Context) -> Words:
    if (intent := intent_named(id, state, context)).seq in state.intents.aside:
        raise Refused(
            "set_aside", f"{id} is a huge paste that was set aside. `sisobus intent restore {id}` brings it in."
        )
    return intent


def cited_intents(ids: Sequence[str], state: State, context: Context) -> dict[str, Words]:
    recall_all(ids, state, context)
    return {id: cited_intent(id, state, context) for id in ids}


def provenance(intent: Words) -> str:
    if not isinstance(intent, IntentRecorded):
        return f"as heard at the pane of {intent.actor}"
    said = {"operator": "recorded by the operator", "bus": "sent in person", "relayed": f"as relayed by {intent.actor}"}
    return said.get(intent.source, "from a transcript")
