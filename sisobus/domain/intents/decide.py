from sisobus.domain.event import Record
from sisobus.domain.intents.commands import AddIntent
from sisobus.domain.intents.events import IntentRecorded
from sisobus.domain.limits import body_of
from sisobus.domain.messages.decide import stored
from sisobus.domain.registry import Context, decides
from sisobus.domain.state import State


@decides(AddIntent, stored)
def add_intent(command: AddIntent, state: State, context: Context) -> list[Record]:
    body = body_of(command.text)
    return [(IntentRecorded(len(body), "operator" if context.caller.role == "operator" else "relayed"), body)]
