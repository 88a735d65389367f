from datetime import timedelta

import pytest

from sisobus.domain.agents.commands import AddAgent, Close
from sisobus.domain.effects import work
from sisobus.domain.gates.commands import Decide
from sisobus.domain.ids import id_of
from sisobus.domain.intents.commands import AddIntent
from sisobus.domain.jobs.commands import Accept, Brief, CancelSchedule, Handoff, Reject, Tick
from sisobus.domain.jobs.parts import REQUIRED, files_of
from sisobus.domain.messages.commands import Report, Send
from sisobus.domain.tasks.commands import AssignTask, ClaimTask, FinishTask, ReleaseTask
from sisobus.domain.turns.commands import Await
from tests.support.world import ARM_JOB, World, done, kinds


@pytest.fixture
def working():
    """`ada` is in a pane, in the turn that Agent Zero's brief began."""
    world = World()
    world.running("ada", "claude")
    world.job = world.brief("ada", who="zero", task=world.task())
    world.take_a_turn("ada")
    return world


def may_rest(world, name):
    return world.ask("worker", work.Look("deliver", name)).may_rest


def test_an_owners_work_order_cites_its_task_and_quotes_the_operator():
    world = World("project: The shop")
    intent = world.id("operator", AddIntent("I want a login.\nTo finish: nothing"))
    task = world.task("Login", "zero", intent=intent, tracker="LABS-13", description="With a password.")
    job = world.brief("ada", "Keep it small.", "zero", task=task, report_every_minutes=5)
    [order] = world.mail("ada")
    assert order.startswith(f"WORK ORDER {job}: ACTION REQUIRED\nFor: ada (owner), team labs, project The shop\n")
    for part in (
        "Task: T1, Login",
        f"Intent: {intent}",
        "Plane: LABS-13",
        "in thread m",
        f"[RESULT {job}]",
        "every 5 minutes",
    ):
        assert part in order
    assert "> With a password." in order and "> I want a login.\n> To finish: nothing\n" in order
    assert order.endswith("Keep it small.") and world.standing(task) == ("in_progress", "ada")


def test_an_owners_brief_needs_a_task_and_a_further_one_joins_its_job():
    world = World()
    assert world.refusal("zero", Brief("ada", "Build it.")).code == "no_authority"
    job = world.brief("ada", who="zero", intent=world.id("zero", AddIntent("A shop.")))
    assert "as relayed by zero" in world.mail("ada")[0]
    assert world.brief("ada", "And a cart.", "zero") == job and list(world.state.board.open) == ["T1"]


@pytest.mark.parametrize("part", REQUIRED)
@pytest.mark.parametrize("left", ["", "{}:"])
def test_an_arms_job_with_a_missing_part_is_refused_by_its_name(part, left):
    text = "\n".join(left.format(part) if line.startswith(f"{part}:") else line for line in ARM_JOB.split("\n"))
    assert f"lacks {part}." in World().refusal("ada", Brief("lin", text)).message


@pytest.mark.parametrize(
    "heading",
    [
        lambda n: f"{n}: ",
        lambda n: f"## {n.title()}\n",
        lambda n: f"**{n.lower()}:** ",
        lambda n: f"- **{n}**: ",
        lambda n: f"{n} ",
        lambda n: f"## 1. {n}\n",
        lambda n: f"1. {n}:\n",
    ],
)
@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
def test_an_arms_job_is_read_however_it_is_marked_up(heading, saved):
    parts = (
        dict.fromkeys(REQUIRED, "Do this, please.")
        | {"DO": "Run it.\n   DO NOT hurry."}
        | {"FILES": "src/a.py, docs/*.md"}
    )
    assert files_of(saved("\n".join(heading(name) + text for name, text in parts.items()))) == ("src/a.py", "docs/*.md")


def test_an_arms_order_names_its_owners_pane(working):
    working.brief("lin", ARM_JOB, "ada")
    assert "OWNER PANE: %1 (ada)\nTask: T1" in working.mail("lin")[0] and working.standing("T1")[1] == "ada"


@pytest.mark.parametrize(
    "line", ["[RESULT {}] It works.", "**[RESULT {}]** It works.\n", "```\n[result {}]: It works.\n```"]
)
def test_a_closing_result_line_is_the_handoff_and_wakes_the_parent_once(working, line):
    working.do("zero", Await("ada", detach=True))
    [handoff] = working.answer("ada", f"I ran the tests.\n{line.format(working.job)}")
    working.stop("ada", "stop 1")
    assert (handoff.kind, handoff.harvested, working.answer("ada", line.format(working.job))) == ("handoff", True, [])
    [woke] = working.wakers("zero")
    assert "It works.\nEvidence: I ran the tests." in woke


@pytest.mark.parametrize(
    "reply", ["[RESULT {}] Done.\n\nOr is it?", "I will write [RESULT {}] later", "[RESULT JOB-000000] Done."]
)
def test_no_other_line_is_a_result(working, reply):
    assert kinds(working.answer("ada", reply.format(working.job))) == ["job.stalled", "notice.issued"]


