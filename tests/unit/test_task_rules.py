import pytest

from sisobus.domain.agents.commands import AddAgent, Close, Resume
from sisobus.domain.effects import work
from sisobus.domain.effects.owed import owed
from sisobus.domain.intents.commands import AddIntent
from sisobus.domain.jobs.commands import Accept
from sisobus.domain.leases.commands import ListLeases, ReleaseLease, TakeLease
from sisobus.domain.messages.commands import Send
from sisobus.domain.paths import covers, overlap
from sisobus.domain.tasks import commands as tasks
from sisobus.domain.tasks.board import list_tasks
from sisobus.domain.teams.commands import AddTemplate, ShowStatus
from tests.support.world import ARM_JOB, World, done, kinds, spawn_command

PI = "models: {m: {harness: pi}}\nreasoning_model: m\nzero: {folder: /srv/shop}\n"


def dispatched(world, who="zero"):
    sent = world.do(who, tasks.SendWave())[-1]
    return {one.task: one.agent for one in sent.dispatched}, sent.waiting


def test_a_task_cites_what_authorised_it():
    world = World()
    assert world.refusal("zero", tasks.AddTask("Mine")).code == "no_authority"
    assert (
        world.refusal("zero", tasks.AddTask("Mine", intent=world.id("ada", Send("zero", "Hi.")))).code
        == "unknown_intent"
    )
    intent = world.id("zero", AddIntent("I want a shop."))
    assert world.state.intents.missed
    world.task(who="zero", intent=intent, tracker="LABS-13")
    assert not world.state.intents.missed
    assert world.refusal("ada", tasks.AddTask("Mine")).code == "no_authority"
    world.do("ada", tasks.ClaimTask("t1"))
    part = world.ask("lin", tasks.ShowTask(world.task("A part", "ada")))
    assert (part.id, part.intent, part.tracker) == ("T2", intent, "LABS-13")


def test_one_agent_gets_a_task_and_may_ask_again():
    world = World()
    id = world.task()
    assert kinds(world.do("ada", tasks.ClaimTask(id))) == ["task.assigned"]
    assert world.do("ada", tasks.ClaimTask(id)) == []
    assert world.refusal("lin", tasks.ClaimTask(id)).code == "task_already_claimed"
    assert world.refusal("lin", tasks.FinishTask(id)).code == "not_allowed"
    world.do("ada", tasks.ReleaseTask(id))
    world.do("lin", tasks.ClaimTask(id))
    assert world.standing(id) == ("in_progress", "lin")


def test_a_task_is_blocked_until_all_that_it_comes_after_is_completed_and_zero_is_woken_once():
    world = World(PI)
    first, second = world.task(), world.task()
    later = [world.task(after=[first, second]) for _ in range(2)]
    assert world.refusal("ada", tasks.ClaimTask(later[0])).code == "task_blocked"
    assert world.refusal("zero", tasks.DropTask(first, "No.")).code == "task_needed"
    world.do("operator", tasks.FinishTask(first))
    world.do("operator", tasks.FailTask(second, "It broke."))
    assert (world.standing(later[0]), world.mail("zero")) == (("blocked", None), [])
    world.do("operator", tasks.FinishTask(second))
    assert world.wakers("zero") == ["Ready to go: T3, T4. `sisobus task wave` dispatches what it can."]
    world.task(after=[later[0]])
    world.do("operator", tasks.FinishTask(later[0]))
    assert len(world.mail("zero")) == 1


def test_every_state_is_listed_and_counted():
    world = World()
    ids = [world.task(labels=["odd"] * (number % 2)) for number in range(6)]
    world.do("ada", tasks.ClaimTask(ids[1]))
    world.do("ada", tasks.ClaimTask(ids[2]))
    world.do("ada", tasks.BlockTask(ids[2], "No key."))
    world.do("zero", tasks.FinishTask(ids[3]))
    world.do("zero", tasks.FailTask(ids[4], "Too hard."))
    world.do("zero", tasks.DropTask(ids[5], "Not wanted."))
    states = ["pending", "in_progress", "blocked", "completed", "failed", "dissolved"]
    listed = list_tasks(tasks.ListTasks(), (), world.state, world.context("lin"))
    assert [(one.status, one.note) for one in listed] == list(
        zip(states, ["", "", "No key.", "", "Too hard.", "Not wanted."], strict=True)
    )
    assert world.ask("lin", ShowStatus()).tasks == dict.fromkeys(states, 1)
    odd = list_tasks(tasks.ListTasks(label="odd", ended=1), (), world.state, world.context("lin"))
    assert [one.id for one in odd] == ["T2", "T6"]
    assert world.mail("zero") == ["ada says that T3 is blocked: No key."]
    assert world.refusal("operator", tasks.AddTask("Next", after=[ids[5]])).code == "task_ended"
    world.do("zero", tasks.ReopenTask(ids[2]))
    assert (world.standing(ids[2]), world.mail("ada")) == (
        ("in_progress", "ada"),
        ["T3 is no longer blocked. Go on with it."],
    )


