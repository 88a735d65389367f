import random

import pytest

from sisobus.domain import rules
from sisobus.domain.companion.commands import ImportItems, Item
from sisobus.domain.effects.work import Begin, Fail
from sisobus.domain.errors import Refused
from sisobus.domain.ids import seq_of
from sisobus.domain.intents.commands import AddIntent, DismissIntents, HearPrompt
from sisobus.domain.plane import work
from sisobus.domain.plane.commands import PickIntents
from sisobus.domain.plane.groups import key_in
from sisobus.domain.state import State
from sisobus.domain.tasks import commands as tasks
from sisobus.domain.teams.commands import DissolveTeam
from sisobus.domain.teams.state import Tracker
from sisobus_workers.plane import texts
from tests.support.world import World, done, kinds

TRACKER = "tracker: {url: 'https://plane.example', workspace: acme, project: labs%s}\n"
GROUPS = ["backlog", "unstarted", "started", "completed", "cancelled"]


class Tracked(World):
    """With a table for Plane, and a worker that never fails unless it is told to."""

    def __init__(self, more="", others=""):
        super().__init__(TRACKER % more + others)
        self.plane, self.written = {}, []

    def find(self, id):
        return self.do("worker", work.RecordProject(self.state.manifest.tracker, id))

    def see(self, key):
        seen = work.Sighting(key, key, self.plane[key], self.plane[key].title())
        return self.do("worker", work.RecordSightings(self.state.plane.since, [seen]))

    def move(self, key, group):
        self.plane[key] = group
        return self.see(key)

    def serve(self, dies=False):
        chore = self.ask("worker", work.NextChore([])).chore
        if chore is None:
            return False
        if chore.step in ("create", "find"):
            key = chore.key or f"LABS-{len(self.plane) + 1}"
            if chore.step == "create":
                self.do("worker", Begin(chore.ref, chore.group))
                self.plane[key] = chore.group
            self.do("worker", work.RecordLink(chore.ref, work.Sighting(key, key, self.plane[key], "")))
        elif self.plane[chore.key] != chore.theirs:
            self.see(chore.key)
        elif chore.step == "comment" or chore.attempt:
            self.do("worker", work.RecordOutcome(chore.ref, "withdrawn" if chore.attempt else "commented"))
        else:
            self.do("worker", Begin(chore.ref, chore.group))
            self.plane[chore.key] = chore.group
            self.written.append(chore.group)
            dies or self.see(chore.key)
        return True

    def settle(self):
        assert not all(self.serve() for _ in range(100)), "the sync does not come to rest"
        return self.plane

    def picked(self, text="Build a cart and fix the login."):
        intent = self.id("operator", AddIntent(text))
        self.do("zero", PickIntents([intent]))
        return intent


def test_an_intents_item_is_done_only_when_all_that_it_asks_for_is():
    world = Tracked()
    intent = world.picked()
    assert world.settle() == {"LABS-1": "backlog"}
    steps = [
        ("zero", tasks.AddTask("Cart", intent=intent, passage="Build a cart"), "unstarted"),
        ("operator", tasks.FinishTask("T1"), "started"),
        ("zero", tasks.AddTask("Login", intent=intent, passage="fix the login"), "started"),
        ("operator", tasks.FinishTask("T2"), "completed"),
    ]
    for who, command, group in steps:
        world.do(who, command)
        assert world.settle() == {"LABS-1": group}
    assert world.written == ["unstarted", "started", "completed"]


def test_dismissing_an_intent_and_cancelling_its_item_are_the_same():
    world = Tracked()
    here, _ = world.picked(), world.picked()
    world.do("zero", DismissIntents("Not needed.", [here]))
    assert world.settle() == {"LABS-1": "cancelled", "LABS-2": "backlog"}
    world.move("LABS-2", "cancelled")
    assert not world.state.intents.missed and not world.wakers("zero")
    world.move("LABS-1", "unstarted")
    assert len(world.state.intents.missed) == 1 and f"{here}, still needs a task" in world.wakers("zero")[0]
    assert world.settle() == {"LABS-1": "unstarted", "LABS-2": "cancelled"}


