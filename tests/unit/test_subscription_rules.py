import random
from contextlib import suppress
from types import SimpleNamespace

import pytest
from msgspec import structs

from sisobus import Refused
from sisobus.domain import rules
from sisobus.domain.command import Caller
from sisobus.domain.effects.commands import ListDeadLetters, RetryDeadLetter
from sisobus.domain.event import type_of
from sisobus.domain.ids import id_of, seq_of
from sisobus.domain.messages.commands import Report, Send, SendMany
from sisobus.domain.state import State
from sisobus.domain.subscriptions import commands, queries
from sisobus.domain.subscriptions.commands import AckEvents, CreateSubscription, Found, GiveUp, HandOut
from sisobus.hub import backlogs
from sisobus.store.index import Index
from tests.support.world import World


class Subscribed(World):
    """With a subscription `ci`, and the hub's own search of a real index."""

    loads = 0

    def __init__(self, folder, **how):
        super().__init__()
        self.projection = SimpleNamespace(index=Index(folder / "index"))
        self.do("operator", CreateSubscription("ci", **how))
        self.load(len(self.records))

    @property
    def one(self):
        return self.state.subscriptions.named["ci"]

    def context(self, who):
        context = structs.replace(super().context(who), loads=self.loads)
        context.commit += f"{self.loads:x}"
        return structs.replace(context, caller=Caller(who, "read")) if who.startswith("service:") else context

    def load(self, upto):
        del self.records[upto:]
        self.state, self.loads = rules.fold(State("labs"), [event for event, _ in self.records]), self.loads + 1
        self.projection.index._pending.clear()
        self.indexed, self.backlog = 0, backlogs.Backlog(self, self.one)

    def index(self):
        self.projection.index.add([event for event, _ in self.records[self.indexed :]])
        self.indexed = len(self.records)

    def search(self, limit=100):
        self.do("operator", GiveUp("ci"))
        self.index()
        seqs = [seq_of(id) for id in queries.due_again(self.one, self.now)] or None
        while seqs is None:
            seqs = self.backlog.upcoming(self.one.cursor, self.state.seq)
        ids = [id_of(self.records[seq - 1][0]) for seq in seqs[:limit]]
        return Found(ids, self.loads, self.one.created)

    def take(self, found=None):
        events = self.do("service:ci", HandOut("ci", found=found or self.search()))
        return list(events[0].events) if events else []

    def view(self):
        self.index()
        while not self.backlog.count(self.state.seq):
            pass
        return queries.view_of(self.one, self.backlog.wanted)


def test_an_event_that_kills_its_consumer_is_the_only_one_given_up(tmp_path):
    world = Subscribed(tmp_path, type="report", max_deliveries=3)
    poison, *others = ids = [world.id("ada", Report(text)) for text in "abc"]
    for _ in range(2):
        assert (world.take(), world.take()) == (ids, [])
        world.later(60)
    assert [world.take() for _ in ids] == [[id] for id in ids]
    world.do("service:ci", AckEvents("ci", others))
    world.later(60)
    assert world.take() == []
    [letter] = world.ask("operator", ListDeadLetters())
    assert poison in letter.reason and f"dead-letters retry {letter.id} " in world.mail("operator")[0]
    assert (world.view().dead, world.view().lag, world.view().checkpoint) == ([poison], 0, seq_of(poison) - 1)
    world.do("operator", RetryDeadLetter(letter.id))
    assert (world.take(), world.one.taken[poison].deliveries) == ([poison], 1)
    assert world.ask("operator", ListDeadLetters()) == []


def test_a_consumer_that_acks_nothing_does_not_feed_on_the_news_of_that(tmp_path):
    world = Subscribed(tmp_path, max_deliveries=1)
    world.do("ada", Report("Only this."))
    for _ in range(5):
        world.take()
        world.later(60)
    seq = world.state.seq
    assert (world.take(), world.state.seq, len(world.mail("operator")), len(world.one.dead)) == ([], seq, 1, 2)
    world.do("operator", AckEvents("ci", list(world.one.dead)))
    assert world.ask("operator", ListDeadLetters()) == []


def test_the_state_holds_a_bounded_number_of_events(tmp_path):
    world = Subscribed(tmp_path)
    world.do("ada", SendMany([("lin", "hello")] * (commands.MOST_UNACKED + 5)))
    ids = world.take(world.search(2000))
    assert (len(ids), world.take(), world.view().lag) == (commands.MOST_UNACKED, [], commands.MOST_UNACKED + 5)
    world.do("service:ci", AckEvents("ci", ids[-2:]))
    assert len(world.take()) == 2


