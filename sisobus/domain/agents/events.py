from sisobus.domain.agents.state import Launch, Pane
from sisobus.domain.command import Role
from sisobus.domain.event import AgentEvent


class AgentAdded(AgentEvent, tag="agent.added"):
    """A name joined the team. Until it is spawned it pulls its inbox."""

    role: Role
    parent: str | None


class TokenIssued(AgentEvent, tag="agent.token_issued"):
    """The agent's current life got a token."""

    token_hash: str
    retires_others: bool = False


class SpawnRequested(AgentEvent, tag="spawn.requested"):
    """A new life began, and is owed a pane."""

    launch: Launch


class PaneOpened(AgentEvent, tag="spawn.pane_opened"):
    """The life has its pane, in which the harness is now started."""

    pane: Pane


class SpawnSucceeded(AgentEvent, tag="spawn.succeeded"):
    """The harness is ready for mail."""

    pane: Pane
    session: str | None = None


class SpawnFailed(AgentEvent, tag="spawn.failed"):
    """The harness never became ready. The body says why, with its last screen."""


class AgentGone(AgentEvent, tag="agent.gone"):
    """The life's process ended. Its mail is kept for the next life."""

    reason: str


class AgentClosed(AgentEvent, tag="agent.closed"):
    """The agent takes no more mail, and its pane is to be closed."""


class AgentRemoved(AgentEvent, tag="agent.removed"):
    """Nothing of a closed agent is left running, and its name is free."""