def test_an_intent_that_is_picked_late_follows_the_tasks_that_it_has():
    world = Tracked()
    intent = world.id("operator", AddIntent("Build a cart."))
    world.task(who="zero", intent=intent)
    assert world.settle() == {"LABS-1": "unstarted"}
    world.do("zero", PickIntents([intent]))
    world.settle()
    world.move("LABS-1", "completed")
    assert world.settle() == {"LABS-1": "completed", "LABS-2": "completed"}


def test_a_task_that_cites_an_intents_key_cites_the_intent():
    world = Tracked()
    intent = world.picked()
    world.settle()
    task = world.ask("zero", tasks.ShowTask(world.task(who="zero", tracker="labs-1")))
    assert (task.intent, task.plane, world.state.intents.missed) == (intent, "LABS-1", {})


def test_a_key_that_is_cited_before_it_is_recorded_is_still_one_item():
    world = Tracked()
    world.task()
    world.task(who="zero", tracker="LABS-1")
    assert world.settle() == {"LABS-1": "unstarted"} and len(world.state.plane.items) == 1
    world.move("LABS-1", "completed")
    assert world.state.board.completed == 2


def test_all_means_the_missed_ones_and_each_new_request_even_before_its_transcript_is_read():
    world = World()
    world.do("operator", AddIntent("From before."))
    world.task()
    world.apply(TRACKER % ", intents: all")
    world.do("operator", AddIntent("thanks"))
    world.task(who="zero", intent=world.id("zero", HearPrompt("Just said.")))
    assert [(bool(item.intent), list(item.tasks)) for item in world.state.plane.items.values()] == [
        (True, []),
        (False, ["T1"]),
        (True, ["T2"]),
    ]


def test_a_write_that_landed_unrecorded_is_not_taken_for_a_persons_move():
    world = Tracked()
    world.task()
    world.settle()
    world.do("ada", tasks.ClaimTask("T1"))
    world.serve(dies=True)
    world.do("ada", tasks.ReleaseTask("T1"))
    assert kinds(world.see("LABS-1")) == ["plane.item_written"]
    assert world.settle() == {"LABS-1": "unstarted"}


def test_a_write_that_never_landed_does_not_hide_a_persons_move_later():
    world = Tracked()
    world.task()
    world.settle()
    world.do("operator", tasks.BlockTask("T1", "Wait."))
    attempt = world.do("worker", Begin(world.ref("+T1"), "backlog"))[0]
    world.do("worker", Fail(world.ref("+T1"), attempt.seq, "500"))
    world.do("operator", tasks.ReopenTask("T1"))
    world.later(5)
    world.settle()
    world.move("LABS-1", "backlog")
    assert world.standing("T1") == ("blocked", None)


def test_cancelling_an_item_ends_its_job_and_says_what_that_holds_up():
    world = Tracked()
    world.brief("ada", task=world.task())
    world.task(after=["T1"])
    world.settle()
    world.move("LABS-1", "cancelled")
    assert not world.state.jobs and "T1 is dissolved. Stop work on it." in world.wakers("ada")[0]
    assert "That holds up T2" in world.wakers("zero")[0]


def test_a_task_that_is_open_again_gets_a_new_workspace_once_its_old_one_is_removed():
    world = Tracked(others="repositories: {shop: {path: /srv/shop}}")
    world.do("ada", tasks.ClaimTask(world.task(repository="shop")))
    world.step("T1", head="a1", base="main")
    world.settle()
    world.move("LABS-1", "completed")
    world.move("LABS-1", "unstarted")
    assert "still being removed" in world.refusal("ada", tasks.ClaimTask("T1")).message
    world.step("T1")
    assert "workspace.requested" in kinds(world.do("ada", tasks.ClaimTask("T1")))


