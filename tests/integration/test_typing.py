"""Guarded typing and receipts, against a lookalike of Claude Code that misbehaves on request."""

import pytest

from tests.support.lookalike import RULE, Lookalike
from tests.support.waiting import until

BRIEF = "\n".join(f"Step {n}." for n in range(120))


@pytest.fixture
def zero(team, tmp_path):
    team.apply("escalate_after_minutes: 0.03")
    return Lookalike(team, tmp_path)


@pytest.fixture
def typed(zero):
    zero.lose_the_socket()
    return zero


@pytest.fixture(autouse=True)
def _closed_afterwards(team):
    yield
    team.operator.close_agent(all=True)


def escalation(team):
    [notice] = team.operator.inbox(wait=30)
    return notice.text


def test_scenario_7_a_brief_is_submitted_once_though_enter_is_ignored_for_a_second(team, typed):
    typed.set(deaf=1)
    stored = team.operator.brief("zero", BRIEF)
    team.reaches(stored, "received")
    assert [text.count(BRIEF) for text in typed.submissions()] == [1] and typed.keys().count(BRIEF) == 1


def test_scenario_7_a_box_that_never_takes_enter_is_reported_and_is_not_called_sent(team, typed):
    typed.set(deaf=1000)
    stored = team.operator.brief("zero", BRIEF)
    assert "does not take Enter" in escalation(team)
    assert team.operator.message(stored.id).status == "stored" and typed.keys().count(BRIEF) == 1
    typed.set(deaf=None)
    team.site.tmux("send-keys", "-t", typed.pane, "Enter")
    team.reaches(stored, "received")
    # The worker may press Enter once more at the same moment, and whichever comes second finds the box empty.
    assert [text.count(BRIEF) for text in typed.submissions() if text] == [1]


def test_scenario_8_nothing_is_typed_while_a_draft_is_in_the_box(team, typed):
    team.site.tmux("send-keys", "-t", typed.pane, "-l", "half a")
    until(lambda: "half a" in team.operator.screen("zero").text)
    stored = team.ada.report("After you.")
    assert "holds a draft" in escalation(team) and typed.keys() == "half a"
    team.site.tmux("send-keys", "-t", typed.pane, " sentence", "Enter")
    team.reaches(stored, "received", seconds=5)
    assert [text.split("\n")[1:2] or text for text in typed.submissions()] == ["half a sentence", ["After you."]]


@pytest.mark.parametrize(
    "dialog",
    [
        f"{RULE}\n Do you want to proceed?\n \u276f 1. Yes\n   2. No",
        f"{RULE}\n Shall we dance?\n (a) Gladly  (b) Never",
    ],
    ids=["permission", "unfamiliar"],
)
def test_scenario_9_a_dialog_gets_no_key_though_the_box_is_still_there(team, typed, dialog):
    typed.set(dialog=dialog)
    until(lambda: "?\n" in team.operator.screen("zero").text)
    stored = team.ada.send("zero", "1", urgent=True)
    assert "not recognised" in escalation(team) and typed.keys() == ""
    typed.set(dialog=None)
    team.reaches(stored, "received", seconds=5)


@pytest.mark.parametrize("fault", ["queue", "silent"])
def test_scenario_11_a_withheld_receipt_means_one_wake_up_and_one_escalation(team, zero, fault):
    zero.set(**{fault: 1})
    if fault == "silent":
        zero.lose_the_socket()
    first = team.ada.report("One.")
    team.reaches(first, "sent")
    second = team.ada.report("Two.")
    assert first.id in escalation(team)
    # That outlasts the time after which mail with no trace at all would be given up as lost.
    assert team.refusal("send", "zero", "Three.", "--wait", "12", exit=75)["code"] == "not_yet"
    assert len(zero.from_the_socket() + zero.submissions()) == 1 and len(team.operator.inbox()) == 1
    team.operator.ack(first.id)
    team.reaches(second, "sent")


def test_mail_that_a_changed_channel_swallows_is_typed_as_a_possible_repeat(team, zero):
    zero.set(swallow=1)
    stored = team.ada.send("zero", "Hello?", wait=40)
    trail = [(step.status, step.detail) for step in team.ada.message(stored.id).trail]
    assert [status for status, _ in trail] == ["stored", "sent", "stored", "sent", "received"]
    assert (trail[1][1], trail[3][1]) == ("session socket", "typed")
    assert ["possibly a repeat" in text for text in zero.from_the_socket() + zero.submissions()] == [False, True]
