import asyncio
import json
import shlex

import pytest

from sisobus.config import settings
from sisobus.config.home import Home
from sisobus.config.settings import Settings
from sisobus.domain import rules
from sisobus.domain.effects import work
from sisobus.domain.effects.commands import RetryDeadLetter
from sisobus.domain.errors import Refused
from sisobus.domain.gates.commands import Decide, SubmitPlan
from sisobus.domain.messages.commands import Ack, Report, Send
from sisobus.domain.pager.commands import Alarm, RecordPage, ReviewAlarms
from sisobus.domain.state import State
from sisobus.domain.teams.commands import NoteRollback
from sisobus.domain.turns.decide import WAKE_UPS
from sisobus.domain.watchdog.events import RestartAbandoned
from sisobus.hub import paging
from tests.support.pagers import SECRET_PATH, Tray, webhook
from tests.support.world import World, kinds


def raised(world):
    """The kinds of alarm in the page that is now owed."""
    world.do("operator", ReviewAlarms([]))
    return [id.partition(":")[0] for id in page.alarms] if (page := world.state.pager.owed) else []


def paged(world):
    if found := raised(world):
        world.do("operator", RecordPage(world.state.pager.owed.id, None))
    return found


def snag(world, reason="waits at a dialog"):
    world.do("worker", work.RecordSnag(world.ref("ada"), reason))


def stall(world):
    world.do("zero", Send("ada", "Are you there?"))
    world.do("worker", work.RecordStall(world.ref("ada"), "a dialog is open"))


def give_up(world):
    world.do("zero", Send("ada", "Hello."))
    for _ in range(3):
        world.later(100)
        world.do("worker", work.Fail(world.ref("ada"), world.begin("ada").seq, "tmux is gone"))


def crash_loop(world):
    records = rules.stamp([(RestartAbandoned("ada", "exit 1", 6), b"")], world.state, world.context("operator"))
    world.records += records
    rules.fold(world.state, [records[0][0]])


@pytest.fixture
def world():
    (made := World()).running("ada", "claude")
    return made


TROUBLES = {
    "blocked": snag,
    "stuck": stall,
    "approval": lambda world: world.do("ada", SubmitPlan("Drop the table.")),
    "question": lambda world: world.do("zero", Send("operator", "Which one?", urgent=True)),
    "budget": lambda world: world.spend("ada", 51),
    "dead_letter": give_up,
    "crash_loop": crash_loop,
    "notice": lambda world: world.do("operator", NoteRollback(99)),
}


@pytest.mark.parametrize("kind", TROUBLES)
def test_each_trouble_is_paged_once_and_a_replay_does_not_page_again(world, kind):
    assert paged(world) == []
    TROUBLES[kind](world)
    assert set(paged(world)) - {"held"} == {kind}
    world.state = rules.fold(State("labs"), [event for event, _ in world.records])
    world.later(86400)
    assert world.do("operator", ReviewAlarms([])) == []


def test_an_agent_that_api_errors_have_stopped_for_good_is_paged_and_not_before(world):
    world.do("zero", Send("ada", "Go."))
    pages = []
    for turn in range(WAKE_UPS + 1):
        world.take_a_turn("ada")
        world.stop("ada", f"stop {turn}", "failed")
        world.later(3600)
        pages.append(paged(world))
    assert pages == [*[[]] * WAKE_UPS, ["notice"]]


def test_trouble_that_ends_and_comes_back_between_two_looks_is_paged_again(world):
    snag(world), give_up(world)
    assert paged(world) == ["blocked", "dead_letter"]
    snag(world, ""), snag(world)
    world.do("operator", RetryDeadLetter(world.state.effects["deliver:ada"].dead.id)), give_up(world)
    assert paged(world) == ["blocked", "dead_letter"] and len(world.state.pager.raised) == 2


def test_a_dialog_with_mail_behind_it_is_one_page(world):
    snag(world)
    assert paged(world) == ["blocked"]
    stall(world)
    assert paged(world) == []
    snag(world, "")
    assert paged(world) == []


def test_news_and_what_is_read_at_once_page_nobody(world):
    world.do("zero", Report("All is well.")), world.do("zero", Send("operator", "No hurry.", quiet=True))
    world.spend("ada", 41)  # A warning.
    read = world.id("zero", Send("operator", "Hello."))
    assert paged(world) == []
    world.do("operator", Ack([read])), world.later(11)
    assert paged(world) == []
    world.do("zero", Send("operator", "Which one?")), world.later(11)
    assert paged(world) == ["question"]


