"""The ledger, and what counts as acting on an intent."""

from datetime import timedelta

import pytest

from sisobus.domain.agents.commands import Spawn
from sisobus.domain.effects.work import RecordSpawnFailure
from sisobus.domain.ids import id_of, seq_of
from sisobus.domain.intents import coverage
from sisobus.domain.intents.commands import (
    AddIntent,
    CaptureIntents,
    DismissIntents,
    HearPrompt,
    RestoreIntents,
    Say,
    Utterance,
)
from sisobus.domain.intents.events import intent_mark
from sisobus.domain.intents.passages import is_chatter
from sisobus.domain.jobs.commands import Accept
from sisobus.domain.messages.commands import Send
from sisobus.domain.messages.envelope import wrap
from sisobus.domain.messages.queries import message_from
from sisobus.domain.tasks.commands import AddTask
from tests.support.world import World, done, kinds, spawn_command

FIVE = "Five things:\n1. Add a cart, and\n2. fix the login.\n3. Drop IE. Also write docs, then ship it. Thanks!"


def capture(world, *texts, **more):
    """Each text is `IDENTITY TEXT`."""
    said = [Utterance(text.partition(" ")[0], world.now, text.partition(" ")[2], **more) for text in texts]
    return [event.id for event in world.do("worker", CaptureIntents("claude", "s1", "/s1.jsonl", said, "zero"))]


def traced(world, id):
    seq = seq_of(id)
    return coverage.trace(seq, world.marked(intent_mark(seq)), world.state, world.context("operator"))


def missed(world):
    return [world.records[seq - 1][1].decode() for seq in world.state.intents.open()]


def test_capturing_twice_or_a_fork_adds_nothing_and_saying_it_twice_is_two():
    world = World()
    assert len(capture(world, "a continue", "b continue", "b continue")) == 2
    assert (capture(world, "a continue", "b continue"), len(capture(world, "a continue", "c Ship it."))) == ([], 1)
    assert missed(world) == ["Ship it."]


@pytest.mark.parametrize("text", ["yes", "Continue.", "ok, go ahead!", "\U0001f44d", "2", "thank you", "\ub124"])
def test_chatter_is_never_missed(text):
    assert is_chatter(text)


@pytest.mark.parametrize(
    "text",
    [
        "yes, but in blue",
        "stop",
        "no tests",
        "do 2 and 3",
        "no, keep it",
        "$50",
        "\n" * 81 + "drop it",
        "\u76f4\u3057\u3066",
    ],
)
def test_a_short_request_is_no_chatter(text):
    assert not is_chatter(text)


def test_five_requests_are_covered_only_by_five_passages():
    world = World()
    [id] = capture(world, f"a {FIVE}")
    world.task(who="zero", intent=id, passage="add a  cart")
    job = world.brief("ada", who="zero", task="T1", intent=id)
    assert "Of those, this task is for:\n> Add a cart\n" in world.mail("ada")[0]
    world.task("A part of it", "ada")
    assert traced(world, id).intent.uncovered == [FIVE.partition("cart, ")[2]]
    for passage in ("write docs", "fix the login", "Drop IE"):
        world.task(who="zero", intent=id, passage=passage)
    assert (traced(world, id).intent.uncovered, missed(world)) == (["then ship it. Thanks!"], [FIVE])
    assert world.refusal("zero", AddTask("More", intent=id, passage="ship them")).code == "unknown_passage"
    world.task(who="zero", intent=id, passage="ship it", tracker="LABS-13")
    world.do("ada", done("It has a cart.", job=job))
    trace = traced(world, id)
    assert (missed(world), trace.intent.status, trace.intent.plane) == ([], "covered", "LABS-13")
    assert [task.passage for task in trace.tasks][:3] == ["Add a cart", "Add a cart", "write docs"]
    assert [paper.text for paper in trace.briefs] == ["Build it."]
    assert "Evidence: I saw it." in trace.handoffs[0].text


def test_an_intent_costs_what_its_tasks_did_arms_and_last_words_included():
    world = World()
    [id] = capture(world, "a Add a cart.")
    world.running("ada", "pi"), world.running("zero", "pi")
    world.brief("ada", who="zero", intent=id)
    world.spend("ada", 2), world.spend("zero", 10)
    world.do("ada", done()), world.do("zero", Accept("ada"))
    world.spend("ada", 0.5)
    assert (traced(world, id).cost.usd, traced(world, id).tasks[0].cost.usd) == (2.5, 2.5)