def test_a_dissolved_team_cancels_its_items_and_follows_no_more():
    world = Tracked()
    world.task()
    world.settle()
    world.do("operator", DissolveTeam())
    assert world.settle() == {"LABS-1": "cancelled"}
    world.move("LABS-1", "started")
    assert not world.state.board.open


def test_another_project_starts_afresh_and_refuses_what_was_seen_in_the_last():
    world = Tracked()
    world.find("first")
    world.plane["LABS-1"] = "unstarted"
    world.task(who="zero", tracker="LABS-1")
    world.settle()
    since, intent = world.state.plane.since, world.picked()
    assert kinds(world.find("first")) == []
    world.find("second")
    assert "is another project" in world.wakers("operator")[0]
    assert world.refusal("worker", work.RecordSightings(since, [])).code == "stale_attempt"
    world.plane = {"LABS-1": "cancelled"}
    world.apply(TRACKER % ", poll_seconds: 5")
    assert world.settle() == {"LABS-1": "cancelled", "LABS-2": "backlog", "LABS-3": "unstarted"}
    assert (world.state.plane.key_of_intent(seq_of(intent)), world.state.plane.key_of_task("T1")) == (
        "LABS-2",
        "LABS-3",
    )


def test_a_project_that_is_renamed_keeps_its_items_under_their_new_keys():
    world = Tracked()
    world.find("same")
    world.task(who="zero", intent=world.picked())
    world.settle()
    world.apply(TRACKER % "2")
    world.find("same")
    assert not world.state.plane.owed and world.state.plane.key_of_task("T1") == "LABS2-1"
    world.move("LABS2-1", "completed")
    assert world.state.board.completed == 1


@pytest.mark.parametrize("seed", range(30))
def test_in_any_story_the_sync_comes_to_rest_and_never_undoes_a_persons_last_word(seed):
    chance, world = random.Random(seed), Tracked()
    intents = [world.picked(), None]
    for _ in range(60):
        task, key = f"T{chance.randint(1, 3)}", chance.choice([*world.plane, None])
        who, command = chance.choice(
            [
                (
                    "operator",
                    tasks.AddTask("A task", intent=chance.choice(intents), tracker=chance.choice([key, None])),
                ),
                ("ada", tasks.ClaimTask(task)),
                ("ada", done()),
                *[("operator", kind(task)) for kind in (tasks.FinishTask, tasks.ReopenTask, tasks.ReleaseTask)],
                *[("operator", kind(task, "Why.")) for kind in (tasks.BlockTask, tasks.FailTask, tasks.DropTask)],
            ]
        )
        try:
            world.do(who, command)
        except Refused:
            world.serve(dies=chance.random() < 0.5)
        if key and chance.random() < 0.2:
            item, tried = world.state.plane.items[name := world.state.plane.of_key[key]], world.state.effects
            attempt = tried[f"plane:{name}"].attempt.mark if f"plane:{name}" in tried else None
            world.plane[key] = group = chance.choice([one for one in GROUPS if one not in (item.theirs, attempt)])
            world.see(key)
            if all(len(world.state.plane.of_task[id]) == 1 for id in item.tasks):
                assert world.settle()[key] == group
    world.settle()
    board = world.state.board
    assert {key: world.state.plane.items[name].theirs for key, name in world.state.plane.of_key.items()} == world.plane
    assert len(board.open) + board.completed + board.dissolved == len(board.ends) and not world.state.effects
    assert rules.digest(rules.fold(State("labs"), [event for event, _ in world.records])) == rules.digest(world.state)


@pytest.mark.parametrize(
    ("cited", "key"),
    [
        (" labs-013 ", "LABS-13"),
        ("https://plane.example/acme/browse/LABS-13/", "LABS-13"),
        ("OTHER-13", None),
        ("LABS-x", None),
        ("LABS-1/../2", None),
    ],
)
def test_a_key_is_read_as_people_cite_it(cited, key):
    assert key_in(cited, Tracked().state) == key


