from datetime import datetime

from sisobus.domain.effects.state import EffectKind
from sisobus.domain.event import AgentEvent


class EffectEvent(AgentEvent):
    effect: EffectKind


class AttemptBegan(EffectEvent, tag="attempt.began"):
    """A worker is about to act on the outside world."""

    number: int
    messages: tuple[int, ...] = ()
    mark: str = ""
    repeats: tuple[int, ...] = ()
    """Those of the messages that may have reached the agent before."""


class AttemptFailed(EffectEvent, tag="attempt.failed"):
    """The attempt did not do its work, or its worker died."""

    reason: str
    retry_at: datetime
    maybe_sent: tuple[int, ...] = ()


class EffectAbandoned(EffectEvent, tag="effect.abandoned"):
    """The retries ran out: a dead letter."""

    reason: str


class EffectRetried(EffectEvent, tag="effect.retried"):
    """The operator asked for a dead letter to be tried again."""