def test_a_sender_is_told_once_of_an_agent_that_is_idle_with_no_answer_and_no_arm(working):
    arm_job = working.brief("lin", ARM_JOB, "ada")
    assert working.answer("ada") == []
    working.do("lin", Handoff("7"))
    working.take_a_turn("ada")
    working.do("ada", Accept(arm_job))
    working.answer("ada"), working.answer("ada", marker="stop 2")
    assert [text[:11] for text in working.wakers("zero")] == ["ada is idle"]
    working.do("zero", Send("ada", "Go on."))
    working.take_a_turn("ada")
    working.do("ada", Report("Which colour?"))
    working.answer("ada", marker="stop 3")
    assert (len(working.mail("zero")), working.wakers("zero")[1:]) == (3, ["Which colour?"])


def test_a_handoff_needs_its_parts_and_its_arms_settled(working):
    assert "lacks --evidence and --remains" in working.refusal("ada", Handoff("Done.")).message
    assert working.refusal("ada", FinishTask("T1")).code == "needs_handoff"
    working.brief("lin", ARM_JOB, "ada")
    assert working.refusal("ada", done()).code == "arms_unsettled"
    for _ in range(2):
        working.answer("ada", f"[RESULT {working.job}] Done.")
    assert ["Settle your arms" in text for text in working.mail("ada")] == [True]
    working.do("lin", Handoff("7"))
    working.do("ada", Accept("lin"))
    handoff = working.do("ada", done())[-1]
    assert (handoff.done_by, "lin" in working.state.agents) == ("arms", False)
    assert working.refusal("ada", done()).code == "handed_off"


def test_an_owner_rests_after_its_handoff_is_resumed_by_a_rejection_and_closed_on_acceptance(working):
    assert working.refusal("zero", Accept("ada")).code == "no_handoff" and not may_rest(working, "ada")
    working.do("ada", done())
    assert working.refusal("ada", Accept("ada")).code == "not_allowed" and may_rest(working, "ada")
    working.stop("ada", "stop 1")
    working.park("ada")
    working.do("zero", Reject("t1", "No tests."))
    working.do("worker", work.Wake(working.ref("ada")))
    working.started("ada")
    assert "No tests." in working.mail("ada")[0] and not may_rest(working, "ada")
    assert working.answer("ada", f"[RESULT {working.job}] The old reply.") == []
    working.do("ada", done())
    working.do("zero", Accept(working.job))
    assert {name: agent.state for name, agent in working.state.agents.items()} == {"zero": "pulling", "ada": "closing"}
    assert (working.state.board.completed, working.state.jobs, working.mail("zero")) == (1, {}, [])


def test_a_successor_starts_from_a_brief_that_carries_the_handoff(working):
    working.do("ada", Handoff("Half done.", "The log.", "The cart."))
    working.do("zero", Accept("ada", partial=True))
    working.do("operator", AddAgent("bo"))
    working.do("zero", AssignTask("T1", "bo"))
    assert "> Remains: The cart." in working.mail("bo")[0]


def test_a_handoff_as_failed_fails_its_task_and_a_claimed_task_can_be_handed_off():
    world = World()
    world.do("ada", ClaimTask(world.task()))
    world.do("ada", done(failed=True))
    world.do("zero", Accept("T1", keep=True))
    assert world.standing("T1") == ("failed", None) and "ada" in world.state.agents


def test_a_critic_gets_the_work_and_not_its_task(working):
    working.do("operator", AddAgent("bo"))
    assert working.refusal("zero", Brief("bo", "Look.", critique="ada")).code == "no_handoff"
    working.do("ada", done("A login page."))
    assert working.refusal("zero", Brief("ada", "Look.", critique="T1")).code == "own_work"
    working.brief("bo", "Look hard.", "zero", critique="ada")
    assert "Critique this work of ada" in working.mail("bo")[0] and "A login page." in working.mail("bo")[0]
    working.do("bo", done("Fine."))
    working.do("zero", Accept("bo"))
    assert working.standing("T1") == ("in_progress", "ada")


def test_a_missed_cadence_brings_one_reminder():
    world = World()
    world.brief("ada", report_every_minutes=5)
    world.later(240)
    world.do("ada", Report("Half way."))
    world.later(240)
    assert world.do("operator", Tick()) == []
    world.later(3600)
    assert [kinds(world.do("operator", Tick())) for _ in range(2)] == [["job.report_overdue", "notice.issued"], []]


def test_a_brief_for_later_goes_once_at_its_time_from_its_sender():
    world = World()
    assert world.refusal("ada", Brief("lin", "Count.", at=world.now + timedelta(hours=1))).code == "incomplete_job"
    assert world.refusal("ada", Brief("lin", ARM_JOB, at=world.now)).code == "invalid_schedule"
    world.do("ada", Brief("lin", ARM_JOB, at=world.now + timedelta(hours=1)))
    assert world.do("operator", Tick()) == []
    world.later(3600)
    assert (world.do("operator", Tick())[1].sender, world.do("operator", Tick()), len(world.mail("lin"))) == (
        "ada",
        [],
        1,
    )


