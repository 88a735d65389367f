import pytest

from sisobus.domain.agents.commands import AddAgent, Close, Park, Spawn
from sisobus.domain.effects import work
from sisobus.domain.effects.owed import owed
from sisobus.domain.gates.commands import CheckTool
from sisobus.domain.intents.commands import AddIntent
from sisobus.domain.jobs.commands import Brief, SaveCheckpoint
from sisobus.domain.messages.commands import Send, SendMany
from sisobus.domain.messages.queries import unread
from sisobus.domain.tasks.commands import AssignTask, ClaimTask, SendWave
from sisobus.domain.teams import commands as teams
from sisobus.domain.teams.orient import orient, tokens
from sisobus.domain.teams.personas import TEMPLATES
from sisobus.domain.teams.state import Manifest, Persona
from tests.support.world import ARM_JOB, World, done, spawn_command

MODELS = """
models: {deep: {harness: claude, model: opus}, quick: {harness: pi, model: small}}
reasoning_model: deep
throughput_model: quick
zero: {folder: /srv/shop}
"""


def test_scenario_16_depth_and_count_hold_when_everyone_spawns():
    world, refused = World(MODELS), set()
    world.do("operator", Spawn("zero"))
    for generation in range(3):
        for name in [name for name, agent in world.state.agents.items() if agent.launch]:
            for child in (f"{name}-{generation}{nth}" for nth in range(5)):
                try:
                    world.do(name, Spawn(child))
                except Exception as error:  # noqa: BLE001
                    refused.add(error.code)
    roles = [agent.role for agent in world.state.agents.values() if agent.launch]
    assert (len(roles), set(roles), refused) == (12, {"zero", "owner", "arm"}, {"too_many_agents", "not_allowed"})


def test_authority_runs_one_way():
    world = World(f"{MODELS}owners_spawn_arms: false")
    assert "owners_spawn_arms" in world.refusal("ada", Spawn("bo")).message
    assert "spawns only owners" in world.refusal("zero", Spawn("lin")).message
    assert world.refusal("operator", AddAgent("bo", "owner", "ada")).code == "invalid_parent"
    world.running("bo", "pi")
    for command in (Brief("bo", "Do it."), Park("bo"), Close("bo"), AssignTask(world.task(), "bo")):
        assert world.refusal("ada", command).code == "not_allowed"
    assert world.refusal("top/zero", Brief("bo", "Do it.")).code == "not_allowed"
    world.do("top/zero", Park("bo"))
    world.brief("zero", who="top/zero")
    assert world.do("zero", done())[-1].to == "top/zero"


def test_peers_talk_in_a_named_thread():
    world = World()
    asked = world.id("lin", Send("zero", "Which?", thread="colours"))
    assert world.do("zero", Send("lin", "Red.", asked))[-1].thread == "#colours"
    assert world.refusal("lin", Send("zero", "Which?", thread="a]\n[b")).code == "invalid_name"


@pytest.mark.parametrize("template", TEMPLATES)
def test_a_member_starts_only_when_it_has_a_task_and_on_its_personas_model(template):
    world = World(MODELS)
    world.do("operator", teams.AddTemplate(template))
    members = [one.name for one in world.ask("zero", teams.ShowStatus()).agents if one.state == "unstarted"]
    assert members == [name for name in TEMPLATES[template] if name != "lead"] and len(world.state.agents) == 3
    for name in members:
        world.task(member=name)
    world.do("zero", SendWave())
    models = {name: world.state.agents[name].launch.model for name in members}
    assert models == {name: "opus" if name in ("auditor", "architect") else "small" for name in members}


def test_zero_and_plain_owners_reason_and_arms_do_not():
    world = World(MODELS)
    for who, name in (("operator", "zero"), ("zero", "bo"), ("bo", "cy")):
        world.do(who, Spawn(name))
    assert [world.state.agents[name].launch.model for name in ("zero", "bo", "cy")] == ["opus", "opus", "small"]


def test_an_unknown_template_is_refused_with_a_suggestion():
    assert "Did you mean 'audit'" in World().refusal("operator", teams.AddTemplate("audt")).message


def test_a_persona_binds_its_member_and_that_members_arms():
    world = World()
    own = Manifest(personas={"reader": Persona(("spawn",))}, templates={"qa": ("lead", "auditor", "reader")})
    world.do("operator", teams.ApplyManifest(own))
    world.do("operator", teams.AddTemplate("qa"))
    for command in (AddAgent("auditor"), AddAgent("reader"), AddAgent("cy", parent="reader")):
        world.do("operator", command)
    edit, run = CheckTool(path="/srv/a.py"), CheckTool(command="make")
    for who, command in (
        ("zero", edit),
        ("auditor", edit),
        ("auditor", spawn_command("bo", "pi")),
        ("reader", run),
        ("cy", run),
    ):
        assert world.refusal(who, command).code == "not_in_persona"
    assert (
        world.do("auditor", run)
        == world.do("ada", edit)
        == world.do("reader", CheckTool(command="sisobus orient"))
        == []
    )


