from typing import Annotated, Literal

from msgspec import Meta, Struct

from sisobus.domain.agents.state import Harness, Place, Pool
from sisobus.domain.command import Ability
from sisobus.domain.names import LOCAL
from sisobus.domain.usage.spend import Price, dollars

Minutes = Annotated[float, Meta(ge=0, le=1_000_000)]
Count = Annotated[int, Meta(ge=1, le=1_000_000)]
Tokens = Annotated[int, Meta(ge=1, le=10**12)]
Dollars = Annotated[float, Meta(gt=0, le=10**9)]
Standing = Literal["active", "paused", "dissolved"]


class Surroundings(Struct, frozen=True, omit_defaults=True):
    """The operator's when the team was made, for the children of an agent that has no pane to pass on its own."""

    home: str
    path: str
    umask: Annotated[int, Meta(ge=0, le=0o777)]
    host: str = LOCAL


class Pin(Struct, frozen=True):
    """The kit as a team last looked at it."""

    files: dict[str, str]
    """A hash of each."""
    commit: str | None = None


class _Setting(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    pass


class NamedModel(_Setting, frozen=True):
    harness: Harness
    model: str | None = None
    pool: Pool | None = None
    args: tuple[str, ...] = ()


class Domain(_Setting, frozen=True):
    about: str = ""
    folder: str | None = None
    repository: str | None = None
    model: str | None = None


class Root(_Setting, frozen=True):
    folder: str | None = None
    model: str | None = None


class Repository(_Setting, frozen=True):
    path: str
    base: str | None = None
    gate: str | None = None
    land: str | None = None
    worktree: str | None = None
    max_workspaces: Count | None = None
    minutes: Minutes = 30
    read_only: bool = False
    protected: tuple[str, ...] = ()


class Persona(_Setting, frozen=True):
    may: tuple[Ability, ...]
    model: str = "throughput"
    """`reasoning`, `throughput` or the name of a model."""


class Limits(_Setting, frozen=True):
    agents: Count = 12
    wakeups: Count = 20
    wakeup_minutes: Minutes = 10
    context_tokens: Tokens = 150_000


class Budgets(_Setting, frozen=True):
    day: Dollars = 200
    zero: Dollars = 100
    owner: Dollars = 50
    arm: Dollars = 25
    task: Dollars = 100
    unpriced_tokens: Tokens = 2_000_000

    def in_words(self) -> str:
        day, zero, owner, arm, task = (
            dollars(usd).removesuffix(".00") for usd in (self.day, self.zero, self.owner, self.arm, self.task)
        )
        return (
            f"Budgets: {day} a day for the team, {zero} a day for Agent Zero, {owner} an owner, {arm} an arm and "
            f"{task} a task. With a model that has no price, {self.unpriced_tokens:,} tokens count as $1."
        )


class Periods(_Setting, frozen=True):
    check_seconds: Annotated[float, Meta(ge=0.05, le=3600)] = 30
    stale_minutes: Minutes = 10
    wedged_minutes: Minutes = 5
    restarts: Annotated[int, Meta(ge=0, le=1000)] = 5
    backoff_seconds: Annotated[float, Meta(ge=0, le=600)] = 5
    steady_minutes: Annotated[float, Meta(gt=0, le=1_000_000)] = 30
    rerun_commands: Literal["never", "after_outage", "always"] = "after_outage"


class Tracker(_Setting, frozen=True):
    url: str
    workspace: str
    project: str
    intents: Literal["picked", "all"] = "picked"
    poll_seconds: Annotated[float, Meta(ge=0.1, le=86_400)] = 30
    timeout_seconds: Annotated[float, Meta(ge=0.1, le=60)] = 15

    def address_of(self, key: str) -> str:
        """Plane's cloud serves its pages from another host than its API."""
        site = self.url.rstrip("/")
        return f"{'https://app.plane.so' if site == 'https://api.plane.so' else site}/{self.workspace}/browse/{key}/"


class Browser(_Setting, frozen=True):
    port: Annotated[int, Meta(ge=1, le=65535)] | None = None
    program: str | None = None
    require_screenshot: bool = False


class FrontPage(_Setting, frozen=True):
    project: str
    url: str | None = None
    branch: str = "main"
    about: str = ""
    program: str | None = None
    live_seconds: Annotated[float, Meta(ge=0, le=600)] = 120


class Companion(_Setting, frozen=True):
    folder: str
    commit: bool = True


class Manifest(_Setting, frozen=True):
    """What `team.yaml` says, with its paths resolved. `config/team_file.py` explains each field."""

    place: Place | None = None
    source: str | None = None
    """The file that it was read from."""
    project: str | None = None
    code: str | None = None
    space: str | None = None
    user: str | None = None
    folders: tuple[str, ...] = ()
    zero: Root = Root()
    domains: dict[str, Domain] = {}
    models: dict[str, NamedModel] = {}
    reasoning_model: str | None = None
    throughput_model: str | None = None
    repositories: dict[str, Repository] = {}
    workspaces: str | None = None
    tracker: Tracker | None = None
    browser: Browser | None = None
    front_page: FrontPage | None = None
    companion: Companion | None = None
    limits: Limits = Limits()
    budgets: Budgets = Budgets()
    watchdog: Periods = Periods()
    prices: dict[str, Price] = {}
    owners_spawn_arms: bool = True
    human_only: tuple[str, ...] = ()
    kit: str | None = None
    skills: dict[str, tuple[str, ...]] = {}
    personas: dict[str, Persona] = {}
    persona_files: dict[str, str] = {}
    templates: dict[str, tuple[str, ...]] = {}
    labels: dict[str, str] = {}
    unattended: bool = False
    agents_run_programs: bool = False
    park_after_minutes: Minutes = 15
    escalate_after_minutes: Minutes = 5
