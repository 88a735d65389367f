import json
import os
import signal
import socket
import stat
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
import redis

from sisobus import NotNow
from tests.support import tools
from tests.support.external import DURABLE, external, free_port
from tests.support.installation import Installation
from tests.support.waiting import running, until


def test_twenty_commands_at_once_start_one_hub(own):
    starters = [own.start("info", "--json") for _ in range(20)]
    answers = [starter.communicate() for starter in starters]
    assert [starter.returncode for starter in starters] == [0] * 20, answers
    assert len({p["pid"] for out, _ in answers for p in json.loads(out)["processes"] if p["role"] != "worker"}) == 2
    assert stat.S_IMODE(os.stat(own.home.run).st_mode) == 0o700


def test_a_long_data_folder_with_odd_characters_works(tmp_path, new_team):
    with Installation(tmp_path, "my données #1 100%/" + "deep/" * 30) as site:
        team = new_team(site)
        zero = team.stand_in("zero")
        team.ada.report("From the deep.")
        until(lambda: zero.texts() == ["From the deep."])
        assert team.json("replay")["matched"]


def test_a_dead_redis_or_worker_is_replaced(battered, new_team):
    team = new_team(battered)
    first, hub = team.ada.report("Before."), battered.pids("hub")
    old = battered.pids("redis", "worker")
    battered.kill("redis", "worker")
    assert team.ada.report("After.").seq == first.seq + 1
    until(lambda: len(set(battered.pids("redis", "worker")) - set(old)) == len(old))
    assert battered.pids("hub") == hub


def test_a_killed_hub_is_started_again_by_its_workers_and_adopts_its_redis(battered):
    [hub], server, workers = battered.pids("hub"), battered.pids("redis"), battered.pids("worker")
    os.kill(hub, signal.SIGKILL)
    until(lambda: not any(map(running, [hub, *workers])))
    found = battered.client(autostart=False).info()
    assert [process.pid for process in found.processes if process.role == "redis"] == server


def test_down_names_the_agents_that_it_leaves_and_they_do_not_start_the_hub(own, new_team):
    team = new_team(own)
    zero, pids = team.stand_in("zero"), own.pids()
    assert f"{team.name}/zero  {zero.pane}" in own.run("down").stdout
    assert not any(running(pid) for pid in pids[:1] + pids[2:])
    until(lambda: not running(pids[1]))
    assert own.json("down")["left_running"] == [{"team": team.name, "name": "zero", "pane": zero.pane}]
    assert own.refusal("report", "Hello?", token=team.tokens["ada"], exit=75)["code"] == "hub_down"
    own.json("up")
    team.ada.report("Hello.")
    until(lambda: zero.texts() == ["Hello."])


def test_down_starts_nothing_where_nothing_ever_ran(own):
    assert own.json("down")["left_running"] == []
    assert not os.path.exists(own.home.path)


def test_a_hub_started_by_an_agent_sheds_its_identity_and_keeps_its_port(battered, new_team):
    team = new_team(battered)
    url = battered.json("info")["url"]
    battered.kill()
    battered.json("report", "Up again.", token=team.tokens["ada"], env={"SISOBUS_LIFE": "a tag"})
    for pid in until(battered.pids):
        assert not {"SISOBUS_TOKEN", "SISOBUS_LIFE"} & psutil.Process(pid).environ().keys()
    assert battered.json("info")["url"] == url


def test_the_foreground_hub_stops_everything_on_sigterm(own):
    with own.start("up", "--foreground") as hub:
        try:
            assert any(b"The hub is up" in line for line in hub.stderr)
            pids = own.pids()
            assert hub.pid in pids
            assert own.refusal("up", "--foreground", exit=75)["code"] == "hub_running"
        finally:
            hub.terminate()
        assert hub.wait(30) == 0
    assert not any(map(running, pids))