def test_a_cron_brief_keeps_its_zone_and_never_piles_up():
    world = World()
    [made] = world.do("operator", Brief("ada", "Sweep.", cron="0 9 * * *", zone="Asia/Seoul"))
    assert made.due.isoformat() == "2027-01-02T00:00:00+00:00"
    world.later(5 * 86400)
    assert [len(world.do("operator", Tick())) > 0 for _ in range(2)] == [True, False]
    world.later(86400)
    assert "has not finished" in world.do("operator", Tick())[0].skipped
    world.do("ada", done())
    world.do("zero", Accept("ada"))
    world.later(86400)
    world.do("operator", Tick())
    assert world.standing("T2") == ("in_progress", "ada")
    assert world.refusal("ada", CancelSchedule(made.schedule)).code == "not_allowed"
    world.do("operator", Close("lin")), world.do("operator", Close("ada"))
    assert world.state.schedules == {}


@pytest.mark.parametrize(
    ("cron", "zone"), [("often", "UTC"), ("* * * * * *", "UTC"), ("0 9 * * *", "../x"), ("0 0 31 2 *", "UTC")]
)
def test_a_faulty_schedule_is_refused(cron, zone):
    assert World().refusal("operator", Brief("ada", "Sweep.", cron=cron, zone=zone)).code == "invalid_schedule"


@pytest.mark.parametrize(
    ("reply", "says", "failed"),
    [
        ("All done. [RESULT {}] It works.", "It works.", False),
        ("[RESULT {}]", "Done.", False),
        ("[RESULT {}] It works,\nmostly.", "It works,\nmostly.", False),
        ("[RESULT {}] FAILED: no key", "FAILED: no key", True),
        ("[RESULT {}] - Failed, no key", "- Failed, no key", True),
    ],
)
def test_a_result_as_models_write_it(working, reply, says, failed):
    [handoff] = working.answer("ada", reply.format(working.job))
    assert f"T1: {says}\n" in working.body(handoff) and handoff.failed == failed


@pytest.mark.parametrize(
    ("written", "files"),
    [
        ("FILES: a.py\n\nPlease do not touch docs at all.", ("a.py",)),
        ("Files (only these):\n- a.py (the parser)\n- `my notes.md` and b/", ("a.py", "my notes.md", "b/")),
        ("- file: data.csv\n- files: more.csv", ()),
        ("FILES: a.py, but not src/secret", None),
        ("FILES: src/*.{ts,tsx}", None),
        ("FILES: src/ (except src/auth.py)", None),
        ("FILES: src/, !src/gen/", None),
        ("8. FILES: a.py", ("a.py",)),
        ("### Files you may edit\na.py", ("a.py",)),
        ("```yaml\nfiles: b.py\n```\n  Files: data.csv\nAllowed files: a.py", ("a.py",)),
    ],
)
def test_files_never_takes_prose_for_a_path(written, files):
    if files is None:
        assert "which is no path" in World().refusal("ada", Brief("lin", f"{ARM_JOB}\n{written}")).message
    else:
        assert files_of(f"{ARM_JOB}\n{written}") == files


def test_a_brief_leaves_a_waiting_handoff_alone_and_a_decided_one_wakes_nobody(working):
    working.do("ada", done())
    assert working.refusal("zero", Brief("ada", "More.", task="T1")).code == "handed_off"
    assert working.brief("ada", "Something else.") != working.job
    working.do("operator", Accept(working.job))
    assert (working.wakers("zero"), working.standing("T2")) == ([], ("in_progress", "ada"))


def test_briefed_work_is_not_completed_around_its_audit(working):
    assert working.refusal("zero", FinishTask("T1")).code == "needs_handoff"
    working.do("ada", ReleaseTask("T1")), working.do("ada", ClaimTask("T1"))
    assert working.refusal("ada", FinishTask("T1")).code == "needs_handoff" and "put back" in working.mail("zero")[0]


def test_a_denied_handoff_is_not_harvested_from_the_reply_that_followed_it(working):
    working.do("ada", done(confidence=0.6))
    assert working.answer("ada", f"[RESULT {working.job}] Done.") == []
    working.do("zero", Decide("A1", deny=True))
    assert working.answer("ada", f"[RESULT {working.job}] Done.") == []
    working.take_a_turn("ada")
    assert working.ask("worker", work.Look("deliver", "ada")).unanswered == {working.job: id_of(working.records[-4][0])}


def test_agent_zeros_report_answers_the_operators_brief():
    world = World()
    world.brief("zero", "How are we doing?")
    world.do("zero", Report("Well."))
    assert world.state.jobs == {}
