from collections.abc import Sequence

from sisobus.domain.agents.state import Conversation, Launch, Pane
from sisobus.domain.command import Role
from sisobus.domain.event import AgentEvent


class AgentAdded(AgentEvent, tag="agent.added"):
    """A name joined the team. Until it is spawned it pulls its inbox."""

    role: Role
    parent: str | None
    domain: str | None = None
    persona: str | None = None


class TokenIssued(AgentEvent, tag="agent.token_issued"):
    """The agent's current life got a token."""

    token_hash: str
    retires_others: bool = False


class SpawnRequested(AgentEvent, tag="spawn.requested"):
    """A new life began, and is owed a pane. The body is its operating model, if it was given its own."""

    launch: Launch
    resumes: Conversation | None = None
    by_mail: bool = False
    dispatched: bool = False
    """For a task, by a command that did not wait for it."""


class PaneOpened(AgentEvent, tag="spawn.pane_opened"):
    """The life has its pane, in which the harness is now started."""

    pane: Pane


class SpawnSucceeded(AgentEvent, tag="spawn.succeeded"):
    """The harness is ready for mail."""

    role: Role
    pane: Pane
    conversation: Conversation | None = None


class SpawnFailed(AgentEvent, tag="spawn.failed"):
    """The harness never became ready. The body says why, with its last screen."""


class ConversationSeen(AgentEvent, tag="agent.conversation_seen"):
    """The harness's session id and transcript: it wrote its first, or moved to another conversation."""

    conversation: Conversation


class ParkRequested(AgentEvent, tag="park.requested"):
    """Someone asked for the agent to be parked."""


class ParkAnswer(AgentEvent):
    request: int | None

    def refers_to(self) -> Sequence[int]:
        return (self.request,) if self.request else ()


class ParkDeclined(ParkAnswer, tag="park.declined"):
    """Parking it now would lose something."""

    reason: str


class ParkBegan(ParkAnswer, tag="park.began"):
    """The life is over, and its processes are to be ended. With no request, it had been idle for long enough."""

    marker: str = ""
    """Of the stop at which it was parked."""
    budget: str | None = None
    """The one for which it was parked by force."""


class AgentParked(AgentEvent, tag="park.finished"):
    """Only the conversation is left. Mail resumes it."""


class AgentGone(AgentEvent, tag="agent.gone"):
    """The life's process ended. Its mail is kept for the next life."""

    reason: str


class AgentClosed(AgentEvent, tag="agent.closed"):
    """The agent takes no more mail, and its pane is to be closed."""


class AgentRemoved(AgentEvent, tag="agent.removed"):
    """Nothing of a closed agent is left running, and its name is free."""
