"""The console's main flows in headless Chromium."""

import json
import re
import shlex
import sys

import pytest
from playwright.sync_api import expect

from tests.support.console import console_link, make_dead_letter
from tests.support.lookalike import Lookalike
from tests.support.pages import PREFIX, proxy, write_everywhere
from tests.support.tabs import DESKTOP, ESCAPES, HOSTILE, PHONE, fits
from tests.support.transcripts import lines, reply
from tests.support.waiting import until


@pytest.fixture
def console(team, tab):
    tab.goto(console_link(team).url)
    expect(tab.locator("h1")).to_have_text("Agents")
    return tab


def press(console, name):
    console.get_by_role("button", name=name, exact=True).click()


def confirm(console, name):
    console.get_by_role("dialog").get_by_role("button", name=name, exact=True).click()


def go(console, view):
    console.locator(f"#tab-{view}").click()
    expect(console.locator(f"#tab-{view}")).to_have_attribute("aria-current", "page")


def test_logging_in_acting_and_logging_out_under_a_prefix_on_another_port(team, tab):
    with proxy(team.operator.info().url) as base:
        made = console_link(team, base)
        assert tab.goto(made.bookmark).status == 401
        expect(tab.get_by_label("Code or token")).to_be_focused()
        tab.keyboard.type(f"{made.code}\n")
        expect(tab.locator("h1")).to_have_text("Agents")
        expect(tab).to_have_url(made.bookmark)
        [cookie] = tab.context.cookies()
        assert (cookie["path"], tab.evaluate("document.cookie")) == (PREFIX.rstrip("/"), "")
        press(tab, "Pause team")
        confirm(tab, "Pause")
        expect(tab.locator(".here .badge")).to_have_text("paused")
        team.operator.resume_team()  # This proxy holds a stream back, so it is polling that finds this.
        expect(tab.locator(".here .badge")).to_have_text("active")
        press(tab, "Log out")
        expect(tab.locator("h1")).to_have_text("Log in")


def test_a_page_on_another_port_cannot_act_though_the_browser_sends_the_cookie(team, console):
    address, before = console.url.partition("?")[0], team.seq()
    with proxy(team.operator.info().url) as base:
        console.goto(base.removesuffix(PREFIX))  # Any page of that server will do.
        assert console.evaluate("localStorage.length") == 0
        body = json.dumps({"team": team.name, "key": "from=elsewhere"}).partition("=")
        field = f"<input name='{body[0]}' value='{body[2]}'>"
        console.set_content(f"<form method=post enctype=text/plain action='{address}?run=team/pause'>{field}</form>")
        with console.expect_navigation() as answer:
            console.locator("input").press("Enter")
    assert "-console=" in answer.value.request.all_headers()["cookie"]
    assert (answer.value.status, team.seq()) == (403, before)


def test_the_overview_and_the_tree_follow_the_team(team, console, tmp_path):
    ada = Lookalike(team, tmp_path, "ada")
    ada.write(lines(reply(output=80_000, model="claude-opus-4-5", cache_read_input_tokens=51_000)))
    expect(console.locator("#agent-ada")).to_contain_text(re.compile(r"running\s+\$2\.03[\s\S]*51,010 in context"))
    expect(console.locator("#branch-zero #branch-ada #agent-lin")).to_be_visible()
    console.get_by_role("link", name="sisobus", exact=True).click()
    card = console.locator(f"#team-{team.name}")
    expect(card).to_contain_text("$2.03")
    team.lin.plan("Drop the table.")
    card.get_by_role("link", name="lin has a plan").click()
    expect(console.locator("#escalated")).to_contain_text("Drop the table.")


def test_raising_a_budget_that_is_used_up(team, console, tmp_path):
    team.apply("budgets: {owner: 1}")
    go(console, "approvals")
    Lookalike(team, tmp_path, "ada").write(lines(reply(output=80_000, model="claude-opus-4-5")))
    expect(console.locator("#budgets")).to_contain_text("ada has used $2.00 of $1.00")
    press(console, "Raise")
    console.keyboard.type("7.5\n")
    expect(console.locator("#budgets")).to_have_count(0)
    assert next(one.limit for one in team.operator.list_budgets() if one.scope == "agent:ada") == 7.5


