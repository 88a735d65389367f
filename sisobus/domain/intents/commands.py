from sisobus.domain.command import OPERATORS, Write
from sisobus.domain.messages.commands import Stored


class AddIntent(Write[Stored]):
    """Record words of the operator, so that briefs can cite them."""

    route = "intent/add"
    allowed = OPERATORS | {"zero"}

    text: str