def test_a_page_keeps_its_id_while_the_pager_is_down_and_is_dropped_once_its_trouble_is_over(world):
    world.do("ada", SubmitPlan("Drop the table."))
    assert raised(world) == ["approval"]
    id = world.state.pager.owed.id
    assert [kinds(world.do("operator", RecordPage(id, "Down."))) for _ in range(2)] == [["pager.failed"], []]
    snag(world)
    assert raised(world) == ["approval"] and world.state.pager.owed.id == id
    world.do("operator", Decide(next(iter(world.state.gates.waiting))))
    assert raised(world) == ["blocked"] and world.do("operator", RecordPage(id, None)) == []


@pytest.mark.parametrize("seconds", [300, -3600])
def test_after_five_pages_the_rest_of_a_storm_goes_as_one_also_if_the_clock_is_set_back(world, seconds):
    counts = [TROUBLES["question"](world) and len(paged(world)) for _ in range(9)]
    world.later(seconds)
    assert [*counts, len(paged(world))] == [1, 1, 1, 1, 1, 0, 0, 0, 0, 4]


def test_a_page_is_short_redacted_and_cannot_ping_a_channel(tmp_path, world):
    (env := tmp_path / "teams/labs/env").parent.mkdir(parents=True)
    env.write_text("DB_PASSWORD=correct-horse-7\n")
    chosen = Settings(pager_url="https://hooks.example.com/a/b")
    text = f"<!channel> @here [docs](http://x.example)\n- \x1b[2J {chosen.pager_url} "
    text += f"{'word ' * 58}correct-horse-7 {'x ' * 99}"

    def compose():
        return paging.compose(Home(tmp_path), chosen, "labs", "p1", world.now, [Alarm("q", "question", text)] * 500)

    page = json.loads(body := compose())
    assert (len(page["alarms"]), page["more"], page["text"].count("\n")) == (10, 490, 11)
    assert page["alarms"][0]["text"].startswith("<!channel> @here") and b"[redacted" in body
    assert not any(word in page["text"] for word in ("<", "@here", "](", "\x1b"))
    assert b"correct-h" not in body and b"hooks.example" not in body
    env.write_bytes(b"\xff")
    assert b"channel" not in compose()


def test_no_failure_gives_the_url_away(tmp_path, world, monkeypatch, caplog):
    def tried(**chosen):
        [one] = asyncio.run(paging.send(Home(tmp_path), Settings(**chosen), "labs", "p1", world.now, []))
        return one.trouble

    caplog.set_level("INFO")
    with webhook() as hook:
        assert tried(pager_url=hook.url) is None
        hook.status = 302
        assert tried(pager_url=hook.url) == "The webhook answered HTTP 302."
        monkeypatch.setattr(paging, "SECONDS", 0.1)
        hook.answering.clear()
        assert "did not answer" in tried(pager_url=hook.url)
        assert "did not end" in tried(pager_command="/bin/sleep 600")
        monkeypatch.undo()
    assert tried(pager_url=hook.url) == "The webhook cannot be reached: ConnectError."
    assert tried(pager_command=f"/bin/ls {hook.url}") == "The command ended with status 2."
    assert "No such file" in tried(pager_command="/no/such/program") and SECRET_PATH not in caplog.text


def test_an_outage_is_paged_once_under_one_id(tmp_path):
    tray, outage = Tray(tmp_path / "tray"), paging.Outage(Home(tmp_path), "hub_down")
    failing = shlex.join(["/bin/sh", "-c", f"{tray.command}; false"])
    told = [asyncio.run(outage.page(Settings(pager_command=one), "Down.")) for one in (failing, *[tray.command] * 2)]
    first, second = tray.pages()
    assert told == [False, True, True] and first == second


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("URL", "hooks.example.com/secret"),
        ("URL", "file:///secret"),
        ("URL", '"https://hooks.example.com/secret"'),
        ("COMMAND", "notify secret"),
        ("COMMAND", "/bin/cat 'secret"),
        ("COMMAND", "/bin/cat >> secret"),
    ],
)
def test_a_bad_setting_is_refused_by_name_and_not_shown(tmp_path, name, value):
    with pytest.raises(Refused, match=f"SISOBUS_PAGER_{name}") as refused:
        settings.load(Home(tmp_path), {f"SISOBUS_PAGER_{name}": value})
    assert "secret" not in refused.value.message