def test_spawning_watching_messaging_and_closing_an_agent(team, console, tmp_path):
    press(console, "Spawn")
    console.get_by_label("Name", exact=True).fill("echo")
    console.get_by_label("Harness", exact=False).first.select_option("command")
    console.get_by_label("Folder").first.fill(str(tmp_path))
    confirm(console, "Spawn")
    expect(console.get_by_role("alert")).to_contain_text("needs a program")
    script = f"import sys; print({HOSTILE!r}); [print('Heard', line) for line in sys.stdin]"
    console.get_by_label("Arguments").fill(shlex.join([sys.executable, "-c", script]))
    confirm(console, "Spawn")
    expect(console.get_by_role("dialog")).to_be_hidden()
    console.locator("#agent-echo a").click()
    expect(console.locator("#screen")).to_contain_text(HOSTILE[:60])
    console.get_by_label("Message").fill("Good morning.")
    console.keyboard.press("Control+Enter")
    expect(console.locator("#screen")).to_contain_text("Heard Good morning.")
    expect(console.locator("#mail .mine")).to_contain_text("Good morning.")
    expect(console.get_by_label("Message")).to_have_value("")
    press(console, "Park")
    expect(console.locator("#toast.refused")).to_contain_text("echo")
    press(console, "Close")
    console.keyboard.press("Enter")  # The focus is on Cancel.
    assert team.state_of("echo") == "running"
    press(console, "Close")
    confirm(console, "Close echo")
    expect(console.locator("h1")).to_have_text("Agents")
    expect(console.locator("#agent-echo")).to_have_count(0)


def test_parking_and_resuming_an_agent_and_the_team(team, console, tmp_path):
    Lookalike(team, tmp_path, "ada").write(lines(reply()))
    team.reaches(team.operator.send("ada", "Hello."), "received")
    console.locator("#agent-ada a").click()
    for button, state in (("Park", "parked"), ("Resume", "running")):
        press(console, button)
        expect(console.locator("h1 .badge")).to_have_text(state)
    team.operator.close_agent("lin")
    team.operator.close_agent("ada")
    expect(console.locator("#stale")).to_contain_text("no agent 'ada'")
    team.operator.pause_team()
    go(console, "agents")
    press(console, "Resume team")
    expect(console.locator(".here .badge")).to_have_text("active")


def test_a_thread_updates_around_a_draft_and_a_lost_answer_doubles_nothing(team, console):
    first = team.ada.send("operator", "Which database?")
    for number in range(12):
        team.ada.send("operator", f"Thought {number}.", reply_to=first.id)
    go(console, "threads")
    console.get_by_role("link", name="Which database?").click()
    box = console.get_by_label("Message")
    box.press_sequentially("Use gres")
    for _ in "gres":
        box.press("ArrowLeft")
    before = box.bounding_box()["y"]
    team.zero.send("ada", "Any will do.", reply_to=team.ada.send("zero", "And you?", reply_to=first.id).id)
    expect(console.locator("#mail > li").last).to_contain_text("Any will do.")
    assert box.bounding_box()["y"] == pytest.approx(before, abs=2)
    console.keyboard.type("Post")
    console.reload()
    expect(box).to_have_value("Use Postgres")
    expect(console.get_by_label("To", exact=True)).to_have_value("ada")
    console.route("**/console?run=send", lambda route: (route.fetch(), route.abort()), times=1)
    press(console, "Send")
    expect(console.get_by_role("alert")).to_contain_text("Trying again is safe")
    press(console, "Send")
    expect(box).to_have_value("")
    assert [one.text for one in team.ada.inbox() if one.sender == "operator"] == ["Use Postgres"]
    go(console, "inbox")
    press(console, "Mark these 13 read")
    expect(console.locator("#inbox")).to_contain_text("Nothing unread")


def test_a_draft_outlasts_its_login(team, console):
    console.goto(f"{console.url}&view=thread&id=@ada")
    console.get_by_label("Message").fill("Half a thought")
    console.context.clear_cookies()
    team.operator.add_task("It makes the view ask again")
    console.get_by_label("Code or token").fill(console_link(team).code)
    press(console, "Log in")
    expect(console.get_by_label("Message")).to_have_value("Half a thought")


def test_a_double_click_or_a_held_key_acts_once(team, console):
    team.ada.send_many([("operator", "One."), ("operator", "Two.")])
    team.ada.handoff("It is built.", "Tests.", "Nothing.")
    go(console, "inbox")
    marks = console.get_by_role("button", name="Mark read")
    marks.first.click()
    expect(marks).to_have_count(1)
    console.evaluate("window.submits = 0; addEventListener('submit', () => submits++)")
    marks.hover()
    console.mouse.down(click_count=2)
    console.mouse.up(click_count=2)
    assert console.evaluate("submits") == 0
    go(console, "approvals")
    console.evaluate("window.submits = 0; addEventListener('submit', () => submits++)")
    console.get_by_role("button", name="Accept").focus()
    for _ in range(3):
        console.keyboard.down("Enter")
    expect(console.get_by_role("dialog")).to_be_visible()
    assert console.evaluate("submits") == 0


