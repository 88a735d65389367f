"""The shape of `team.yaml` and of a persona's front matter. The docstrings become the schema's descriptions."""

import posixpath
import re
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, field_validator, model_validator

from sisobus.domain.command import Ability, Role
from sisobus.domain.names import NAME


def _no_switch(value: object) -> object:
    if isinstance(value, bool):  # YAML reads `on` as true, which would pass for 1.
        raise ValueError("it must be a number. For a time, 0 is never")
    return value


def _amount(value: object) -> object:
    """As people write one: $1,500."""
    if isinstance(value, bool):
        raise ValueError("it must be a number. For no limit, give a large one")
    return re.sub(r"^\$|,(?=\d{3}\b)", "", value) if isinstance(value, str) else value


def _plain_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0 or re.search("[^!-~]", url):
        raise ValueError("it must be an http:// or https:// address, in ASCII and with no space")
    if parts.username or parts.password or parts.query:
        raise ValueError("it must hold no password or query, since it is stored. Keys go in the team's env file")
    return url


_Url = Annotated[str, AfterValidator(_plain_url)]
_Slug = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]*$")]
_Seconds = Annotated[float, BeforeValidator(_no_switch)]
_Minutes = Annotated[float, BeforeValidator(_no_switch), Field(ge=0, le=1_000_000)]
_Word = Annotated[str, Field(pattern=r"^[^\x00-\x1f]+$")]
_Shell = Annotated[str, Field(pattern=r"^[^\x00]+$")]
_Count = Annotated[int, BeforeValidator(_no_switch), Field(ge=1, le=1_000_000)]
_Tokens = Annotated[int, BeforeValidator(_amount), Field(ge=1, le=10**12)]
_Dollars = Annotated[float, BeforeValidator(_amount), Field(gt=0, le=10**9)]
_Rate = Annotated[float, BeforeValidator(_amount), Field(ge=0, le=10**6)]
_Words = Annotated[list[_Word], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]


class _Strict(BaseModel):
    model_config = ConfigDict(
        extra="forbid", use_attribute_docstrings=True, str_strip_whitespace=True, coerce_numbers_to_str=True
    )

    @model_validator(mode="before")
    @classmethod
    def _drop_empty_keys(cls, written: object) -> object:
        """A key with nothing after it is one whose entries are commented out."""
        if isinstance(written, dict):
            return {key: value for key, value in written.items() if value is not None or key not in cls.model_fields}
        return {} if written is None else written


class ModelEntry(_Strict):
    harness: Literal["claude", "codex", "pi", "command"]
    model: _Word | None = None
    """As the harness knows it. Left out, the harness's own default."""
    url: _Url | None = None
    """Of a self-hosted pool that speaks OpenAI's Responses API, such as http://gpu:8000/v1. Only for codex."""
    key_variable: Annotated[str, Field(pattern=r"^[A-Z_][A-Z0-9_]*$")] | None = None
    """The name, never the value, of the variable in the team's env file that holds the pool's key."""

    args: list[str] = []
    """For the harness. For `command`, the program."""

    @model_validator(mode="after")
    def _whole_pool(self) -> Self:
        if (self.url and (self.harness != "codex" or not self.model)) or (self.key_variable and not self.url):
            raise ValueError("a pool needs `harness: codex`, a `model` and a `url`")
        if (self.key_variable or "").startswith("SISOBUS_"):
            raise ValueError("variables that start with SISOBUS_ are the bus's own. Name the key otherwise")
        if self.harness == "command" and (self.model or not self.args):
            raise ValueError("the command harness needs its program as `args`, and has no `model`")
        return self


class ZeroEntry(_Strict):
    folder: _Word | None = None
    model: _Word | None = None


class DomainEntry(_Strict):
    about: str = ""
    """One sentence, for its owner's briefs."""
    repository: _Word | None = None
    """Its tasks get a workspace in this one."""
    folder: _Word | None = None
    model: _Word | None = None