def test_bad_settings_are_refused_by_name(own):
    assert "SISOBUS_PORT" in own.refusal("up", env={"SISOBUS_PORT": "eighty"})["message"]
    assert "SISOBUS_REDIS_URL" in own.refusal("up", env={"SISOBUS_REDIS_URL": "localhost:6379"})["message"]
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert own.refusal("up", env={"SISOBUS_PORT": str(taken.getsockname()[1])})["code"] == "port_in_use"
    own.json("up")
    assert own.refusal("up", env={"SISOBUS_DELIVERY_WORKERS": "5"})["code"] == "settings_differ"


def test_an_external_server_that_can_lose_writes_is_refused_unless_that_is_accepted(own, tmp_path):
    with external(tmp_path, free_port()) as url:
        error = own.refusal("up", env={"SISOBUS_REDIS_URL": url})
        assert "appendonly is no and must be yes" in error["message"] and "hunter2" not in error["message"]
        info = own.json("up", env={"SISOBUS_REDIS_URL": url, "SISOBUS_UNSAFE_REDIS": "1"})
        assert "hunter2" not in info["redis_url"] and own.pids("redis") == []
        assert {check["name"]: check["status"] for check in own.json("doctor")["checks"]}["redis"] == "warn"


def test_a_server_that_hides_config_works_and_serves_one_hub_at_a_time(own, tmp_path):
    with external(tmp_path, free_port(), *DURABLE, "--rename-command", "CONFIG", "") as url:
        done = own.run("team", "new", "labs", env={"SISOBUS_REDIS_URL": url})
        assert done.returncode == 0 and "does not reveal appendfsync" in done.stderr
        with Installation(tmp_path / "second", SISOBUS_REDIS_URL=url) as second:
            assert second.refusal("up", exit=75)["code"] == "lease_held"
        own.kill()
        own.json("send", "zero", "Whoever starts the hub, it remembers its store.")
        assert redis.Redis.from_url(url).xlen("sisobus:{labs}:inbox:zero") == 1


def test_an_external_server_is_reached_over_tls(own, tmp_path):
    make = "openssl req -x509 -newkey ed25519 -nodes -keyout key -out cert -subj /CN=x"
    make += " -addext subjectAltName=IP:127.0.0.1"
    openssl = tools.need(tools.conda("valkey-server"), "conda-forge's Valkey brings TLS").removesuffix("valkey-server")
    subprocess.run(make.split(), cwd=tmp_path, check=True, capture_output=True, env={"PATH": openssl})
    port = free_port()
    tls = f"--tls-port {port} --tls-cert-file cert --tls-key-file key --tls-auth-clients no".split()
    with external(tmp_path, 0, *DURABLE, *tls):
        url = f"rediss://:hunter2@127.0.0.1:{port}/0?ssl_ca_certs={tmp_path}/cert"
        own.json("team", "new", "labs", env={"SISOBUS_REDIS_URL": url})
        zero = own.stand_in("labs", "zero")
        own.json("send", "zero", "Over TLS.")
        until(lambda: zero.texts() == ["Over TLS."])


def test_scenario_6_with_redis_unreachable_a_send_never_succeeds(own, tmp_path):
    port = free_port()
    with external(tmp_path, port, *DURABLE) as url:
        own.json("team", "new", "labs", env={"SISOBUS_REDIS_URL": url})
    error = own.refusal("send", "zero", "Once.", exit=75)
    assert error["code"] == "store_unavailable" and error["key"] in error["message"]
    assert own.run("doctor").returncode == 1
    with external(tmp_path, port, *DURABLE):
        assert own.json("inbox", "zero") == []
        before = own.json("status")["seq"]
        assert own.json("send", "zero", "Once.", "--key", error["key"])["seq"] == before + 1


def test_a_send_that_timed_out_on_a_frozen_redis_is_stored_once_under_its_key(battered, new_team):
    team = new_team(battered)
    [server] = battered.pids("redis")
    os.kill(server, signal.SIGSTOP)
    try:
        with pytest.raises(NotNow) as late:
            battered.client(team.name, timeout=0.5).send("zero", "Once.")
    finally:
        os.kill(server, signal.SIGCONT)
    stored = team.operator.send("zero", "Once.", key=late.value.key)
    assert [mail.id for mail in team.zero.inbox()] == [stored.id]