def test_a_pause_lets_agents_finish_and_save_and_a_resume_brings_them_back():
    world = World(MODELS)
    for name in ("bo", "cy"):
        world.running(name, "pi", brief="Build it.")
        world.take_a_turn(name)
    world.task()
    world.do("operator", teams.PauseTeam())
    world.do("zero", Send("bo", "Later."))
    assert ["checkpoint" in world.mail("bo")[0], len(world.hand_over("bo"))] == [True, 1]
    for who, command in (("zero", SendWave()), ("ada", ClaimTask("T3")), ("operator", teams.AddTemplate("audit"))):
        assert "team resume" in world.refusal(who, command).message
    world.do("worker", work.RecordReceipt(world.ref("bo"), [f"m{next(iter(unread(world.state, 'bo')))}-0"]))
    world.do("bo", SaveCheckpoint("At step 3."))
    world.stop("bo", "saved")
    world.park("bo")
    assert (world.ask("zero", teams.ShowStatus()).state, owed(world.state, "bo")) == ("pausing", None)
    world.do("worker", work.RecordGone(world.ref("cy"), "it was killed"))
    assert world.ask("zero", teams.ShowStatus()).state == "paused"

    world.do("operator", teams.ResumeTeam())
    assert owed(world.state, "bo").ref.kind == "resume" and world.mail("bo")[-1].endswith("At step 3.")
    assert world.state.agents["cy"].state == "starting" and ["resumed" in text for text in world.mail("cy")] == [True]
    assert [world.standing(id)[1] for id in ("T1", "T2")] == ["bo", "cy"] and "Ready to go: T3" in world.mail("zero")[
        -1
    ]


def test_dissolving_asks_first_records_what_is_left_and_leaves_a_team_to_read():
    world = World()
    world.brief("ada", "Build the cart.")
    assert "T1 (ada)" in world.refusal("operator", teams.DissolveTeam()).message
    assert world.do("zero", teams.DissolveTeam(force=True))[0].request.reviewer == "operator"
    record = world.body(world.do("operator", teams.DissolveTeam(True, ["Ask sooner."], ["Tell sales."]))[-1])
    assert "Lessons:\n- Ask sooner." in record and "- Tell sales.\n- T1, in_progress: Build the cart." in record
    status = world.ask("operator", teams.ShowStatus())
    assert (status.state, status.tasks, [one.name for one in status.agents]) == (
        "dissolved",
        {"dissolved": 1},
        ["zero"],
    )
    assert world.refusal("operator", Send("zero", "Hello?")).code == "team_dissolved"
    world.do("operator", teams.ResumeTeam())
    world.do("operator", Send("zero", "Hello."))


def oriented(world, name):
    found = orient(teams.Orient(), world.records, world.state, world.context(name))
    return "\n".join(f"## {heading}\n{text}" for heading, text in found.sections.items())


def test_scenario_20_one_command_orients_a_blank_agent_zero():
    world = World()
    ref = world.running("zero", "pi")
    world.do("zero", SaveCheckpoint("The cart is next."))
    world.do("ada", Send("zero", "Red or blue?"))
    world.take_a_turn("zero")
    world.do("operator", AddIntent("Make it fast."))
    world.brief("ada", "Build the login.")
    world.brief("lin", ARM_JOB, "ada")
    world.do("lin", done("Seven lines."))
    world.do("lin", Send("zero", "Unread news."))
    world.do("worker", work.RecordGone(ref, "it crashed"))
    world.running("zero", "pi")
    text = oriented(world, "zero")
    for part in (
        "The cart is next.",
        "ada owner pulling T1",
        "T1 in_progress ada: Build the login.",
        "(no task): Make it fast.",
        "Seven lines.",
    ):
        assert part in text
    assert text.index("Unread news.") < text.index("## Unanswered") < text.index("Red or blue?")
    assert "WORK ORDER" in oriented(world, "ada")


@pytest.mark.parametrize("words", ["plain words ", "9fA3+x", "\uac00\U0001f600"])
def test_orientation_stays_small_in_a_large_team(words):
    world, long = World(), words * 3000
    world.do("operator", teams.ApplyManifest(Manifest(), charter=teams.Document("CHARTER.md", long)))
    world.do("ada", SaveCheckpoint(long))
    world.do("lin", SendMany([("ada", long)] * 50))
    for nth in range(50):
        world.do("operator", AddAgent(f"{'owner' * 9}{nth}"))
        world.task(long[:300], intent=world.id("operator", AddIntent(long)))
    world.brief("ada", long)
    text = oriented(world, "ada")
    assert tokens(text) < 4000 and text.count("\n## ") == 7


def test_the_parent_of_a_program_that_died_in_a_pause_is_told_at_the_resume():
    world = World()
    ref = world.running("lin", brief=ARM_JOB)
    world.do("operator", teams.PauseTeam())
    world.do("worker", work.RecordGone(ref, "it exited"))
    world.do("operator", teams.ResumeTeam())
    assert ["lin is gone" in text for text in world.mail("ada")] == [True]


def test_a_long_quotation_does_not_push_the_instruction_out_of_orient():
    world = World()
    world.brief("ada", "Use blue.", intent=world.id("operator", AddIntent("Many words here.\n" * 900)))
    assert "Use blue." in oriented(world, "ada")
