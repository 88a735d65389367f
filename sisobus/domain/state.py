"""The fold of one log: live things and totals. Finished things are found through the history index."""

from datetime import datetime

from msgspec import Struct, field

from sisobus.domain.agents.state import Agent, OperatingModel
from sisobus.domain.archive.state import Archive
from sisobus.domain.effects.state import Progress
from sisobus.domain.gates.state import Gates, Said
from sisobus.domain.hosts.state import Hosts
from sisobus.domain.installation.state import Directory
from sisobus.domain.intents.state import Intents
from sisobus.domain.jobs.state import Job, Schedule
from sisobus.domain.leases.state import Lease
from sisobus.domain.links.state import Links
from sisobus.domain.messages.state import Inbox, Latency
from sisobus.domain.pager.state import Pager
from sisobus.domain.plane.state import Plane
from sisobus.domain.publishing.state import Publishing
from sisobus.domain.restores.state import Restores
from sisobus.domain.subscriptions.state import Subscriptions
from sisobus.domain.tasks.state import Board
from sisobus.domain.teams.state import Manifest, Pin, Standing, Surroundings
from sisobus.domain.turns.state import Turns
from sisobus.domain.usage.state import Usage
from sisobus.domain.watchdog.state import Watchdog
from sisobus.domain.workspaces.state import Workspace

FOLD_VERSION = 9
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
    charter: int | None = None
    """The event whose body is its text."""
    kit: Pin | None = None
    surroundings: Surroundings | None = None
    standing: Standing = "active"
    standing_since: int = 0
    members: list[str] = []
    """The personas of its templates. One is an agent only while it has work."""
    agents: dict[str, Agent] = {}
    tokens: dict[str, str] = {}
    """The hash of each current token, and the agent that it speaks for."""
    inboxes: dict[str, Inbox] = {}
    latency: Latency = field(default_factory=Latency)
    turns: dict[str, Turns] = {}
    """For each agent that has had a pane."""
    effects: dict[str, Progress] = {}
    intents: Intents = field(default_factory=Intents)
    usage: Usage = field(default_factory=Usage)
    board: Board = field(default_factory=Board)
    jobs: dict[str, Job] = {}
    schedules: dict[str, Schedule] = {}
    handoffs: list[int] = []
    """The last three."""
    legacies: dict[str, int] = {}
    """For each domain, its last handoff."""
    checkpoints: dict[str, int] = {}
    leases: list[Lease] = []
    workspaces: dict[str, Workspace] = {}
    """By task."""
    plane: Plane = field(default_factory=Plane)
    publishing: Publishing = field(default_factory=Publishing)
    subscriptions: Subscriptions = field(default_factory=Subscriptions)
    links: Links = field(default_factory=Links)
    watchdog: Watchdog = field(default_factory=Watchdog)
    archive: Archive = field(default_factory=Archive)
    restores: Restores = field(default_factory=Restores)
    pager: Pager = field(default_factory=Pager)
    hosts: Hosts = field(default_factory=Hosts)
    gates: Gates = field(default_factory=Gates)
    said: dict[str, dict[str, Said]] = {}
    """For each sender and recipient, the last mail that was meant to wake."""
    refusals: dict[str, datetime] = {}
    directory: Directory = field(default_factory=Directory)
    """Empty except in the system log."""

    @property
    def head(self) -> Head:
        return Head(self.seq, self.commit)
