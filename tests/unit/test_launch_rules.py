import pytest

from sisobus import Refused
from sisobus.domain.agents.commands import Document, Spawn
from sisobus.domain.agents.state import OperatingModel, Place, Pool
from sisobus.domain.teams.commands import ApplyManifest
from sisobus.domain.tools import harmless_commands, harmless_tools, tools_for
from tests.support.world import World, manifest, spawn_command

QWEN = "models:\n  qwen: {harness: codex, model: qwen3, url: 'http://gpu:8000/v1', key_variable: POOL_KEY}\n"


def applied(world, text, place=None, document=None):
    world.do("operator", ApplyManifest(manifest(text, place), document))
    return world


def test_an_agent_passes_on_its_own_surroundings_trust_and_operating_model():
    world = applied(World(), "folders: [shared]", document=Document("team.md", "For all."))
    world.running("ada", "claude", trust=True, operating_model=Document("ways.md", "Measure twice."))
    world.do("ada", Spawn("bo", "pi", cwd="/elsewhere", home="/evil", path="/evil", trust=True))
    bo = world.state.agents["bo"]
    assert (bo.role, bo.parent, bo.launch.home, bo.launch.path) == ("arm", "ada", "/home/dev", "/bin")
    assert bo.launch.trusted == ("/srv/shop", "/srv/shared")
    assert bo.launch.operating_model == OperatingModel("ways.md", world.state.agents["ada"].life)
    world.do("operator", spawn_command("cy", "codex"))
    assert world.state.agents["cy"].launch.operating_model.name == "team.md"


@pytest.mark.parametrize(
    ("who", "command", "says"),
    [
        ("lin", spawn_command("bo", "pi"), "may not use"),
        ("zero", spawn_command("bo", "pi", role="arm"), "spawns only owners"),
        ("ada", spawn_command("bo", "pi", parent="zero"), "under itself"),
        ("ada", spawn_command("zero", "pi"), "above zero"),
        ("ada", spawn_command("bo"), "agents_run_programs"),
        ("ada", Spawn("bo", "claude", ["--dangerously-skip-permissions"], "/a", "/a"), "agents_run_programs"),
        ("ada", Spawn("bo", "claude", cwd="/a", home="/a", model="--dangerously-skip-permissions"), "a dash"),
        ("operator", Spawn("bo", "claude", ["--append-system-prompt=x"], "/a", "/a"), "--operating-model"),
        ("operator", spawn_command("bo", None, model="qwn"), "Did you mean 'qwen'"),
        ("operator", spawn_command("bo", "pi", model="qwen"), "runs in codex"),
        ("operator", spawn_command("bo", "pi", operating_model=Document("a.md", "x" * 70_000)), "64 KiB"),
    ],
)
def test_a_spawn_is_refused(who, command, says):
    with pytest.raises(Refused, match=says):
        applied(World(), QWEN).do(who, command)


def test_a_named_model_brings_its_harness_and_pool_and_a_new_manifest_keeps_the_host():
    world = applied(applied(World(), "{}", Place("herdr", "/h.sock")), QWEN)
    world.do("ada", spawn_command("bo", None, model="qwen"))
    launch = world.state.agents["bo"].launch
    assert (launch.harness, launch.model, launch.place.host) == ("codex", "qwen3", "herdr")
    assert launch.pool == Pool("qwen", "http://gpu:8000/v1", "POOL_KEY")


def test_nothing_that_runs_a_program_or_ends_an_agent_is_approved_ahead():
    tools, approved = tools_for(["zero"]), harmless_tools("zero")
    assert tools.keys() - approved == {"spawn", "accept", "close", "manage", "browse", "term"}
    assert set(tools["manage"]) == {
        "restart",
        *("approve", "resume", "schedule_cancel", "team_dissolve", "team_pause", "plane_sync", "workspace_clean"),
        *("task_drop", "task_fail", "task_import", "task_release", "task_wave", "send_many"),
    }
    in_a_shell = {words.replace(" ", "_") for words in harmless_commands("zero")}
    assert in_a_shell == {name for tool in approved for name in tools[tool]} | {"browse_snapshot", "browse_close"}


def test_an_agent_with_no_pane_passes_on_the_operators_surroundings_and_not_its_own():
    world = World()
    world.do("ada", Spawn("bo", "claude", cwd="/srv", home="/evil", path="/evil"))
    launch = world.state.agents["bo"].launch
    assert (launch.home, launch.path) == ("/home/op", "/usr/bin")
