"""The team page in headless Chromium."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

from sisobus.domain.browser.commands import OpenPage, TakeScreenshot
from sisobus.domain.text import printable
from tests.support import camofox
from tests.support.lookalike import Lookalike
from tests.support.pages import PREFIX, link, proxy, say, write_everywhere
from tests.support.tabs import DESKTOP, ESCAPES, HOSTILE, PHONE, fits
from tests.support.transcripts import lines, reply


def test_logging_in_bookmarking_and_logging_out_under_a_prefix(team, tab):
    with proxy(team.operator.info().url) as base:
        made = link(team, base)
        assert tab.goto(made.bookmark).status == 401
        expect(tab.get_by_label("Code or token")).to_be_focused()
        tab.keyboard.type("wrong\n")
        expect(tab.get_by_role("alert")).to_contain_text("not valid")
        tab.get_by_label("Code or token").fill(made.code.lower())
        tab.keyboard.press("Enter")
        expect(tab.locator("h1")).to_contain_text(team.name)
        [cookie] = tab.context.cookies()
        assert (tab.url, cookie["path"], tab.evaluate("document.cookie")) == (made.bookmark, PREFIX.rstrip("/"), "")
        team.operator.add_task("Through the proxy")
        expect(tab.locator("#T1")).to_be_visible()
        tab.get_by_text("All teams").click()
        tab.locator(f"a[href='./{team.name}.html']").click()
        tab.get_by_text("Log out").click()
        expect(tab.locator("h1")).to_have_text("Log in")
        assert tab.goto(link(team, base).url).status == 200 and tab.url == made.bookmark


def test_the_page_shows_what_status_and_cost_say(team, tab, tmp_path):
    team.apply("tracker: {url: 'http://127.0.0.1:9', workspace: acme, project: LABS}")
    ada, opus = Lookalike(team, tmp_path, "ada"), "claude-opus-4-5"
    ada.write(lines(reply(model="homemade"), reply(output=80_000, model=opus, cache_read_input_tokens=51_000)))
    intent = team.operator.add_intent("Add a cart, and fix the login.").id
    team.operator.add_task("A cart", intent=intent, passage="Add a cart", tracker="LABS-13")
    tab.goto(link(team).url)
    expect(tab.locator(".figure")).to_have_text(["1", "51,010", "$2.03"])
    expect(tab.locator(".tree li:has(> #agent-zero) li:has(> #agent-ada) #agent-lin")).to_be_visible()
    expect(tab.locator(".chart g title")).to_contain_text("$2.03 + unpriced")
    assert tab.locator(".chart .latest").bounding_box()["height"] > 50 and "$0" not in tab.inner_text("#cost")
    row = tab.locator(f"#missed #{intent}")
    expect(row.locator(".badge, mark")).to_have_text(["partly missed", "and fix the login."])
    expect(row.get_by_text("LABS-13")).to_have_attribute("href", "http://127.0.0.1:9/acme/browse/LABS-13/")
    tab.set_viewport_size({"width": 300, "height": 640})  # So narrow that one of the labels wraps.
    assert len({figure.bounding_box()["y"] for figure in tab.locator(".figure").all()}) == 1 and fits(tab)
    team.apply("{}")


def test_markup_and_escapes_stay_text_and_nothing_overflows_in_light_or_dark(team, tab):
    text = f"{HOSTILE} {ESCAPES} {'W' * 150}"
    write_everywhere(team, f"{HOSTILE} {'W' * 150}", text)
    tab.goto(link(team).url)
    tab.evaluate("document.querySelectorAll('details').forEach((fold) => (fold.open = true))")
    for section in ("#glance", "#tasks", "#handoffs", "#digest", "#intents"):
        assert HOSTILE in tab.inner_text(section), section
    assert printable(text) in tab.inner_text("#intents") and not {*"\x1b\x07\u202e"} & {*tab.content()}
    assert (tab.locator("img").count(), tab.locator("script").count()) == (0, 1)
    backgrounds = set()
    for size, scheme in ((PHONE, "light"), (PHONE, "dark"), (DESKTOP, "dark")):
        tab.set_viewport_size(size)
        tab.emulate_media(color_scheme=scheme)
        backgrounds.add(tab.evaluate("getComputedStyle(document.body).backgroundColor"))
        assert fits(tab)
    assert len(backgrounds) == 2
    tab.get_by_role("searchbox").fill("<img src")
    expect(tab.locator("#found li")).to_have_count(2)
    assert tab.locator("img").count() == 0


def test_an_open_page_follows_changes_and_keeps_the_readers_place(team, tab):
    say(team, [f"Wish number {number}, please." for number in range(60)])
    tab.goto(link(team).url)
    tab.locator("#missed-earlier > summary").press("Enter")
    row = tab.locator("#ledger li", has_text="Wish number 45,")
    row.evaluate("(row) => row.scrollIntoView({block: 'center'})")
    before = row.bounding_box()["y"]
    for number in range(3):
        team.operator.add_task(f"It makes the board taller, {number}")
    team.operator.add_intent("And one more wish.")
    expect(tab.locator("#missed li").first).to_contain_text("And one more wish.")
    assert row.bounding_box()["y"] == pytest.approx(before, abs=2)
    expect(tab.locator("#missed-earlier > summary")).to_be_focused()
    tab.get_by_role("searchbox").fill("more WISH")
    team.operator.add_intent("No more wishes.")
    expect(tab.locator("#found li")).to_have_count(2)
    team.operator.add_task("The ledger stays as it is")
    expect(tab.locator("#T4")).to_be_attached()
    assert tab.locator("#ledger li").count() == 62
    tab.context.set_offline(True)
    expect(tab.locator("#behind")).to_be_visible()
    tab.context.set_offline(False)
    expect(tab.locator("#behind")).to_be_hidden()


def test_a_handoffs_screenshot_is_shown_by_the_hub_and_left_out_of_a_copy(team, tab, tmp_path):
    camofox.give_browser(team, camofox.stand_in(tmp_path / "camofox"))
    team.ada.call(OpenPage("https://shop.example/cart"))
    shot = team.ada.call(TakeScreenshot())
    team.ada.handoff("Built.", "It shows.", "Nothing.", screenshots=[shot.id])
    team.apply("{}")
    with tab.expect_response(lambda answer: shot.sha256 in answer.url) as picture:
        tab.goto(link(team).url)
        tab.get_by_alt_text("Screenshot 1").scroll_into_view_if_needed()
    assert picture.value.body() == Path(shot.path).read_bytes()
    tab.goto(Path(team.json("render", tmp_path)["path"]).as_uri())
    expect(tab.get_by_alt_text("Screenshot 1")).to_be_hidden()


def test_a_rendered_file_stands_alone_and_reads_without_script(team, chromium, tab, tmp_path):
    say(team, [f"Wish number {number}, please." for number in range(20)])
    address = Path(team.json("render", tmp_path)["path"]).as_uri()
    tab.goto(address)
    expect(tab.get_by_role("searchbox")).to_be_visible()
    expect(tab.get_by_text("Log out")).to_be_hidden()
    with chromium.new_context(java_script_enabled=False, viewport=PHONE) as context:
        plain = context.new_page()
        plain.goto(address)
        plain.get_by_text("12 earlier").last.press("Enter")
        expect(plain.locator("#ledger").get_by_text("Wish number 0,")).to_be_visible()
        expect(plain.get_by_role("searchbox")).to_be_hidden()


def test_ten_thousand_intents_load_quickly_and_each_can_be_found(team, tab):
    say(team, [f"Wish number {number}, {'with some more words ' * 8}" for number in range(10_000)])
    tools_of_tab = tab.context.new_cdp_session(tab)
    tools_of_tab.send("Performance.enable", {"timeDomain": "threadTicks"})
    tab.goto(link(team).url, timeout=120_000)
    used = {one["name"]: one["value"] for one in tools_of_tab.send("Performance.getMetrics")["metrics"]}
    assert 0 < used["TaskDuration"] < 2  # Seconds of CPU, which other load does not stretch.
    assert tab.evaluate("document.querySelectorAll('#ledger li').length") == 10_000
    tab.locator("#search").fill("number 17,")
    expect(tab.locator("#found li")).to_have_count(50)
    tab.locator("#search").fill("number 4321,")
    expect(tab.locator("#found li")).to_be_visible()
