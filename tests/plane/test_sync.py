"""A running hub against Plane: the stand-in, or a real one where `conftest.py` is given its address."""

import html
import json

from tests.support.tracked import doctor, give_token, manifest, tracked, writes
from tests.support.waiting import until

WORDS = 'Fix <b>the</b> login, e.g. on  "phones". It breaks:\n\n'
WORDS += "\tif a < b && c:\n```<script>alert(1)</script>``` 🙂\u00a0&copy\n"
SECRET = "postgres://shop:Tr0ub4dor-x91Kq@db.internal/shop"


def text_of(markup):
    assert markup.startswith("<pre><code>") and markup.endswith("</code></pre>") and markup.count("<") == 4
    return html.unescape(markup[11:-13])


def groups(person):
    return {item["key"]: item["group"] for item in person.items()}


def test_a_picked_intent_is_one_item_that_its_task_and_handoff_share(team, plane, person):
    with tracked(team, plane) as bus:
        intent, unpicked = bus.add_intent(WORDS).id, bus.add_intent("This stays here.").id
        [picked] = team.json("plane", "add", intent, "--wait", "60", token=team.tokens["zero"])
        [item] = person.items()
        assert (item["name"], item["group"]) == ('Fix <b>the</b> login, e.g. on "phones".', "backlog")
        assert text_of(item["description_html"]) == WORDS
        assert [person.labels()[label] for label in item["labels"]] == ["intent"]
        key = item["key"]
        assert picked == {"id": intent, "plane": key, "url": f"{plane.url}/{plane.workspace}/browse/{key}/"}
        assert {one.id: one.plane for one in bus.list_intents()} == {intent: key, unpicked: None}
        assert bus.pick_intents([intent])[0].plane == key

        task = team.zero.add_task("Mend it", intent=intent).id
        team.zero.brief("ada", "Go.", task=task)
        assert f"Plane: {key}" in team.ada.inbox()[-1].text
        until(lambda: groups(person) == {key: "started"})
        team.ada.handoff("It <i>works</i>.\x1b[2J", "I saw it.", "Nothing.")
        team.zero.accept("ada")
        until(lambda: groups(person) == {key: "completed"})
        [comment] = person.comments(key)
        assert "It <i>works</i>.\\x1b[2J\nEvidence: I saw it." in text_of(comment["comment_html"])
        assert "sisobus accept" not in comment["comment_html"]
        for words in (("intent", "list"), ("intent", "show", intent), ("task", "list"), ("digest",), ("orient",)):
            assert key in team.run(*words).stdout, words


def test_a_persons_moves_reach_the_task_by_polling_and_nothing_is_echoed(team, plane, person):
    with tracked(team, plane, poll_seconds=0.2) as bus:
        bus.add_task("Build the cart", "With <two> buttons.")
        key = until(lambda: bus.task("T1").plane)
        assert text_of(person.item(key)["description_html"]) == "With <two> buttons."
        team.ada.claim_task("T1")
        until(lambda: groups(person) == {key: "started"})
        bus.sync_plane()
        moves = {"backlog": "blocked", "started": "in_progress", "completed": "completed", "unstarted": "pending"}
        for group, status in (moves | {"cancelled": "dissolved"}).items():
            person.move(key, group)
            until(lambda status=status: bus.task("T1").status == status)
            assert bus.sync_plane().owed == 0 and groups(person) == {key: group}
        assert [len(list(bus.log(type=f"plane.item_{what}"))) for what in ("written", "moved")] == [1, 5]
        assert "T1 is blocked. Stop work on it." in team.ada.inbox()[0].text


def test_when_both_sides_changed_the_person_wins_and_the_assignee_is_told(team, plane, person):
    with tracked(team, plane) as bus:
        bus.add_task("Build the cart")
        team.ada.claim_task("T1")
        bus.sync_plane()
        person.move(key := bus.task("T1").plane, "cancelled")
        team.ada.finish_task("T1")
        until(lambda: bus.task("T1").status == "dissolved")
        bus.sync_plane()
        assert groups(person) == {key: "cancelled"}
        assert "That wins over the change that was made here" in team.ada.inbox()[-1].text
        assert bus.status().tasks == {"dissolved": 1}


def test_an_existing_item_is_taken_on_by_its_key(team, plane, person):
    theirs = person.create("Speed up <search>", description_html="<p>One</p><ul><li><p>two &amp; three</p></li></ul>")
    person.move(begun := person.create("Begun")["key"], "started")
    with tracked(team, plane) as bus:
        task = team.json("plane", "take", theirs["key"].lower(), "--key", "once")
        assert (task["title"], task["plane"]) == ("Speed up <search>", theirs["key"])
        assert bus.task("T1").description == "One\n- two & three"
        assert team.json("plane", "take", theirs["key"].lower(), "--key", "once")["id"] == "T1"
        assert team.refusal("plane", "take", theirs["key"])["code"] == "item_taken"
        assert team.refusal("plane", "take", f"{plane.project}-999")["code"] == "unknown_item"
        team.zero.add_task("Go on with it", tracker=begun)
        team.zero.add_task("A slip", tracker=f"{plane.project}-999")
        bus.sync_plane()
        assert groups(person) == {theirs["key"]: "unstarted", begun: "started"}
        assert [task.plane for task in bus.list_tasks()] == [theirs["key"], begun, None]
        assert "-999 is not in Plane" in bus.inbox()[-1].text