def test_a_wave_fills_the_team_and_zero_is_woken_once_when_room_frees():
    world = World(f"{PI}limits: {{agents: 2}}")
    for _ in range(4):
        world.task()
    sent, waiting = dispatched(world)
    assert (sent, list(waiting)) == ({"T1": "t1", "T2": "t2"}, ["T3", "T4"])
    assert "limit of 2 agents" in waiting["T3"] and world.state.agents["t1"].launch.cwd == "/srv/shop"
    for name in sent.values():
        world.started(name)
        world.take_a_turn(name)
        world.stop(name, "end")
        world.park(name)
    assert [text[:20] for text in world.wakers("zero")] == ["Ready to go: T3, T4."]
    assert dispatched(world) == ({"T3": "t3", "T4": "t4"}, {})
    world.do("zero", Send("t1", "Wake up."))
    assert not world.ask("worker", work.Look("resume", "t1")).due
    world.do("zero", Close("t4"))
    assert world.ask("worker", work.Look("resume", "t1")).due


def test_zero_is_not_woken_for_what_its_own_accept_made_ready():
    world = World(PI)
    world.task(after=[world.task()])
    world.brief("ada", task="T1")
    world.do("ada", done())
    world.do("zero", Accept("ada"))
    assert (len(world.mail("zero")), world.wakers("zero")) == (1, [])


def test_a_domains_tasks_go_to_its_one_owner_in_turn():
    world = World(f"{PI}domains: {{web: {{folder: /srv/web}}}}")
    world.task(domain="web"), world.task(domain="web")
    assert dispatched(world) == ({"T1": "web"}, {"T2": "web is busy with T1"})
    assert world.state.agents["web"].launch.cwd == "/srv/web"
    for command in (spawn_command("bo", domain="web"), AddAgent("bo", domain="web")):
        assert world.refusal("operator", command).code == "domain_owned"
    assert world.refusal("ada", tasks.ClaimTask("T2")).code == "task_already_claimed"
    world.do("worker", work.RecordGone(world.started("web"), "it crashed"))
    world.do("operator", spawn_command("bo", domain="web"))
    assert world.refusal("zero", Resume("web")).code == "domain_owned"


def test_scenario_13_the_parent_of_a_killed_agent_is_told_once_and_its_task_can_be_reassigned():
    world = World(PI)
    ref = world.running("bo", "pi", brief="Build it.")
    world.do("bo", TakeLease(["src"]))
    world.do("worker", work.RecordGone(ref, "its pane was closed"))
    [told] = world.mail("zero")
    assert "bo is gone" in told and "T1" in told
    assert (world.standing("T1"), world.ask("zero", ListLeases())) == (("pending", None), [])
    world.do("zero", tasks.AssignTask("T1", "ada"))
    assert (world.standing("T1"), world.wakers("bo"), len(world.mail("zero"))) == (("in_progress", "ada"), [], 1)


def test_an_agent_that_comes_back_takes_up_its_task_again():
    world = World()
    world.do("worker", work.RecordGone(world.running("bo", "pi", brief="Build it."), "it crashed"))
    world.do("zero", Resume("bo"))
    world.started("bo")
    assert world.standing("T1") == ("in_progress", "bo") and "Build it." in world.mail("bo")[0]


def test_scenario_15_the_brief_of_a_finished_task_is_not_sent_again():
    world = World()
    ref = world.running("bo", brief="Build it.")
    world.hand_over("bo")
    world.do("worker", work.RecordGone(ref, "it crashed"))
    world.do("operator", tasks.FinishTask("T1"))
    world.running("bo")
    assert (world.wakers("bo"), owed(world.state, "bo")) == ([], None)


def test_an_agent_whose_task_is_taken_away_is_told_to_stop():
    world = World()
    world.running("bo", "pi", brief="Build it.")
    world.take_a_turn("bo")
    world.do("zero", tasks.AssignTask("T1", "ada"))
    [told] = world.mail("bo")
    assert told.startswith("Stop work on JOB-") and [job.agent for job in world.state.jobs.values()] == ["ada"]


def test_a_wave_whose_spawn_fails_puts_the_task_back_and_says_why():
    world = World(PI)
    world.task()
    dispatched(world)
    world.do("worker", work.RecordSpawnFailure(world.ref("t1"), "No such program."))
    assert world.standing("T1") == ("pending", None) and "No such program." in world.mail("zero")[0]
    assert dispatched(world)[0] == {"T1": "t1"} and len(world.mail("t1")) == 1


