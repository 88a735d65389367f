import subprocess
import sys
from pathlib import Path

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


IMPATIENT = """
import sisobus.hub.handlers.pager as pager
from sisobus.__main__ import main
pager.STORE_AWAY_SECONDS = 0.3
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