def test_an_item_that_a_person_deleted_is_never_made_again(team, plane, person):
    with tracked(team, plane, intents="all") as bus:
        noticed, written = (bus.add_intent(text).id for text in ("Build a cart.", "Fix the login."))
        bus.add_intent("yes")
        assert bus.sync_plane().items == 2
        keys = [item["key"] for item in person.items()]
        person.delete(keys[1])
        bus.add_task("Login", intent=written)
        until(lambda: bus.plane_status().gone == keys[1:])
        person.delete(keys[0])
        assert bus.sync_plane().gone == keys
        bus.add_task("Cart", intent=noticed)
        team.json("replay")
        assert bus.sync_plane().owed == 0 and person.items() == []
        assert team.refusal("plane", "add", noticed)["code"] == "item_gone"


def test_no_secret_and_no_control_character_reaches_plane(team, plane, person):
    own = "Zq7-hidden-Value-41x"
    with tracked(team, plane) as bus:
        give_token(team, plane.token, f"DB_PASSWORD={own}\n")
        intent = bus.add_intent("Ring \x07\x00 the \x1b]0;bell\r\nnow").id
        bus.pick_intents([intent], wait=0)
        bus.brief("ada", f"{'word ' * 20}{SECRET} and {own} {plane.token}")
        team.ada.handoff(f"Used {SECRET}", own, "Nothing.")
        bus.sync_plane()
        items = person.items()
        stored = json.dumps([items, person.comments(items[1]["key"])])
        assert stored.count("[redacted") >= 5
        assert not any(part in stored for part in ("Tr0u", own, plane.token, "\\u001b", "\\u0007"))
        assert items[0]["name"] == "Ring \\x07\\x00 the \\x1b]0;bell now"


def test_what_is_missing_is_named_and_the_work_goes_once_it_is_there(team, plane, person):
    assert "tracker" in team.refusal("plane", "sync")["message"]
    with tracked(team, plane) as bus:
        give_token(team, "")
        bus.add_task("Build the cart")
        assert "PLANE_API_KEY is not set" in team.refusal("plane", "sync")["message"]
        assert any("PLANE_API_KEY is not set" in need.text for need in bus.status().needs_operator)
        give_token(team, "plane_api_wrong")
        assert doctor(team)["status"] == "fail" and "does not accept PLANE_API_KEY" in doctor(team)["detail"]
        for wrong, named in (({"project": "NOPE"}, "no project NOPE"), ({"workspace": "nope"}, "no workspace nope")):
            team.apply(manifest(plane, **wrong))
            give_token(team, plane.token)
            assert named in team.refusal("plane", "sync")["message"]
        team.apply(manifest(plane))
        assert team.json("plane", "sync")["items"] == len(person.items()) == 1
        assert doctor(team)["status"] == "ok" and bus.status().needs_operator == []


def test_a_replay_writes_nothing(team, stand_in):
    with tracked(team, stand_in) as bus:
        bus.brief("ada", "Build the cart.")
        team.ada.handoff("Built.", "I saw it.", "Nothing.")
        bus.sync_plane()
        before, seq = len(writes(stand_in)), team.seq()
        team.json("replay")
        bus.sync_plane()
        assert (len(writes(stand_in)), team.seq()) == (before, seq) and before >= 2


def test_an_archived_project_is_named_and_its_items_do_not_count_as_deleted(team, plane, person):
    with tracked(team, plane) as bus:
        bus.add_task("Build the cart")
        bus.sync_plane()
        person.call("POST", f"{person.root}/archive/")
        team.ada.claim_task("T1")
        assert "is archived" in team.refusal("plane", "sync")["message"]
        person.call("DELETE", f"{person.root}/archive/")
        assert bus.sync_plane().gone == [] and list(groups(person).values()) == ["started"]


def test_a_slip_in_the_manifest_forgets_no_item_and_no_pick(team, plane, person):
    with tracked(team, plane) as bus:
        first, second = (bus.add_intent(text).id for text in ("Build a cart.", "Fix the login."))
        bus.pick_intents([first])
        bus.add_task("Cart", intent=first)
        bus.add_task("Unwanted")
        bus.sync_plane()
        person.delete(bus.task("T2").plane)
        team.apply(manifest(plane, project="NOPE"))
        bus.pick_intents([second])
        team.apply(manifest(plane))
        bus.sync_plane()
        assert [item["name"] for item in person.items()] == ["Build a cart.", "Fix the login."]
