"""The fold of one log: live things and totals. Finished things are found through the history index."""

from datetime import datetime

from msgspec import Struct, field

from sisobus.domain.agents.state import Agent, OperatingModel
from sisobus.domain.effects.state import Progress
from sisobus.domain.installation.state import Directory
from sisobus.domain.messages.state import Inbox, Latency
from sisobus.domain.teams.state import Manifest, Surroundings
from sisobus.domain.turns.state import Turns

FOLD_VERSION = 2
"""Raise it whenever State or an `evolve` changes, so that older snapshots and indexes are rebuilt."""


class Head(Struct, frozen=True):
    """A position in one history. After a restore or failover the seq alone can name another event."""

    seq: int = 0
    commit: str = ""


class State(Struct):
    team: str
    seq: int = 0
    commit: str = ""
    counts: dict[str, int] = {}
    """Events so far, by type."""
    manifest: Manifest = field(default_factory=Manifest)
    operating_model: OperatingModel | None = None
    surroundings: Surroundings | None = None
    agents: dict[str, Agent] = {}
    tokens: dict[str, str] = {}
    """The hash of each current token, and the agent that it speaks for."""
    inboxes: dict[str, Inbox] = {}
    latency: Latency = field(default_factory=Latency)
    turns: dict[str, Turns] = {}
    """For each agent that has had a pane."""
    effects: dict[str, Progress] = {}
    refusals: dict[str, datetime] = {}
    directory: Directory = field(default_factory=Directory)
    """Empty except in the system log."""

    @property
    def head(self) -> Head:
        return Head(self.seq, self.commit)
