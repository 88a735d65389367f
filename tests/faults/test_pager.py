import json
import subprocess
import sys
from pathlib import Path

from tests.support.lookalike import Lookalike
from tests.support.pagers import SECRET_PATH, Tray, kinds, webhook
from tests.support.waiting import until


def test_a_page_outlives_a_broken_pager_and_a_killed_hub_and_is_not_repeated(own, new_team):
    with webhook() as hook:
        own.json("up", env={"SISOBUS_PAGER_URL": hook.url})
        hook.status = 503
        team = new_team(own)
        team.json("plan", "Drop the table.", token=team.tokens["ada"])
        until(lambda: "HTTP 503" in own.run("doctor").stdout)
        assert own.run("pager", "test").returncode == 1
        hook.answering.clear()
        hook.status = 200
        until(lambda: hook.taken)
        team.ada.send("zero", "A pager that hangs holds up no mail.")
        own.kill("hub", "worker")  # Before it has heard that the page was taken.
        hook.answering.set()
        assert until(lambda: own.json("pager", "status")["last_sent"])
        assert len({page["id"] for page in (hook.refused[0], *hook.taken)}) == 1
        assert f"sisobus approve A1 --team {team.name}" in hook.taken[-1]["text"]

        hook.taken.clear()
        team.json("replay"), own.json("down"), own.json("up")
        team.zero.send("operator", "Blue or green?", urgent=True)
        until(lambda: hook.taken)
        assert kinds(hook.taken) == ["question"] and "zero writes: Blue or green?" in hook.taken[0]["text"]
    shown = [team.run(*words).stdout for words in (["log", "--json"], ["info"], ["doctor"], ["pager", "status"])]
    assert SECRET_PATH not in "".join(shown) + Path(own.home.file("hub.log")).read_text()


def test_a_team_that_damage_has_stopped_is_paged_once(own, new_team):
    tray = Tray(own.folder / "tray")
    own.json("up", env={"SISOBUS_PAGER_COMMAND": tray.command})
    damaged, sound = new_team(own), new_team(own)
    own.redis().xdel(f"sisobus:{{{damaged.name}}}:log", "2-0")
    assert damaged.run("log").returncode == damaged.run("status").returncode == 1
    until(lambda: own.json("pager", "status")["last_sent"])
    own.json("down"), own.json("up")
    sound.zero.send("operator", f"$(touch {own.folder}/ran) `id`", urgent=True)
    until(lambda: len(tray.pages()) > 1)
    assert kinds(tray.pages()) == ["damage", "question"] and not (own.folder / "ran").exists()
    assert f"Team {damaged.name} has stopped" in tray.pages()[0]["text"]


def test_each_trouble_of_a_night_is_paged_once_and_ordinary_work_is_not(own, new_team, tmp_path):
    with webhook() as hook:
        own.json("up", env={"SISOBUS_PAGER_URL": hook.url})
        team, other = new_team(own), new_team(own)  # A team's sixth page in five minutes would wait.
        team.apply("watchdog: {check_seconds: 0.1, backoff_seconds: 0.05, restarts: 1}\nescalate_after_minutes: 0.02")
        zero, bo = Lookalike(team, tmp_path), Lookalike(team, tmp_path, "bo")
        team.json("brief", "bo", "Build it.")
        team.operator.await_agent("bo")
        team.json("restart", "zero"), team.json("park", "bo")
        team.reaches(team.ada.send("bo", "More."), "received")
        expected = []

        def is_paged(kind):
            expected.append(kind)
            until(lambda: len(kinds(hook.taken)) >= len(expected), what=lambda: team.run("log").stdout)
            assert kinds(hook.taken) == expected

        other.json("plan", "Drop the table.", token=other.tokens["ada"])
        is_paged("approval")
        bo.set(asking=1)
        is_paged("blocked")
        zero.set(exit=3)
        is_paged("crash_loop")
        Lookalike(other, tmp_path, "cy", usage=json.dumps({"output_tokens": 2_100_000}))
        other.ada.send("cy", "Spend.")
        is_paged("budget")
        other.json("subscription", "create", "ci", "--type", "report", "--max-deliveries", "1")
        other.lin.report("Poison.")
        until(
            lambda: other.json("subscription", "take", "ci", "--hide-for", "0.01") == [] and other.json("dead-letters")
        )
        is_paged("dead_letter")
        until(lambda: not own.json("pager", "status")["owed"])
        own.kill("hub", "worker")
        other.zero.send("operator", "Blue or green?")
        is_paged("question")


IMPATIENT = """
from sisobus.hub import paging
from sisobus.__main__ import main
paging.STORE_AWAY_SECONDS = 0.3
main()
"""


def test_a_store_that_takes_no_writes_is_paged_once_for_each_outage(own):
    tray, paged = Tray(own.folder / "tray"), Path(own.home.file("store_down.paged"))
    env = own.env | {"SISOBUS_PAGER_COMMAND": tray.command}
    with subprocess.Popen([sys.executable, "-c", IMPATIENT, "up", "--foreground"], env=env) as hub:
        try:
            until(Path(own.home.hub_socket).exists)
            for outages in (1, 2):
                own.redis().config_set("maxmemory", 1)
                until(paged.exists)
                own.redis().config_set("maxmemory", 0)
                until(lambda: not paged.exists())
                assert kinds(tray.pages()) == ["store_down"] * outages
        finally:
            hub.terminate()
