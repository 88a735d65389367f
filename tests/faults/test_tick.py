import json
import os
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil

from sisobus.operations import vitals
from tests.support.pagers import Tray, kinds
from tests.support.waiting import running, until


def test_it_revives_a_dead_or_frozen_hub_and_redis_but_not_after_down(own, new_team):
    assert own.json("tick")["hub"] == "never_started" and not os.path.exists(own.home.path)
    team = new_team(own)
    agent, before = team.stand_in("bo"), own.pids()
    assert (own.run("tick").stdout, own.json("tick")["hub"], own.pids()) == ("", "ok", before)

    own.kill()
    ticks = [own.start("--json", "tick") for _ in range(3)]
    said = [json.loads(one.communicate()[0]) for one in ticks]
    assert [step for one in said for step in one["did"]] == ["Started the hub."] and vitals.hub_answers(own.home, 10)

    for roles in (["redis"], ["redis", "hub"]):
        frozen = own.pids(*roles)
        for pid in frozen:
            os.kill(pid, signal.SIGSTOP)
        assert own.json("tick")["hub"] == "revived" and not any(map(running, frozen))
        team.operator.send("bo", roles[-1])
    until(lambda: agent.texts() == ["redis", "hub"])

    own.json("down")
    assert own.json("tick") == {"hub": "down", "did": []} and vitals.hub_process(own.home) is None


BLOCKING = """
import signal, sys, time
from sisobus.__main__ import main
from sisobus.hub import bus
signal.signal(signal.SIGUSR1, lambda *_: time.sleep(600))
load = bus.Bus.load_all
async def slowly(self):
    print(flush=True), sys.stdin.readline()
    bus.Bus.load_all = load
    await load(self)
bus.Bus.load_all = slowly
main()
"""


def test_it_kills_a_hub_whose_loop_is_blocked_but_not_one_that_is_loading(own):
    own.json("up"), own.json("down")
    os.unlink(own.home.down_marker)
    command = [sys.executable, "-c", BLOCKING, "up", "--foreground"]
    with subprocess.Popen(command, env=own.env, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as hub:
        try:
            hub.stdout.readline()
            assert own.json("tick", "--patience", "1")["did"] == [] and hub.poll() is None
            hub.stdin.close()
            until(lambda: vitals.hub_answers(own.home, 10) and own.client().info())
            hub.send_signal(signal.SIGUSR1)
            until(lambda: vitals.hub_answers(own.home, 0.2) is False)
            assert "was killed" in own.json("tick", "--patience", "2")["did"][0]
            assert hub.wait() == -signal.SIGKILL and own.pids("hub") != [hub.pid]
        finally:
            hub.kill()


def test_it_leaves_a_hub_whose_redis_is_away_and_a_process_that_only_has_its_old_pid(own):
    own.json("up")
    [hub], [redis] = own.pids("hub"), own.pids("redis")
    pid_file = Path(own.home.file("redis", "server.pid"))
    with subprocess.Popen(["sleep", "600"], cwd=pid_file.parent) as stranger:
        try:
            pid_file.write_text(str(stranger.pid))  # Now nothing proves that the frozen server is ours either.
            stranger.send_signal(signal.SIGSTOP), os.kill(redis, signal.SIGSTOP)
            assert own.json("tick")["did"] == [] and all(map(running, (hub, redis, stranger.pid)))
        finally:
            stranger.kill(), psutil.Process(redis).resume()


def occupy(port):
    """A killed process can be a zombie before its last thread has let go of its sockets."""
    with suppress(OSError):
        return socket.create_server(("127.0.0.1", port))


def test_a_hub_that_cannot_be_revived_is_paged_once_for_each_outage(own):
    tray = Tray(own.folder / "tray")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    own.json("up", env={"SISOBUS_PAGER_COMMAND": tray.command, "SISOBUS_PORT": str(port)})
    for outages in (1, 2):
        own.kill()
        with until(lambda: occupy(port)):
            for _ in range(2):
                assert "The operator was paged" in own.refusal("tick", exit=75)["message"]
        assert kinds(tray.pages()) == ["hub_down"] * outages and own.json("tick")["hub"] == "revived"
    first, second = tray.pages()
    assert f"Cannot listen on port {port}" in first["text"] and first["id"] != second["id"]