def test_issues_are_imported_once_and_go_to_the_member_of_their_label():
    world = World(f"{PI}labels: {{Security: auditor, bug: integrator, docs: researcher}}")
    world.do("operator", AddTemplate("hotfix"))
    labelled = [["bug"], ["bug", "security"], ["docs"]]
    issues = [tasks.Issue(f"https://example.com/{nth}", "A fault", labels=one) for nth, one in enumerate(labelled)]
    assert [added.agent for added in world.do("zero", tasks.ImportTasks(issues))] == ["integrator", "auditor", None]
    world.do("zero", tasks.FinishTask("T3"))
    assert world.do("operator", tasks.ImportTasks(issues)) == []


def test_a_lease_keeps_out_all_but_its_holders_arms_until_it_expires():
    world = World()
    world.do("operator", AddAgent("bo"))
    world.do("ada", TakeLease(["/srv/src", "/srv/docs/*.md"], minutes=10))
    assert world.refusal("bo", TakeLease(["/srv/free", "/srv/src/a.py"])).code == "path_leased"
    assert world.refusal("bo", ReleaseLease(name="ada")).code == "not_allowed"
    world.do("lin", TakeLease(["/srv/src/a.py"]))
    world.do("ada", TakeLease(["/srv/src"], minutes=10))
    world.do("bo", TakeLease(["/srv/docs/logo.png"]))
    world.later(601)
    world.do("bo", TakeLease(["/srv/src/b.py"]))
    world.do("ada", ReleaseLease(name="lin"))
    assert [lease.agent for lease in world.ask("zero", ListLeases())] == ["bo", "bo"]


@pytest.mark.parametrize(
    ("one", "other", "clash"),
    [
        ("/a/src", "/a/src/b.py", True),
        ("/a/src", "/a/src2", False),
        ("/a", "/a/src/*.py", True),
        ("/a/src/*.py", "/a/src/*.md", False),
        ("/a/src/*.py", "/a/**", True),
        ("/a/src/*", "/a/lib/*", False),
        ("/a/**/*.py", "/a/v1.2", True),
        ("/a/*/b.py", "/a/src", True),
        ("/a/**/*.py", "/a/src/b.md", False),
        ("/a/app/[id]", "/a/app/[id]/page.tsx", True),
        ("/a/app/[id]", "/a/app/i", False),
    ],
)
def test_which_leases_clash(one, other, clash):
    assert overlap(one, other) == overlap(other, one) == clash


def test_a_pattern_is_anchored_and_takes_in_hidden_files():
    assert covers("/a/**/*.py", "/a/.hidden/b.py") and not covers("/a/*.py", "/a/src/b.py")


def test_a_members_task_stays_its_own_when_it_dies():
    world = World(PI)
    world.do("operator", AddTemplate("audit"))
    world.brief("auditor", task=world.task())
    world.do("worker", work.RecordGone(world.started("auditor"), "it crashed"))
    assert dispatched(world)[0] == {"T1": "auditor"}


def test_an_owner_that_a_wave_started_is_closed_with_its_task_and_told_of_a_block():
    world = World(PI)
    world.task()
    dispatched(world)
    world.started("t1")
    world.do("zero", tasks.BlockTask("T1", "Wrong spec."))
    assert world.mail("t1")[-1].startswith("Stop work: zero says")
    world.do("zero", tasks.DropTask("T1", "Not wanted."))
    assert (world.state.agents["t1"].state, world.wakers("zero")) == ("closing", [])


def test_an_owners_own_tasks_are_kept_from_waves_until_it_leaves():
    world = World(PI)
    world.do("ada", tasks.ClaimTask(world.task()))
    world.task(member="ada")
    job, spare = world.task("Count", "ada", description=ARM_JOB), world.task("Later", "ada")
    assert dispatched(world) == ({}, {"T2": "ada is busy with T1"})
    world.do("ada", tasks.AssignTask(job, "lin"))
    world.do("lin", done())
    world.do("ada", Accept("lin")), world.do("ada", done()), world.do("operator", Accept("ada"))
    assert spare in world.wakers("zero")[0]


def test_an_agent_zero_in_a_pane_hears_of_the_operators_new_tasks_once():
    world = World(PI)
    world.running("zero", "pi")
    world.task(), world.task()
    assert len(world.wakers("zero")) == 1


def test_what_a_task_comes_after_can_be_changed_but_not_into_a_circle():
    world = World()
    world.task(after=[world.task(after=[world.task()])])
    assert world.refusal("zero", tasks.ReorderTask("T1", ["T3"])).code == "task_cycle"
    world.do("zero", tasks.ReorderTask("T3"))
    assert world.standing("T3") == ("pending", None)


def test_the_parts_of_a_dropped_task_are_not_offered_for_a_wave():
    world = World(PI)
    world.task()
    dispatched(world)
    world.started("t1")
    part = world.task("A part", "t1")
    world.do("zero", tasks.DropTask("T1", "Not wanted."))
    assert (world.standing(part), world.wakers("zero")) == (("blocked", None), [])
