"""Plane fails, and workers die."""

import os
import random
import signal
import threading
from contextlib import suppress

import psutil

from tests.support.plane_person import Person
from tests.support.plane_stand_in import PlaneStandIn
from tests.support.tracked import doctor, give_token, manifest, tracked, writes
from tests.support.waiting import until


def kill_the_worker(site):
    for pid in site.pids("worker"):
        with suppress(psutil.Error):
            if "sisobus-plane-local" in psutil.Process(pid).cmdline():
                os.kill(pid, signal.SIGKILL)
                return 1
    return 0


def test_with_workers_killed_at_random_200_intents_make_exactly_200_items(team, plane, person):
    chance, kills = random.Random(6), []
    points = sorted(chance.sample(range(5, 195), 5))
    if isinstance(plane, PlaneStandIn):
        plane.max_page = 60

        def before(request):
            """Some die with their create in flight, for longer than it takes to replace them."""
            if request.method == "POST" and points and len(writes(plane)) >= points[0]:
                del points[0]
                plane.create_delay = chance.choice([0, 0.05, 2.5])
                kills.append(kill_the_worker(team.site))
            else:
                plane.create_delay = 0

        plane.before = before
    with tracked(team, plane, intents="all", timeout_seconds=3) as bus:
        ids = [bus.add_intent(f"Do job {number}.").id for number in range(200)]
        for point in [] if isinstance(plane, PlaneStandIn) else points:
            until(lambda point=point: bus.plane_status().items >= point, 600)
            kills.append(kill_the_worker(team.site))
        until(lambda: not bus.plane_status().owed, 600)
        keys = {item["name"]: item["key"] for item in person.items()}
        assert len(person.items()) == len(keys) == 200 and sum(kills) >= 3
        assert {one.id: one.plane for one in bus.list_intents()} == {
            id: keys[f"Do job {number}."] for number, id in enumerate(ids)
        }


def test_a_write_that_is_stored_despite_an_error_is_not_repeated_or_taken_for_a_persons(team, stand_in, person):
    with tracked(team, stand_in, timeout_seconds=0.5) as bus:
        for status in (500, 504):
            stand_in.fail("POST", "work-items/", status, stored=True)
            task = bus.add_task(f"Despite {status}").id
            key = until(lambda task=task: bus.task(task).plane)
            stand_in.fail("PATCH", "/", status, stored=True)
            team.ada.claim_task(task)
            until(lambda key=key: person.item(key)["group"] == "started")
            stand_in.fail("POST", "comments/", status, stored=True)
            team.ada.handoff("Done.", "I saw it.", "Nothing.")
            team.zero.accept("ada", keep=True)
            until(lambda key=key: person.item(key)["group"] == "completed")
            assert len(person.comments(key)) == 1
        assert len(person.items()) == 2 and not list(bus.log(type="plane.item_moved"))


def test_twins_are_reported_once_and_the_one_that_is_left_is_followed(team, stand_in, person):
    def race(request):
        """As a proxy would, which sends a request again."""
        if request.method == "POST" and request.token == stand_in.token and "external_id" in request.body:
            stand_in.before = None
            twin = threading.Thread(target=person.call, args=("POST", f"{person.root}/work-items/", request.body))
            threads.append(twin)
            twin.start()

    threads, stand_in.create_delay, stand_in.before = [], 0.5, race
    assert person.root
    with tracked(team, stand_in) as bus:
        stand_in.fail("POST", "work-items/", 500, stored=True, token=stand_in.token)
        bus.add_task("Build the cart")
        key = until(lambda: bus.task("T1").plane)
        threads[0].join()
        assert bus.sync_plane().twins == bus.sync_plane().twins == ["LABS-1", "LABS-2"]
        [notice] = bus.inbox()
        assert "more than once" in notice.text
        person.delete(key)
        team.ada.claim_task("T1")
        bus.sync_plane()
        assert [(item["key"], item["group"]) for item in person.items()] == [(bus.task("T1").plane, "started")]


def test_it_stays_inside_the_rate_limit_and_honours_retry_after(team):
    with (
        PlaneStandIn(limit=12, window=1.0) as plane,
        Person(plane.url, plane.human_token, plane.workspace, plane.project) as person,
        tracked(team, plane, intents="all") as bus,
    ):
        for number in range(20):
            bus.add_intent(f"Do job {number}.")
        assert bus.sync_plane().items == len(person.items()) == 20
        assert not [one for one in plane.requests if one.status == 429]
        plane.fail("POST", "work-items/", 429)
        bus.add_intent("One more.")
        assert bus.sync_plane().items == 21
        ours = [one for one in plane.requests if one.token == plane.token]
        [nth] = [nth for nth, one in enumerate(ours) if one.status == 429]
        assert ours[nth + 1].at - ours[nth].at >= 1 and not list(bus.log(type="attempt.failed"))