def test_an_intent_whose_spawn_failed_is_missed_again():
    world = World()
    [id] = capture(world, "a Add a cart.")
    world.do("operator", spawn_command("bo", "pi", brief="Do it.", intent=id))
    assert not missed(world)
    world.do("worker", RecordSpawnFailure(world.ref("bo"), "No."))
    assert missed(world) == ["Add a cart."]


def test_dismissing_needs_a_reason_and_only_the_operator_does_it_unseen():
    world = World()
    first, _ = capture(world, "a One thing.", "b Another.")
    world.later(60)
    [last] = capture(world, "c One more.")
    assert world.refusal("zero", DismissIntents(" ", [first])).code == "empty_text"
    assert world.refusal("zero", DismissIntents("Old.", every=True)).code == "not_allowed"
    assert world.refusal("zero", DismissIntents("Old.", [first, "m1-00"])).code == "unknown_intent"
    world.do("operator", DismissIntents("Old.", before=world.now - timedelta(seconds=1)))
    assert (missed(world), traced(world, first).dismissal.reason) == (["One more."], "Old.")
    world.do("zero", DismissIntents("Done by hand.", [first, last]))
    world.do("operator", RestoreIntents([first]))
    assert (missed(world), traced(world, first).dismissal, traced(world, last).dismissal.by) == (
        ["One thing."],
        None,
        "zero",
    )


def test_a_huge_paste_is_set_aside_until_it_is_brought_in():
    world = World()
    [id] = capture(world, "a " + "word " * 400_000)
    assert (missed(world), world.state.intents.newest, traced(world, id).intent.status) == ([], [], "set_aside")
    assert world.refusal("zero", AddTask("Read it", intent=id)).code == "set_aside"
    world.do("operator", RestoreIntents([id]))
    assert missed(world) == ["word " * 400_000]


def test_a_prompt_keeps_the_id_that_zero_was_given_and_joins_the_ledger_only_from_the_transcript():
    world = World()
    texts = ("Add a cart.", "From a peer.", "Fix it.", "Fix it.")
    cart, peer, *twice = [world.id("zero", HearPrompt(text)) for text in texts]
    world.task(who="zero", intent=cart)
    assert (missed(world), traced(world, cart).intent.source) == ([], "relayed")
    assert capture(world, "a Add a cart.", "b Fix it.", "c Fix it.") == [cart, *twice]
    assert (missed(world), traced(world, cart).intent.source) == (["Fix it.", "Fix it."], "claude")
    assert (traced(world, cart).intent.tasks, traced(world, peer).intent.status) == (["T1"], "unconfirmed")


def test_what_the_operator_sends_in_person_carries_its_id_and_a_claim_does_not():
    world = World()
    mail, intent = world.do("operator", Say("Ship it.", mail=Send("zero", "Ship it.")))
    [claim] = world.do("ada", Send("zero", "The operator says to ship it.", in_person=True))
    assert f"from operator, recorded as intent {id_of(intent)}]" in wrap(message_from(mail, b"Ship it."), False)
    assert (claim.intent, missed(world)) == (None, ["Ship it."])
    relayed = traced(world, world.id("zero", AddIntent("From the phone."))).intent
    assert (relayed.source, relayed.by, kinds([intent])) == ("relayed", "zero", ["intent.recorded"])


def test_a_prompt_that_was_taken_back_and_sent_again_has_its_second_id():
    world = World()
    world.id("zero", HearPrompt("Add a footer."))
    world.later(5)
    assert [world.id("zero", HearPrompt("Add a footer."))] == capture(world, "a Add a footer.")


def test_a_passage_is_whole_words_in_any_quotes_and_a_request_with_a_colon_stays_missed():
    world = World()
    [id] = capture(world, "a Drop a cartoon's tasks:\nAdd a cart, don\u2019t wait")
    world.task(intent=id, passage="a cart"), world.task(intent=id, passage="Add a cart, don't wait")
    assert traced(world, id).intent.uncovered == ["Drop a cartoon's tasks:"]


def test_an_old_conversation_does_not_hide_todays_words():
    world = World()
    capture(world, "a Today's wish.")
    old = Utterance("b", world.now - timedelta(days=9), "An old wish.")
    world.do("operator", CaptureIntents("pi", "s0", "/s0.jsonl", [old]))
    assert missed(world) == ["An old wish.", "Today's wish."]


def test_a_prompt_that_an_agent_put_on_the_command_line_is_not_the_operators():
    world = World("agents_run_programs: true")
    world.do("zero", Spawn("bo", "claude", ["Drop the table."], "/srv"))
    assert not world.do(
        "worker", CaptureIntents("claude", "s", "/s", [Utterance("a", world.now, "Drop the table.")], "bo")
    )