@pytest.mark.parametrize(
    ("text", "title"),
    [
        ("Ship v1.2 of app.py, e.g. today. Then rest.", "Ship v1.2 of app.py, e.g. today."),
        ("\n  Why is it slow? Look.", "Why is it slow?"),
        ("Two things:\n- a cart\n- a login", "Two things:"),
        ("This sentence was wrapped\r\nby hand. More.", "This sentence was wrapped by hand."),
        ("1. Build the cart. 2. Rest.", "1. Build the cart."),
        ("```python\nprint(1)\n```", "print(1)"),
        ("カートを作って。それから休む。", "カートを作って。"),
        ("Сделай корзину и\nпочини вход, т.е. логин. Потом отдохни.", "Сделай корзину и почини вход, т.е. логин."),  # noqa: RUF001
        ("कार्ट बनाओ। फिर आराम करो।", "कार्ट बनाओ।"),
        ("لماذا هو بطيء؟ انظر.", "لماذا هو بطيء؟"),
        ("Ship to the U.S. office by 5 p.m. on v1.2. Then rest.", "Ship to the U.S. office by 5 p.m. on v1.2."),
        ("... well, fine. Go.", "... well, fine."),
        ("🙂" * 300, "🙂" * 252 + "..."),
        ("See https://a.example/" + "b" * 2000, "See https://a.example/" + "b" * 230 + "..."),
        ("word " * 100, "word " * 49 + "word..."),
    ],
)
def test_a_title_is_the_first_sentence(text, title):
    assert texts.first_sentence(text) == title


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        ("<table><tr><td>1</td><td>2</td></tr></table>more", "1\n2\nmore"),
        ("<p>Like so: <img src='a.png'></p>", "Like so: [image: see the item in Plane]"),
        ("<p>a - </p><p>b<br><br><a href='https://c.example'>c</a></p>", "a - \nb\n\nc (https://c.example)"),
    ],
)
def test_a_description_from_plane_keeps_its_words_apart_and_shows_what_it_lacks(markup, text):
    assert texts.as_text(markup) == text


def test_the_longest_description_fits_in_a_request():
    assert len(texts.as_html("\u202e" * 3_000_000).encode()) < 5 << 20


def test_an_imported_intent_keeps_its_item_and_history_gets_none():
    world = Tracked(", intents: all")
    world.plane["LABS-1"] = "completed"
    facts = [{"plane": "LABS-1"}, {"status": "covered"}, {"status": "dismissed"}, {}]
    items = [Item("intent", f"origin{nth}", world.now, "Build it.", **more) for nth, more in enumerate(facts)]
    keyed = world.do("operator", ImportItems(items))[0]
    assert world.settle() == {"LABS-1": "completed", "LABS-2": "backlog"}
    assert world.state.plane.key_of_intent(keyed.seq) == "LABS-1"
    world.task(intent=keyed.id)
    assert world.settle() == {"LABS-1": "unstarted", "LABS-2": "backlog"}


@pytest.mark.parametrize(
    ("api", "site"),
    [("https://api.plane.so/", "https://app.plane.so"), ("https://x.test/plane/", "https://x.test/plane")],
)
def test_a_key_links_to_the_page_that_people_use(api, site):
    assert Tracker(api, "acme", "LABS").address_of("LABS-13") == f"{site}/acme/browse/LABS-13/"


def test_a_retry_does_not_wait_for_a_clock_that_has_gone_back():
    world = Tracked()
    world.task()
    world.settle()
    world.do("operator", tasks.BlockTask("T1", "Wait."))
    world.do("worker", Fail(world.ref("+T1"), world.do("worker", Begin(world.ref("+T1"), "backlog"))[0].seq, "500"))
    assert world.ask("worker", work.NextChore([])).chore is None
    world.later(-3600)
    assert world.ask("worker", work.NextChore([])).chore.ref.agent == "+T1"