def test_while_plane_is_down_the_bus_goes_on_and_no_attempt_is_used_up(team, stand_in, person):
    with tracked(team, stand_in) as bus:
        bus.sync_plane()
        stand_in.down = True
        bus.add_task("First")
        assert "does not answer" in team.refusal("plane", "sync", exit=75)["message"]
        seq = team.seq()
        bus.add_task("Second")
        team.ada.claim_task("T2")
        team.refusal("plane", "sync", exit=75)
        assert [entry["type"] for entry in bus.log(since=seq)] == ["task.added", "task.assigned"]
        stand_in.down = False
        team.run("plane", "sync", "--wait", "0")
        until(lambda: bus.task("T2").plane)
        assert person.item(bus.task("T2").plane)["group"] == "started"


def test_changes_are_found_on_any_page_and_an_archived_item_is_not_made_again(team, stand_in, person):
    stand_in.max_page = 2
    with tracked(team, stand_in, poll_seconds=0.2) as bus:
        for number in range(7):
            bus.add_task(f"Task {number}")
        bus.sync_plane()
        stand_in.archive("LABS-7")
        assert bus.sync_plane().gone == ["LABS-7"]
        stand_in.fail("GET", "work-items/", 503, times=1, token=stand_in.token)
        for number in range(1, 6):
            person.move(f"LABS-{number}", "completed")
        until(lambda: bus.status().tasks == {"pending": 2, "completed": 5})
        assert len(person.items()) == 6


def test_an_item_that_plane_keeps_refusing_is_a_dead_letter_that_holds_up_no_other(own, new_team, stand_in, person):
    own.json("up", env={"SISOBUS_MAX_ATTEMPTS": "2"})
    with tracked(new_team(own), stand_in) as bus:
        stand_in.fail("POST", "work-items/", 400, times=2)
        bus.add_task("Refused")
        [letter] = until(bus.dead_letters)
        assert letter.id == "plane:+T1" and "Gave up trying to write to Plane" in bus.inbox()[0].text
        bus.add_task("Taken")
        assert until(lambda: bus.task("T2").plane) == "LABS-1"
        own.kill()
        assert (bus.sync_plane().items, bus.dead_letters(), len(person.items())) == (2, [], 2)


def test_a_strangers_item_with_the_same_key_in_a_new_project_moves_no_task(team, stand_in, person):
    with tracked(team, stand_in) as bus:
        bus.add_task("Build the cart")
        bus.sync_plane()
        stand_in.records.add_project("LABS", stand_in.records.projects.pop().owner)
        person.move(person.create("A stranger's")["key"], "cancelled")
        team.run("plane", "sync", "--wait", "0")
        until(lambda: bus.task("T1").plane == "LABS-2")
        assert bus.task("T1").status == "pending" and "is another project" in bus.inbox()[0].text


def test_trouble_that_is_mended_is_not_reported_while_a_backlog_waits_for_the_rate_limit(team, stand_in):
    stand_in.limit = 8
    with tracked(team, stand_in) as bus:
        give_token(team, "")
        for number in range(10):
            bus.add_task(f"Task {number}")
        until(lambda: bus.status().needs_operator)
        give_token(team, stand_in.token)
        team.run("plane", "sync", "--wait", "0")
        until(lambda: bus.plane_status().rest_seconds)
        assert bus.plane_status().owed and bus.status().needs_operator == []
        team.apply(manifest(stand_in, project="NOPE"))
        found = doctor(team)
        assert found["status"] == "warn" and "Not checked" in found["detail"]


def test_trouble_of_another_kind_takes_the_place_of_the_last(team, stand_in):
    with tracked(team, stand_in) as bus:
        give_token(team, "")
        bus.add_task("Build the cart")
        team.refusal("plane", "sync")
        stand_in.fail("POST", "work-items/", 403, times=100)
        give_token(team, stand_in.token)
        team.refusal("plane", "sync")
        [need] = bus.status().needs_operator
        assert "no guest" in need.text


def test_a_state_that_is_put_in_another_group_is_read_as_that(team, stand_in, person):
    review = stand_in.add_state("In Review", "started")
    with tracked(team, stand_in) as bus:
        bus.add_task("Build the cart")
        bus.sync_plane()
        stand_in.records.projects[0].states[review]["group"] = "completed"
        person.call("PATCH", f"{person.root}/work-items/{person.item('LABS-1')['id']}/", {"state": review})
        bus.sync_plane()
        assert bus.task("T1").status == "completed"
