from datetime import timedelta

import pytest

from sisobus import Refused
from sisobus.domain.effects import work
from sisobus.domain.effects.commands import RetryDeadLetter
from sisobus.domain.effects.owed import owed
from sisobus.domain.effects.queries import dead_letters
from sisobus.domain.messages.commands import Ack, Send
from sisobus.domain.messages.queries import unread
from tests.support.world import World, kinds, spawn_command


@pytest.fixture
def world():
    world = World()
    world.running("zero")
    return world


def test_mail_is_owed_to_a_pane_but_not_to_an_agent_that_pulls(world):
    world.do("lin", Send("all", "Hello."))
    assert (owed(world.state, "zero").ref.kind, owed(world.state, "ada")) == ("deliver", None)


def test_a_backlog_is_one_attempt_and_typed_mail_holds_up_nothing(world):
    seqs = tuple(world.do("ada", Send("zero", text))[0].seq for text in "abc")
    attempt = world.begin("zero")
    assert attempt.messages == seqs
    world.do("worker", work.RecordSent(world.ref("zero"), attempt.seq, "typed", False))
    assert owed(world.state, "zero") is None and len(unread(world.state, "zero")) == 3
    [newer] = world.do("ada", Send("zero", "d"))
    assert world.begin("zero").messages == (newer.seq,)


def test_one_wake_up_is_outstanding_until_its_receipt(world):
    id = world.id("ada", Send("zero", "a"))
    world.do("worker", work.RecordSent(world.ref("zero"), world.begin("zero").seq, "socket", True))
    [newer] = world.do("ada", Send("zero", "b"))
    with pytest.raises(Refused, match="moved on"):
        world.begin("zero")
    world.do("worker", work.RecordReceipt(world.ref("zero"), [id]))
    assert world.begin("zero").messages == (newer.seq,)


def test_an_ack_that_overtakes_the_record_of_the_send_leaves_no_receipt_to_wait_for(world):
    id = world.id("ada", Send("zero", "a"))
    attempt = world.begin("zero")
    world.do("zero", Ack([id]))
    world.do("worker", work.RecordSent(world.ref("zero"), attempt.seq, "socket", True))
    assert (world.state.turns["zero"].handover, world.state.effects) == (None, {})


def test_the_outcome_of_a_superseded_attempt_is_refused(world):
    world.do("ada", Send("zero", "a"))
    first = world.begin("zero")
    world.do("worker", work.Fail(world.ref("zero"), first.seq, "It died."))
    assert world.begin("zero").number == 2
    with pytest.raises(Refused, match="moved on"):
        world.do("worker", work.RecordSent(world.ref("zero"), first.seq, "typed", False))


def test_retries_back_off_and_end_in_a_dead_letter_that_can_be_retried(world):
    world.do("ada", Send("zero", "a"))
    pauses = []
    for _ in range(3):
        events = world.do("worker", work.Fail(world.ref("zero"), world.begin("zero").seq, "No."))
        pauses.append((events[0].retry_at - world.now).total_seconds())
    assert pauses == [0.5, 1, 2]
    assert kinds(events) == ["attempt.failed", "effect.abandoned", "notice.issued"] and events[-1].to == "operator"
    assert owed(world.state, "zero") is None and len(unread(world.state, "zero")) == 1
    world.do("operator", RetryDeadLetter("deliver:zero"))
    assert dead_letters(world.state) == [] and world.begin("zero").number == 1


def test_a_new_life_is_owed_what_the_old_one_never_received(world):
    [mail] = world.do("ada", Send("zero", "a"))
    old = world.ref("zero")
    world.do("worker", work.RecordSent(old, world.begin("zero").seq, "typed", False))
    world.do("worker", work.RecordGone(old, "It exited."))
    world.running("zero")
    assert world.begin("zero").messages == (mail.seq,)
    with pytest.raises(Refused, match="moved on"):
        world.do("worker", work.RecordGone(old, "A late word about the old life."))


def test_a_failed_spawn_takes_back_its_own_brief_and_no_other_mail(world):
    [kept] = world.do("zero", Send("ada", "Kept."))
    world.do("operator", spawn_command("ada", brief="Build it."))
    world.do("worker", work.RecordSpawnFailure(world.ref("ada"), "No such program."))
    assert list(unread(world.state, "ada")) == [kept.seq]


def test_a_retry_does_not_wait_for_a_clock_that_has_gone_back(world):
    world.do("ada", Send("zero", "a"))
    [failed] = world.do("worker", work.Fail(world.ref("zero"), world.begin("zero").seq, "tmux did not answer."))
    effect = owed(world.state, "zero")
    assert (effect.seconds_left(failed.at), effect.seconds_left(failed.at - timedelta(hours=1))) == (0.5, 0)