def test_doctor_passes_a_sound_installation(own, new_team):
    team = new_team(own)
    checks = {check["name"]: check["status"] for check in own.json("doctor")["checks"]}
    assert [checks[name] for name in ("hub", "redis", "workers", "tmux", f"team {team.name}")] == ["ok"] * 5


def test_a_missing_server_and_tmux_are_installed_and_that_is_said(tmp_path, new_team):
    tools.need(tools.conda("tmux"), "conda-forge cannot be reached")
    bare = tools.install_env(tmp_path / "home") | {"PATH": str(Path(sys.executable).parent)}
    with Installation(tmp_path, **bare) as site:
        done = site.run("up")
        assert done.returncode == 0, done.stderr
        assert "Installing conda-forge's valkey-server" in done.stderr and "conda-forge's tmux" in done.stderr
        team = new_team(site)
        zero = team.stand_in("zero", "--lines")
        team.ada.report("x" * 9000)
        until(lambda: zero.texts() == ["x" * 9000])


def test_a_send_imports_no_heavy_library(team):
    done = team.run("send", "zero", "Light.", env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0 and "click" in imported
    assert not imported & {"redis", "rq", "pydantic", "rich", "asyncio", "http.client"}


def test_a_store_that_lost_its_logs_is_refused_until_that_is_accepted(own):
    own.json("team", "new", "labs")
    own.json("down")
    os.rename(own.home.file("redis"), own.folder / "moved")
    assert own.refusal("status")["code"] == "other_store" and own.run("doctor").returncode == 1
    own.json("up", "--accept-store")
    assert own.json("team", "list") == []


def test_only_up_moves_to_another_store_and_one_that_turns_unsafe_takes_no_writes(own, tmp_path):
    own.json("team", "new", "labs")
    own.json("down")
    with external(tmp_path, free_port(), *DURABLE) as url:
        assert own.refusal("status", env={"SISOBUS_REDIS_URL": url})["code"] == "other_store"
        for bad in (f"{url}?foo=1", f"{url}?decode_responses=1", url.replace("hunter2", "wrong"), f"{url}99"):
            assert own.refusal("status", env={"SISOBUS_REDIS_URL": bad})["code"] == "invalid_setting"
        assert own.json("status")["team"] == "labs"
        own.json("down")
        own.json("up", env={"SISOBUS_REDIS_URL": url})
        own.json("team", "new", "there")
        server = redis.Redis.from_url(url)
        server.config_set("appendfsync", "no")
        until(lambda: "appendfsync is no" in own.run("send", "zero", "Safe?").stderr)
        server.config_set("appendfsync", "always")
        until(lambda: own.run("send", "zero", "Safe.").returncode == 0)
        server.config_set("maxmemory", 1)
        assert "refuses writes" in own.run("doctor").stdout
        server.config_set("maxmemory", 0)
        own.json("down")


def test_odd_surroundings_give_a_message_and_no_traceback(team, tmp_path):
    def shell(script):
        how = {"env": team.site.env | {"SISOBUS_TEAM": team.name}, "cwd": tmp_path, "text": True}
        done = subprocess.run(["sh", "-c", script], capture_output=True, **how)
        assert "Traceback" not in done.stderr
        return done.returncode

    assert shell("sisobus inbox --wait nan") == shell("sisobus status >/dev/full") == 1
    assert shell("mkdir d; cd d; rmdir ../d; sisobus spawn bo --harness command -- cat") == 1
    assert shell("sisobus log --agent nobody") == shell("sisobus log --agent report.published") == 1
    assert shell("sisobus send zero -k") == shell("sisobus send zero --force=yes") == 2
    assert shell("sisobus send zero Unseen. >&-") == shell(f"SISOBUS_TOKEN={team.tokens['ada']} sisobus doctor") == 0
    assert [mail.text for mail in team.zero.inbox()] == ["Unseen."]