class RepositoryEntry(_Strict):
    path: _Word
    """The top folder of its checkout."""
    base: Annotated[str, Field(pattern=r"^[^-\s]\S*$")] | None = None
    """The branch that work starts from and lands on. Left out, the one that is checked out."""
    gate: _Shell | None = None
    """Run in the workspace before it lands."""
    land: _Shell | None = None
    """Run in the workspace once the gate has passed. Left out, the base is fast-forwarded."""
    worktree: _Shell | None = None
    """Run in the repository, in place of `git worktree add`. It must make $SISOBUS_WORKSPACE, on $SISOBUS_BRANCH."""
    minutes: _Minutes = 30
    """For each of those commands. 0 is no limit."""
    max_workspaces: _Count | None = None
    read_only: bool = False
    protected: _Words = []
    """Paths and patterns in it that need a plan which the operator has approved."""

    @field_validator("protected")
    @classmethod
    def _inside(cls, patterns: list[str]) -> list[str]:
        if any(".." in pattern.split("/") or pattern.startswith("~") for pattern in patterns):
            raise ValueError("each must be a path inside the repository")
        return [posixpath.normpath(pattern).strip("/").removesuffix(".") or "**" for pattern in patterns]


class LimitsEntry(_Strict):
    agents: _Count = 12
    """In panes at once."""
    wakeups: Annotated[_Count, Field(ge=2)] = 20
    """Two agents that wake each other this often in `wakeup_minutes`, with no task changing, are cut off."""
    wakeup_minutes: _Minutes = 10
    context_tokens: _Tokens = 150_000
    """Past this an owner or arm is told to hand off, and Agent Zero to save its state and restart."""


class BudgetsEntry(_Strict):
    """In dollars. At 80% of one the operator is warned, and at 100% the work under it stops."""

    day: _Dollars = 200
    """For the whole team."""
    zero: _Dollars = 100
    """For Agent Zero, each day."""
    owner: _Dollars = 50
    arm: _Dollars = 25
    task: _Dollars = 100
    """For all who work on it."""
    unpriced_tokens: _Tokens = 2_000_000
    """This many tokens of a model that has no price use up a dollar of a budget."""


class WatchdogEntry(_Strict):
    """Shorter periods notice trouble sooner, and take a slow machine for a hung agent more easily."""

    check_seconds: Annotated[_Seconds, Field(ge=0.05, le=3600)] = 30
    """Between examinations of an agent that is not idle."""
    stale_minutes: _Minutes = 10
    """An agent in a turn with no tool running and no sign of life for this long is pinged once. 0 is never."""
    wedged_minutes: _Minutes = 5
    """An agent that is seen to take no input for this long is restarted. 0 is never."""
    restarts: Annotated[int, BeforeValidator(_no_switch), Field(ge=0, le=1000)] = 5
    """In a row, of a crashed Agent Zero or a wedged agent. One more failure is a crash loop. 0 restarts nobody."""
    backoff_seconds: Annotated[_Seconds, Field(ge=0, le=600)] = 5
    """Before the first of those restarts. It doubles each time, up to ten minutes."""
    steady_minutes: Annotated[_Seconds, Field(gt=0, le=1_000_000)] = 30
    """Failures that are further apart than this are not in a row."""
    rerun_commands: Literal["never", "after_outage", "always"] = "after_outage"
    """When a `command` program may be run again unasked. `always` adds when it is wedged, or a crashed Agent Zero."""


class PriceEntry(_Strict):
    """Dollars for a million tokens. Left out, the cache's cost what input does."""

    input: _Rate
    output: _Rate
    cache_read: _Rate | None = None
    cache_write: _Rate | None = None
    cache_write_1h: _Rate | None = None


class TrackerEntry(_Strict):
    """A project in Plane. Its token is PLANE_API_KEY in the team's env file."""

    url: _Url
    workspace: _Slug
    """Its slug, as in Plane's addresses."""
    project: Annotated[str, Field(pattern=r"^[^\s/]{1,12}$"), AfterValidator(str.upper)]
    """Its identifier: the LABS of LABS-13."""
    intents: Literal["picked", "all"] = "picked"
    """Which become work items: those given to `sisobus plane add`, or each that asks for something."""
    poll_seconds: Annotated[_Seconds, Field(ge=0.1, le=86_400)] = 30
    timeout_seconds: Annotated[_Seconds, Field(ge=0.1, le=60)] = 15
    """For an answer. After a write that got none, twice this must pass before it is tried again."""


class BrowserEntry(_Strict):
    """The team's camofox server. For the defaults, write `browser: {}`."""

    port: Annotated[int, BeforeValidator(_no_switch), Field(ge=1, le=65535)] | None = None
    """On loopback. Left out, a free one."""
    program: _Word | None = None
    """The path of `camofox-browser`. Left out, the one on PATH."""
    require_screenshot: bool = False
    """An owner's handoff must have a screenshot among its evidence."""


