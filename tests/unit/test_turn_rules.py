import pytest

from sisobus import Refused
from sisobus.domain.agents.commands import Close, Park
from sisobus.domain.agents.state import Conversation
from sisobus.domain.effects import work
from sisobus.domain.effects.owed import owed
from sisobus.domain.messages.commands import Send
from sisobus.domain.messages.queries import unread
from sisobus.domain.turns.commands import Await
from tests.support.world import World, done, kinds


@pytest.fixture
def world():
    world = World()
    world.running("ada", "claude")
    return world


def test_urgent_mail_passes_an_outstanding_wake_up_and_normal_mail_does_not(world):
    world.do("zero", Send("ada", "first"))
    world.hand_over("ada")
    _, urgent = (world.do("zero", Send("ada", "more", urgent=flag))[0].seq for flag in (False, True))
    assert world.hand_over("ada") == (urgent,)
    with pytest.raises(Refused, match="moved on"):
        world.begin("ada")


def test_an_idle_agent_is_owed_nothing_until_it_is_time_to_park(world):
    world.do("zero", Send("ada", "by the way", quiet=True))
    assert (owed(world.state, "ada").not_before - world.now).total_seconds() == 15 * 60
    world.park("ada")
    world.do("zero", Send("all", "to all", urgent=True))
    assert owed(world.state, "ada") is None
    world.do("zero", Send("ada", "wake up"))
    assert owed(world.state, "ada").ref.kind == "resume"


def test_mail_that_arrives_while_a_worker_looks_stops_the_parking(world):
    world.do("zero", Park("ada"))
    world.do("zero", Send("ada", "one more thing"))
    assert kinds(world.do("worker", work.BeginPark(world.ref("ada"), "at rest"))) == ["park.declined"]


def test_turns_that_die_are_woken_with_backoff_and_then_given_to_the_operator(world):
    world.do("zero", Await("ada", "Do it.", detach=True))
    rests = []
    for turn in range(10):
        world.take_a_turn("ada")
        failed, nudge = world.stop("ada", f"turn {turn}", "failed")
        assert world.stop("ada", f"turn {turn}", "failed") == [] and nudge.to == "ada"
        with pytest.raises(Refused, match="moved on"):
            world.begin("ada")
        rests.append((failed.retry_at - world.now).total_seconds())
        world.later(rests[-1])
    assert rests == [5, 15, 45, 135, 405, 1215, 3600, 3600, 3600, 3600]
    world.take_a_turn("ada")
    events = world.stop("ada", "the last", "failed")
    assert [event.to for event in events if hasattr(event, "to")] == ["operator", "zero"]


def test_the_stop_before_the_waiters_message_is_not_the_one_that_it_waits_for(world):
    world.do("zero", Await("ada", "Do it.", detach=True))
    assert world.stop("ada", "earlier") == []
    world.take_a_turn("ada")
    world.do("lin", Send("ada", "Later mail does not hide a stop."))
    assert kinds(world.stop("ada", "later")) == ["turn.ended", "await.ended", "notice.issued", "await.heard"]
    world.do("zero", Await("ada", detach=True))
    world.take_a_turn("ada")
    assert "await.ended" in kinds(world.stop("ada", "blocked 1", "blocked"))
    world.do("zero", Await("ada", detach=True))
    assert world.stop("ada", "blocked 1", "blocked") == []


def test_a_finished_job_wakes_its_parent_once_however_often_it_was_awaited(world):
    world.do("zero", Await("ada", "Do it.", detach=True))
    world.do("zero", Await("ada", detach=True))
    world.take_a_turn("ada")
    world.do("ada", done())
    world.stop("ada", "done")
    assert [(mail.kind, mail.wakes()) for mail in unread(world.state, "zero").values()] == [
        ("handoff", True),
        ("notice", False),
    ]


def test_closing_all_tells_the_operator_of_mail_between_those_who_are_closed(world):
    world.do("lin", Send("ada", "Unread."))
    world.do("zero", Await("ada", detach=True))
    world.do("operator", Close(all=True))
    assert {name: len(inbox.mail) for name, inbox in world.state.inboxes.items() if inbox.mail} == {"operator": 1}


def test_a_good_turn_ends_the_rest_and_takes_back_the_notice(world):
    world.do("zero", Send("ada", "Do it."))
    world.take_a_turn("ada")
    world.stop("ada", "turn 1", "failed")
    [later] = world.do("zero", Send("ada", "And this."))
    assert kinds(world.stop("ada", "a person's turn")) == ["turn.ended", "message.bounced"]
    assert world.hand_over("ada") == (later.seq,)


def test_a_harness_that_no_longer_shows_its_transcript_is_still_resumed_from_it():
    world = World()
    ref = world.running("ada", "codex")
    assert world.do("worker", work.RecordConversation(ref, Conversation("s1"))) == []
    assert world.do("worker", work.RecordConversation(ref, Conversation("s2")))[0].conversation == Conversation("s2")
