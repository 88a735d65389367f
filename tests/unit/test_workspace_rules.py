import pytest

from sisobus.domain.agents.commands import AddAgent, Close, Spawn
from sisobus.domain.effects import work
from sisobus.domain.gates.commands import CheckTool
from sisobus.domain.jobs.commands import Accept, Brief, Reject
from sisobus.domain.leases.commands import TakeLease
from sisobus.domain.messages.commands import Send
from sisobus.domain.tasks.commands import AddTask, AssignTask, FinishTask, SendWave
from sisobus.domain.teams.commands import DissolveTeam
from tests.support.world import World, done, kinds

SHOP = """
models: {m: {harness: pi}}
reasoning_model: m
repositories:
  shop: {path: /srv/shop, protected: [migrations], max_workspaces: 2, land: git push}
  lib: {path: /srv/lib, read_only: true}
"""


def handed_off(world, name="ada", **more):
    task = world.task(repository="shop")
    world.brief(name, task=task, **more)
    world.step(task, head="a1", base="main")
    world.do(name, done())
    return task


def test_an_owner_starts_in_its_workspace_once_that_is_there_and_a_repository_caps_them():
    world = World(SHOP)
    for _ in range(3):
        world.task(repository="shop")
    assert world.do("zero", SendWave())[-1].waiting == {"T3": "the repository shop is at its limit of workspaces"}
    launch = world.state.agents["t1"].launch
    assert launch.cwd == "/data/workspaces/T1" and launch.cwd in launch.trusted
    assert not world.ask("worker", work.Look("spawn", "t1")).due
    world.step("T1", head="a1", base="main")
    assert world.ask("worker", work.Look("spawn", "t1")).due
    world.step("T2", problem="No space.")
    assert (world.standing("T2"), world.state.agents["t2"].state) == (("failed", None), "gone")
    assert "No space." in world.mail("zero")[0]
    assert world.refusal("operator", AddTask("Change it", repository="lib")).code == "read_only"


def test_a_lease_covers_the_same_file_in_every_workspace():
    world = World(SHOP)
    world.do("operator", AddAgent("bo"))
    handed_off(world), handed_off(world, "bo")
    world.do("ada", TakeLease(["src"]))
    assert world.refusal("bo", CheckTool(path="/data/workspaces/T2/src/a.py")).code == "path_leased"


@pytest.mark.parametrize(
    ("file", "says"), [("README", "outside the FILES"), ("migrations/1", "protected"), ("src/b", "lease")]
)
def test_accept_checks_files_protected_paths_and_leases_again(file, says):
    world = World(SHOP)
    world.do("operator", AddAgent("bo"))
    world.do("bo", TakeLease(["/srv/shop/src/b"]))
    task = handed_off(world, files=["src", "migrations"])
    world.do("zero", Accept(task))
    assert "handoff.accept_failed" in kinds(world.step(task, head="b2", files=("src/a", file)))
    assert world.wakers("zero") == [] and world.ref("@T1") is None
    world.do("zero", Reject(task, "See below."))
    assert says in world.mail("ada")[-1]


def test_work_lands_only_after_its_gate_and_one_at_a_time():
    world = World(SHOP)
    world.do("operator", AddAgent("bo"))
    first, second = handed_off(world), handed_off(world, "bo")
    assert world.refusal("zero", FinishTask(first)).code == "needs_handoff"
    world.do("zero", Accept(first)), world.do("zero", Accept(second, wait=1))
    assert world.refusal("zero", Accept(first)).code == "landing"
    assert [world.ask("worker", work.Look("workspace", f"@{task}")).due for task in (first, second)] == [True, False]
    world.step(first, head="b2", files=("a",)), world.step(first, head="b2", problem="The gate failed.")
    assert (world.state.workspaces[first].gate, world.standing(first)) == ("failed", ("in_progress", "ada"))
    world.later(5)
    world.step(second, head="c3", files=("a",)), world.step(second, head="d4")
    assert kinds(world.step(second, head="d4"))[:3] == ["workspace.landed", "handoff.accepted", "task.completed"]
    assert [text[:28] for text in world.wakers("zero")] == ["T2 has landed on main as d4,"]
    assert world.state.workspaces[second].step == "remove"


def test_a_landing_command_that_is_for_humans_only_holds_the_accept():
    world = World(f"{SHOP}human_only: [git push]")
    assert world.do("zero", Accept(handed_off(world)))[0].request.reviewer == "operator"


def test_closing_an_agent_stops_its_landing_and_keeps_its_workspace_for_a_successor():
    world = World(SHOP)
    world.do("zero", Accept(task := handed_off(world)))
    world.do("operator", Close(all=True))
    world.step(task, head="b2")
    assert (world.standing(task), world.state.workspaces[task].step) == (("pending", None), None)
    world.do("operator", DissolveTeam())
    assert world.state.workspaces[task].step is None


def test_an_owner_edits_only_its_own_checkout_and_scratch_files():
    world = World(SHOP)
    world.do("operator", AddAgent("bo"))
    handed_off(world, files=["src"]), handed_off(world, "bo")
    for path in ("/srv/shop/src/a", "/data/workspaces/T2/src/a"):
        assert world.refusal("ada", CheckTool(path=path)).code == "other_checkout"
    assert world.do("lin", CheckTool(path="src/a")) == world.do("ada", CheckTool(path="/tmp/brief.md")) == []


def test_an_owner_that_outlives_its_task_gets_a_new_life_in_the_next_workspace():
    world = World(SHOP.replace("max_workspaces: 2", "max_workspaces: 1"))
    world.do("zero", Spawn("bo", task=world.task(repository="shop")))
    world.step("T1", head="a1", base="main")
    world.started("bo")
    world.do("bo", done())
    world.do("zero", Accept("bo", keep=True))
    assert world.step("T1", head="a1")[1].landed is None  # It had no changes.
    world.do("zero", Send("bo", "One question."))
    world.take_a_turn("bo")
    assert world.refusal("zero", Brief("bo", "Next.", task=world.task(repository="shop"))).code == "agent_busy"
    assert kinds(world.do("zero", AssignTask("T2", "bo"))) == ["task.reserved"]
    world.stop("bo", "answered")
    assert "Ready to go: T2" in world.wakers("zero")[0]
    world.do("zero", SendWave())
    assert (world.state.agents["bo"].launch.cwd, world.state.workspaces["T1"].step) == ("/data/workspaces/T2", "remove")