class FrontPageEntry(_Strict):
    """A project on Cloudflare Pages. CLOUDFLARE_API_TOKEN and CLOUDFLARE_ACCOUNT_ID go in the team's env file."""

    project: _Slug
    url: _Url | None = None
    """Where it is live. Left out, https://PROJECT.pages.dev."""
    branch: Annotated[str, Field(pattern=r"^[^-\s]\S*$")] = "main"
    """The project's production branch."""
    about: str = ""
    """A few public words about the team."""
    program: _Word | None = None
    """The path of `wrangler`. Left out, the one on PATH."""
    live_seconds: Annotated[_Seconds, Field(ge=0, le=600)] = 120
    """How long the live page may take to show a deployment."""


class CompanionEntry(_Strict):
    """A folder that a worker keeps current, as `sisobus export` writes it."""

    folder: _Word
    commit: bool = True
    """Commit each change with git."""


class PersonaHead(_Strict):
    """The front matter of a persona."""

    may: (
        Annotated[list[Ability], BeforeValidator(lambda v: re.findall(r"\w+", v) if isinstance(v, str) else v)] | None
    ) = None
    model: _Word | None = None
    name: str = ""
    description: str = ""


class TeamFile(_Strict):
    """A sisobus team. Paths are relative to this file."""

    team: Annotated[str, Field(pattern=f"^{NAME}$")] | None = None
    """Its slug. Commands that are run in this file's folder, or below it, go to that team."""
    project: _Word | None = None
    code: Annotated[str, Field(pattern=r"^[A-Za-z0-9]{1,12}$")] | None = None
    """The project's short code, such as LABS."""
    charter: _Word | None = None
    """A file that says what the team is for. `orient` shows it."""
    host: Literal["tmux", "herdr"] | None = None
    """Where new panes open. Left out, a new team uses herdr if it is made from inside herdr."""
    space: _Word | None = None
    """The name of its tmux session or herdr workspace. Left out, the team's."""
    user: _Word | None = None
    """The Unix user that agents run as. The hub must then run as root."""
    folders: _Words = []
    """Folders for which a harness's trust dialog is answered yes, besides those that other keys name."""
    zero: ZeroEntry = ZeroEntry()
    domains: dict[str, DomainEntry] = {}
    """Each has at most one live owner."""
    models: dict[str, ModelEntry] = {}
    """Names for `spawn --model`, and for the keys that take a model."""
    reasoning_model: _Word | None = None
    """For Agent Zero, plain owners, auditors and architects."""
    throughput_model: _Word | None = None
    """For arms and the other personas. Left out, the reasoning model."""
    repositories: dict[str, RepositoryEntry] = {}
    workspaces: _Word | None = None
    """The folder for tasks' worktrees. Left out, one in the data folder."""
    tracker: TrackerEntry | None = None
    browser: BrowserEntry | None = None
    front_page: FrontPageEntry | None = None
    companion: CompanionEntry | None = None
    limits: LimitsEntry = LimitsEntry()
    budgets: BudgetsEntry = BudgetsEntry()
    watchdog: WatchdogEntry = WatchdogEntry()
    prices: dict[_Word, PriceEntry] = {}
    """For a model, by the name that `sisobus cost` shows. They replace its list price from now on."""
    owners_spawn_arms: bool = True
    human_only: _Words = []
    """Shell commands, by their words in order, and bus actions such as `sisobus accept`, that wait for the operator."""
    operating_model: _Word | None = None
    """A file whose text goes ahead of every agent's role contract."""
    kit: _Word | None = None
    """A checkout with `skills/` and `personas/`, which replace or add to the built-in ones."""
    skills: dict[Role, _Words] = {}
    """For each role, files whose text follows its contract."""
    personas: dict[str, _Word] = {}
    """This team's own, each a Markdown file with `may` and `model` as its front matter."""
    templates: dict[str, _Words] = {}
    """This team's own, each a list of personas."""
    labels: dict[str, _Word] = {}
    """For `task import`: the persona or domain for each label. The first that an issue has decides."""
    unattended: bool = False
    """Harnesses never ask for permission. Claude Code then runs anything; Codex stays in its sandbox."""
    agents_run_programs: bool = False
    """Agents may use `term`, the `command` harness and harness arguments, all of which run programs unasked."""
    park_after_minutes: _Minutes = 15
    """An agent that has been idle this long is parked. 0 is never."""
    escalate_after_minutes: _Minutes = 5
    """The operator is told of mail that has been stuck this long. 0 is never."""
