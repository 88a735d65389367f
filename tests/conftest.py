import gc
import itertools
import os

import pytest
from hypothesis import HealthCheck, Phase, settings

from tests.support import forks, tools
from tests.support.installation import Installation
from tests.support.waiting import until

# Shrinking a failed story takes minutes, and the run is seeded, so a failure can be studied as it is.
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=HealthCheck,
    phases=[Phase.explicit, Phase.generate],
)
settings.load_profile("seeded")

_teams = itertools.count(1)


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Each worker imports everything, which makes many objects and no garbage."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        breaks = {"own", "battered"} & {*item.fixturenames} and item.path.name not in ("test_docs.py", "test_roles.py")
        if breaks or "faults" in (item.path.parent.name, item.path.stem.rpartition("_")[2]):
            item.add_marker(pytest.mark.faults)
        # A group runs on one worker, so only one pays for that installation, or for a hub's import of the MCP SDK.
        if "battered" in item.fixturenames:
            item.add_marker(pytest.mark.xdist_group("battered"))
        elif item.path.name == "test_mcp.py":
            item.add_marker(pytest.mark.xdist_group("mcp"))
    # Tests are handed out in order. The folders go from slow to quick as they are, but typing waits out long timers.
    items.sort(key=lambda item: item.path.parent.name not in ("e2e", "faults") and item.path.name != "test_typing.py")


@pytest.fixture(scope="session", autouse=True)
def _away_from_the_real_home(tmp_path_factory):
    """A hub that the Python client starts inherits this process's environment."""
    clean = tools.clean_env(tmp_path_factory.mktemp("home"))
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if not name.startswith("PYTEST_")]:
            patch.delenv(name)
        for name, value in clean.items():
            patch.setenv(name, value)
        with forks.server(clean) as path:
            patch.setattr(Installation, "fork_server", path)
            yield


@pytest.fixture
def own(tmp_path, request):
    """An installation of the test's own, not yet started, for tests that stop or break it."""
    # Starting workers is much of the suite's time. The faults get the default number, as do the shared tests.
    fewer = {} if request.path.parent.name == "faults" else {"SISOBUS_DELIVERY_WORKERS": "1"}
    with Installation(tmp_path, **fewer) as installation:
        yield installation


@pytest.fixture(scope="session")
def _battered(tmp_path_factory):
    with Installation(tmp_path_factory.mktemp("battered"), SISOBUS_DELIVERY_WORKERS="1") as installation:
        yield installation


@pytest.fixture
def battered(_battered):
    """A running installation for tests that kill its processes, but leave its files sound and no agent in a pane."""
    _battered.json("up")
    return _battered


@pytest.fixture(scope="session")
def shared(tmp_path_factory):
    """One running installation for the tests that only use it. Each has its own team."""
    with Installation(tmp_path_factory.mktemp("shared")) as installation:
        installation.json("up")
        yield installation


class Team:
    """A team with `zero`, an owner `ada` and her arm `lin`, and a client for each and for the operator."""

    def __init__(self, site):
        self.site, self.name = site, f"team{next(_teams)}"
        self.operator = site.client(self.name)
        self.operator.new_team(self.name)
        self.tokens = {
            "zero": self.operator.agent_token("zero").token,
            "ada": self.operator.add_agent("ada").token,
            "lin": self.operator.add_agent("lin", "arm", "ada").token,
        }
        self.zero, self.ada, self.lin = (site.client(token=token) for token in self.tokens.values())

    def run(self, *words, **how):
        return self.site.run("--team", self.name, *words, **how)

    def json(self, *words, **how):
        return self.site.json("--team", self.name, *words, **how)

    def refusal(self, *words, **how):
        return self.site.refusal("--team", self.name, *words, **how)

    def apply(self, manifest):
        self.json("team", "apply", "-", stdin=manifest.encode())

    def reaches(self, stored, status, seconds=30):
        until(lambda: self.operator.message(stored.id).status == status, seconds, lambda: self.run("log").stdout)

    def seq(self):
        return self.operator.status().seq

    def state_of(self, name):
        return next(agent.state for agent in self.operator.status().agents if agent.name == name)

    def stand_in(self, name, *flags, **how):
        return self.site.stand_in(self.name, name, *flags, **how)


@pytest.fixture
def new_team():
    return Team


@pytest.fixture
def team(shared):
    return Team(shared)
