import pytest
from msgspec.structs import replace

from sisobus.domain import rules
from sisobus.domain.browser.commands import (
    Click,
    ClosePage,
    Cookie,
    ImportCookies,
    OpenPage,
    RecordScreenshot,
    TakeScreenshot,
    TypeText,
)
from sisobus.domain.browser.decide import address_of
from sisobus.domain.gates.commands import Decide, Signal
from sisobus.domain.jobs.commands import Accept, Reject
from sisobus.domain.tasks.commands import ClaimTask
from sisobus.domain.teams.commands import PauseTeam
from sisobus.domain.teams.state import Persona
from tests.support.world import ARM_JOB, World, done, kinds

REQUIRED = "browser: {require_screenshot: true}"
ACTS = (OpenPage("https://shop.example"), Click("e1"), TypeText("e1", "text"))


def shoot(world, who):
    return world.id(who, RecordScreenshot(TakeScreenshot(), "ab" * 32, 100, "https://shop.example/cart?token=1"))


def test_a_handoff_names_its_screenshots_and_no_other_event_will_do():
    world = World("browser: {}")
    job = world.brief("ada")
    shot = shoot(world, "ada")
    for wrong in ("cart.png", world.state.jobs[job].mail_id, shot + "0"):
        assert world.refusal("ada", done(screenshots=[wrong])).code == "unknown_screenshot"
    handoff = world.do("ada", done(screenshots=[shot, shot]))[-1]
    [kept] = handoff.screenshots
    assert (kept.id, kept.path("/data")) == (shot, f"/data/screenshots/{'ab' * 32}.png")
    assert "Screenshot of https://shop.example/cart: " in world.body(handoff)


def test_a_required_screenshot_is_the_owners_own_and_from_this_job():
    world = World(REQUIRED)
    earlier = shoot(world, "ada")
    job = world.brief("ada")
    others = shoot(world, "lin")
    for shots in ([], [earlier], [others]):
        assert world.refusal("ada", done(screenshots=shots)).code == "screenshot_required"
    own = shoot(world, "ada")
    assert len(world.do("ada", done(screenshots=[others, own]))[-1].screenshots) == 2
    world.do("zero", Reject(job, "Add the docs."))
    assert world.do("ada", done(screenshots=[own]))[-1].job == job


def test_work_that_was_claimed_cannot_use_the_screenshot_of_an_earlier_handoff():
    world = World(REQUIRED)
    first, second = world.task(), world.task()
    world.do("ada", ClaimTask(first))
    shot = shoot(world, "ada")
    world.do("ada", done(screenshots=[shot]))
    world.do("zero", Accept("ada", keep=True))
    world.do("ada", ClaimTask(second))
    assert world.refusal("ada", done(screenshots=[shot])).code == "screenshot_required"


def test_an_arm_and_a_failure_need_no_screenshot():
    world = World(REQUIRED)
    world.brief("ada")
    world.brief("lin", ARM_JOB, "ada")
    world.do("lin", done())
    world.do("ada", Accept("lin"))
    assert world.do("ada", done(failed=True))[-1].failed


@pytest.mark.parametrize(("summary", "taken"), [("Built.", False), ("FAILED: no page.", True)])
def test_a_result_line_is_no_way_around_the_screenshot(summary, taken):
    world = World(REQUIRED)
    world.running("bo", "claude")
    job = world.brief("bo")
    world.take_a_turn("bo")
    assert ("handoff.submitted" in kinds(world.answer("bo", f"[RESULT {job}] {summary}"))) == taken
    assert taken or "sisobus handoff --screenshot ID" in world.mail("bo")[-1]


def test_a_held_handoff_keeps_its_screenshot():
    world = World(REQUIRED)
    world.brief("ada")
    shot = shoot(world, "ada")
    asked = world.do("ada", done(screenshots=[shot], confidence=0.6))[0]
    [handoff] = [event for event in world.do("zero", Decide(asked.approval)) if hasattr(event, "screenshots")]
    assert handoff.screenshots[0].id == shot


@pytest.mark.parametrize(
    ("who", "hold", "code"),
    [("operator", PauseTeam(), "team_paused"), ("zero", Signal("integrity", "Odd."), "stopped")],
)
def test_a_held_agent_may_look_and_close_but_not_act(who, hold, code):
    world = World("browser: {}")
    world.do(who, hold)
    assert {world.refusal("ada", act).code for act in ACTS} == {code}
    assert shoot(world, "ada") and kinds(world.do("ada", ClosePage())) == ["browser.used"]
    assert all(world.do("operator", act) for act in ACTS)


def test_a_persona_that_may_not_run_commands_reads_pages_and_changes_none():
    world = World("browser: {}")
    world.state.manifest = replace(world.state.manifest, personas={"reader": Persona(("task",))})
    world.state.agents["ada"].persona = "reader"
    assert world.do("ada", ACTS[0])
    assert {world.refusal(name, act).code for name in ("ada", "lin") for act in ACTS[1:]} == {"not_in_persona"}


@pytest.mark.parametrize("url", ["shop.example", "file:///etc/hostname", "javascript:1", "http://", "http://a:b/", ""])
def test_only_a_web_address_is_opened(url):
    assert World().refusal("ada", OpenPage(url)).code == "invalid_url"


def test_text_past_what_camofox_takes_is_refused():
    assert World().refusal("ada", TypeText("e1", "\n" * 40_000)).code == "text_too_large"
    assert World().refusal("ada", TypeText("e1", "x" * 501, keys=True)).code == "text_too_large"


def test_the_log_has_no_hash_from_which_to_guess_a_secret():
    assert rules.fingerprint(TypeText("e1", "one")) == rules.fingerprint(TypeText("e1", "two"))
    one, two = (ImportCookies([Cookie("sid", value, "shop.example", "/")]) for value in "12")
    assert rules.fingerprint(one) == rules.fingerprint(two)


@pytest.mark.parametrize(
    ("url", "kept"),
    [
        ("https://me:p@ss@shop.example:8443/a@b?password=1#access_token=2", "https://shop.example:8443/a@b"),
        ("http://localhost:3000/#/cart?code=3", "http://localhost:3000/#/cart"),
        ("about:blank", "about:blank"),
    ],
)
def test_an_address_is_kept_without_its_secrets(url, kept):
    assert address_of(url) == kept