def test_by_keyboard_alone_a_message_becomes_an_intent_and_that_a_task(team, console):
    def tab_to(name):
        label = "(one) => (one.labels?.[0] ?? one).innerText.trim()"
        for _ in range(40):
            console.keyboard.press("Tab")
            focused = console.locator(":focus")
            if focused.count() and focused.evaluate(label).startswith(name):
                return expect(focused).to_have_css("outline-style", "solid")
        pytest.fail(f"Tab does not reach {name}")

    def follow(name):
        tab_to(name)
        with console.expect_navigation():
            console.keyboard.press("Enter")

    follow("Threads")
    tab_to("Message")
    console.keyboard.type("Please add a cart.")
    follow("Send")
    follow("Intents")
    follow("Please add a cart.")
    expect(console.locator("h1 .badge")).to_have_text("missed")
    tab_to("Add a task")
    console.keyboard.type("\nA cart\n")
    expect(console.locator("h1 .badge")).to_have_text("covered")
    expect(console.locator("#add-open")).to_be_focused()
    console.keyboard.type("/cart")
    with console.expect_navigation():
        console.keyboard.press("Enter")
    expect(console.locator("#hits mark").first).to_have_text("cart")


def test_tasks_approvals_handoffs_and_dead_letters(team, console):
    go(console, "tasks")
    team.operator.add_task("A cart")
    console.locator("#column-1").get_by_role("link", name="A cart").click()
    press(console, "Assign")
    console.keyboard.type("ada\n")
    expect(console.locator("h1 .badge")).to_have_text("in progress")
    team.ada.plan("Add an index.")
    team.ada.plan("Drop the table.")
    go(console, "approvals")
    console.locator("#deny-A2-open").click()
    console.keyboard.type("Never")
    team.operator.approve("A1")
    expect(console.locator("#A1")).to_have_count(0)
    console.keyboard.type(" that.")
    confirm(console, "Deny")
    expect(console.locator("#nothing")).to_be_visible()
    assert team.operator.approvals("A2")[0].status == "denied" and "Never that." in team.ada.inbox()[-1].text
    team.ada.handoff("It is built.", "Tests.", "Nothing.")
    expect(console.locator("#handoffs")).to_contain_text("It is built.")
    press(console, "Accept")
    confirm(console, "Accept")
    until(lambda: team.operator.task("T1").status == "completed")
    make_dead_letter(team)
    expect(console.locator("#tab-dead-letters .badge")).to_have_text("1")
    go(console, "dead-letters")
    press(console, "Retry")
    expect(console.locator("#letters")).to_contain_text("Nothing was given up")


def test_the_slider_shows_the_team_as_it_was_and_why(team, console):
    asked = team.zero.send("ada", "How far are you?")
    answer = team.ada.send("zero", "Halfway.", reply_to=asked.id)
    team.operator.close_agent("lin")
    go(console, "history")
    slider = console.get_by_role("slider")
    expect(console.locator("#agent-lin")).to_have_count(0)
    slider.fill(str(answer.seq))
    expect(console.locator(".chain .quote")).to_have_text(["Halfway.", "How far are you?"])
    expect(console.locator("#agent-lin")).to_be_visible()
    console.get_by_role("link", name=f"#{asked.seq}").first.click()
    expect(slider).to_have_value(str(asked.seq))
    slider.press("Home")
    expect(console.locator(".chain")).to_contain_text("team.founded")
    slider.press("ArrowRight")
    team.operator.add_task("It does not move the slider")
    expect(console.locator("#moment")).to_contain_text(f"Event 2 of {team.seq()}")
    expect(slider).to_be_focused()


def test_every_view_fits_a_phone_and_keeps_markup_as_text(team, console):
    write_everywhere(team, f"{HOSTILE} {'W' * 150}", f"{HOSTILE} {ESCAPES} {'W' * 150}")
    base, intent = console.url, team.operator.list_intents()[0].id
    views = ["agents", "agent&id=ada", "inbox", "threads", "thread&id=@ada", "tasks", "task&id=T1", "approvals"]
    views += ["intents", f"intent&id={intent}", "search&q=onerror", "history"]
    for size, scheme in ((PHONE, "dark"), (DESKTOP, "light")):
        console.set_viewport_size(size)
        console.emulate_media(color_scheme=scheme)
        for view in views:
            console.goto(f"{base}&view={view}")
            assert fits(console) and "onerror=alert(1)>" in console.text_content("main"), view
            assert (console.locator("img").count(), console.locator("script").count()) == (0, 1)


def test_more_tabs_than_the_browser_has_connections_all_stay_live(team, console):
    tabs = [console, *[console.context.new_page() for _ in range(7)]]
    for one in tabs[1:]:
        one.goto(console.url, timeout=10_000)
    team.operator.add_agent("new")
    for one in tabs:
        expect(one.locator("#agent-new")).to_be_visible()
    console.context.set_offline(True)
    expect(tabs[-1].locator("#stale")).to_be_visible()
    console.context.set_offline(False)
    expect(tabs[-1].locator("#stale")).to_be_hidden()
    team.operator.log_out()
    expect(tabs[-1].locator("h1")).to_have_text("Log in")
