import pytest

from sisobus import Refused
from sisobus.domain import limits
from sisobus.domain.agents.commands import Close
from sisobus.domain.ids import id_of, seq_of
from sisobus.domain.jobs.commands import Brief
from sisobus.domain.messages.commands import Ack, ReadInbox, Report, Send, SendMany
from sisobus.domain.messages.queries import unread, visible
from tests.support.world import World, done, kinds


def code_of(world, who, command):
    with pytest.raises(Refused) as refused:
        world.do(who, command)
    return refused.value.code


@pytest.mark.parametrize("command", [Report, done])
@pytest.mark.parametrize(("who", "to"), [("lin", "ada"), ("ada", "zero"), ("zero", "operator")])
def test_news_goes_to_the_parent(command, who, to):
    event = World().do(who, command("Done."))[-1]
    assert (event.sender, event.to) == (who, to)


def test_a_report_is_caused_by_the_newest_brief():
    world = World()
    world.do("operator", Brief("ada", "First."))
    brief = world.do("zero", Brief("ada", "Second."))[-1]
    assert world.do("ada", Report("Done."))[0].cause == brief.seq


@pytest.mark.parametrize("command", [Brief("ada", "Do it."), Close("ada")])
@pytest.mark.parametrize("who", ["ada", "lin"])
def test_only_someone_above_an_agent_briefs_or_closes_it(command, who):
    assert code_of(World(), who, command) == "not_allowed"


def test_a_reply_acks_the_question_and_stays_in_its_thread():
    world = World()
    question = world.id("ada", Send("zero", "Which?"))
    received, answer = world.do("zero", Send("ada", "That.", question))
    assert (received.evidence, unread(world.state, "zero")) == ("reply", {})
    assert world.do("ada", Send("zero", "Why?", id_of(answer)))[-1].thread == question


def test_a_broadcast_is_one_event_in_every_inbox_but_the_senders():
    world = World()
    [event] = world.do("ada", Send("all", "Lunch."))
    world.do("lin", Ack([id_of(event)]))
    assert [name for name in ("zero", "ada", "lin") if unread(world.state, name)] == ["zero"]


def test_acking_twice_is_harmless_and_acking_for_another_is_not_allowed():
    world = World()
    id = world.id("ada", Send("zero", "Hello."))
    assert code_of(world, "lin", Ack([id])) == "not_allowed"
    assert kinds(world.do("zero", Ack([id, id]))) == ["message.received"]
    assert world.do("zero", Ack([id])) == []


def test_an_id_from_another_history_names_nothing():
    world = World()
    foreign = f"m{seq_of(world.id('ada', Send('zero', 'Hello.')))}-0123456789abcd"
    assert code_of(world, "zero", Ack([foreign])) == "unknown_message"
    assert code_of(world, "zero", Send("ada", "Hi.", foreign)) == "unknown_message"


def test_taken_mail_comes_back_when_its_time_is_up():
    world = World()
    world.do("ada", SendMany([("zero", "one"), ("zero", "two")]))
    [first] = world.do("zero", ReadInbox(limit=1, take=True, hide_for=30))
    assert [mail.seq for mail in visible(world.state, "zero", world.now, None)] == [first.messages[0] + 1]
    world.later(30)
    assert len(visible(world.state, "zero", world.now, None)) == 2


def test_a_full_inbox_refuses_by_name_however_it_is_addressed(monkeypatch):
    monkeypatch.setattr(limits, "INBOX_MESSAGES", 2)
    world = World()
    assert code_of(world, "ada", SendMany([("zero", "1"), ("all", "2"), ("labs/zero", "3")])) == "inbox_full"
    world.do("ada", SendMany([("zero", "1"), ("zero", "2")]))
    for command in (Send("zero", "3"), Send("all", "3"), Report("3")):
        assert code_of(world, "ada", command) == "inbox_full"


def test_closing_bounces_unread_mail_and_tells_each_sender_once():
    world = World()
    world.do("ada", SendMany([("lin", "one"), ("lin", "two")]))
    world.do("zero", Send("lin", "three"))
    _, bounced, *notices, _ = world.do("ada", Close("lin"))
    assert (len(bounced.messages), [notice.to for notice in notices]) == (3, ["ada", "zero"])
    assert code_of(world, "ada", Send("lin", "four")) == "unknown_recipient"


def test_an_agent_with_others_under_it_is_not_closed():
    assert code_of(World(), "operator", Close("ada")) == "has_children"


@pytest.mark.parametrize(("who", "to"), [("ada", "ops/zero"), ("zero", "ops/ada")])
def test_across_teams_only_roots_talk(who, to):
    assert code_of(World(), who, Send(to, "Hello.")) == "not_allowed"


@pytest.mark.parametrize(("step", "back"), [(-1, 0), (-3600, 1)])
def test_taken_mail_does_not_wait_out_a_long_step_back_of_the_clock(step, back):
    world = World()
    world.do("ada", Send("zero", "one"))
    world.do("zero", ReadInbox(take=True, hide_for=30))
    world.later(step)
    assert len(visible(world.state, "zero", world.now, None)) == back