def test_only_what_was_handed_out_is_acked(tmp_path):
    world = Subscribed(tmp_path)
    first = world.id("ada", Report("one"))
    world.take()
    for wrong in (world.id("ada", Report("not taken")), first + "0", str(seq_of(first)), ""):
        assert world.refusal("service:ci", AckEvents("ci", [first, wrong])).code == "not_taken"
    assert world.refusal("service:other", AckEvents("ci", [first])).code == "not_allowed"
    assert [len(world.do("service:ci", AckEvents("ci", [first, first]))) for _ in range(2)] == [1, 0]


def test_a_search_for_a_namesake_or_in_a_lost_history_hands_out_nothing(tmp_path):
    world = Subscribed(tmp_path, type="report")
    before, since = world.state.seq, world.one.cursor
    world.do("ada", Report("Lost."))
    found = world.search()
    world.load(before)
    world.do("ada", Report("Stored under the same seq."))
    assert world.take(found) == []
    found = world.search()
    world.do("operator", commands.RemoveSubscription("ci"))
    world.do("operator", CreateSubscription("ci", since=since))
    assert world.take(found) == []


FILTERS = [(None, None), ("report", None), (None, "operator"), ("message,notice", "lin")]
MOVES = ["report", "send", "search", "take"] * 2 + ["ack", "die", "wait", "restart", "restore", "retry"]


@pytest.mark.parametrize("seed", range(12))
def test_competing_consumers_may_repeat_but_never_skip(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(backlogs, "STEP_EVENTS", 2)
    chance, (type, agent) = random.Random(seed), FILTERS[seed % len(FILTERS)]
    world = Subscribed(tmp_path, type=type, agent=agent, since="beginning", max_deliveries=2)
    searches, holding, handled = {}, {0: [], 1: [], 2: []}, set()

    def expected():
        families = {event.seq: type_of(event).partition(".")[0] for event, _ in world.records}
        return {
            id_of(event)
            for event, _ in world.records
            if families[event.seq] != "subscription"
            and (type is None or families[event.seq] in type.split(","))
            and agent in (None, event.actor, *event.concerns())
        }

    def finish(ids):
        handled.update(ids)
        with suppress(Refused):  # They may be of a history that was lost.
            world.do("service:ci", AckEvents("ci", ids))

    def retry():
        with suppress(Refused):
            world.do("operator", RetryDeadLetter("subscription:ci"))

    for move, n in [(chance.choice(MOVES), chance.randrange(3)) for _ in range(200)]:
        match move:
            case "report":
                world.do(("ada", "lin", "zero")[n], Report("News."))
            case "send":
                world.do(("ada", "operator", "zero")[n], Send("lin", "Hello."))
            case "search":
                searches[n] = world.search(n + 1)
            case "take":
                hidden = {id for id, claim in world.one.taken.items() if claim.until > world.now}
                holding[n] += (ids := world.take(searches.pop(n, None)))
                assert hidden.isdisjoint(ids)
            case "ack" | "die":
                finish(holding[n] if move == "ack" else [])
                holding[n] = []
            case "wait":
                world.later(31 * n)
            case "restart":
                digest = rules.digest(world.state)
                world.load(world.state.seq)
                assert rules.digest(world.state) == digest
            case "restore":
                world.load(max(world.one.created, world.state.seq - 2 * n - 1))
            case "retry":
                retry()
        acked = {id for event, _ in world.records if type_of(event) == "subscription.acked" for id in event.events}
        view = world.view()
        assert view.lag + len(view.dead) == len(expected() - acked)
        assert all(seq_of(id) > view.checkpoint for id in expected() - acked)
    world.later(60)
    world.search()
    retry()
    while ids := world.take():
        finish(ids)
    world.projection.index.close()
    assert handled & {id_of(event) for event, _ in world.records} == expected()
    assert (world.one.taken, world.one.dead) == ({}, [])


def test_a_taken_event_does_not_wait_out_a_long_step_back_of_the_clock(tmp_path):
    world = Subscribed(tmp_path, type="report")
    id = world.id("ada", Report("a"))
    assert [world.later(step) or world.take() for step in (0, -1, -3600)] == [[id], [], [id]]
