"""Several hosts, each a data folder on loopback. test_failover.py has them on a network, under Sentinel."""

import asyncio
import json
import os
import signal
import ssl
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx2
import psutil
import pytest
import redis

from sisobus import NotNow
from sisobus.client.transport import connect_unix
from sisobus.config.processes import has_ended
from sisobus.domain.errors import Refused
from sisobus.store import durability
from sisobus.store.connection import Store, without_password
from sisobus.store.keys import LEASE
from tests.benchmarks import load
from tests.support import tools
from tests.support.certificates import with_tls
from tests.support.external import DURABLE, external, free_port
from tests.support.installation import Installation, StandIn
from tests.support.lookalike import Lookalike
from tests.support.pagers import Tray, kinds
from tests.support.waiting import until


@pytest.fixture
def stack():
    with ExitStack() as opened:
        yield opened


@pytest.fixture
def join(tmp_path, stack):
    url = stack.enter_context(external(tmp_path, free_port(), *DURABLE))

    def host(name, folder=None, up=True, **env):
        (place := tmp_path / (folder or name)).mkdir()
        given = {"SISOBUS_REDIS_URL": url, "SISOBUS_HOST": name, "SISOBUS_DELIVERY_WORKERS": "1"}
        given |= {} if env.get("SISOBUS_MAY_LEAD") == "0" else with_tls(place)[0]
        site = stack.enter_context(Installation(place, **given | env))
        if up:
            site.json("up")
        return site

    return host


def roles(site):
    return {host.name: host.role for host in site.client(timeout=30).list_hosts()}


def test_an_agent_is_placed_on_another_host_and_its_effects_and_cost_are_there(join, new_team):
    a, b = join("a"), join("b", SISOBUS_MAY_LEAD="0")
    team = new_team(a)
    assert roles(b) == {"a": "leading", "b": "worker"}
    assert "There are: a, b" in team.refusal("spawn", "bo", "--harness", "pi", "--host", "c")["message"]

    bo = StandIn(b.folder / "bo.jsonl")
    spawned = team.json("spawn", "bo", "--harness", "command", "--host", "b", "--", *bo.command, "--ack")
    assert (spawned["machine"], spawned["folder"]) == ("b", b.env["HOME"])
    assert "bo" in b.tmux("list-windows", "-a") and not a.tmux("list-windows", "-a")
    team.reaches(team.zero.send("bo", "Over there."), "received")
    assert bo.texts() == ["Over there."] and "bytes" in team.operator.screen("bo").text
    assert team.refusal("attach", "bo")["code"] == "other_host"
    assert b.home.tmux_socket in b.json("attach", "bo")["command"]

    team.operator, on_a = b.client(team.name), team.operator
    cy = Lookalike(team, b.folder, "cy", usage=json.dumps({"output_tokens": 40_000}))
    team.reaches(team.zero.send("cy", "Spend a dollar."), "received")
    until(lambda: on_a.cost().usd == 1)
    assert [host.agents for host in on_a.list_hosts()] == [0, 2] and len(cy.from_the_socket()) == 1
    b.json("term", "new", "shell")
    assert (len(b.json("term", "list")), a.json("term", "list")) == (1, [])

    psutil.Process(int(b.tmux("display", "-pt", spawned["pane"], "#{pane_pid}"))).kill()
    until(lambda: team.state_of("bo") == "gone")
    assert b.json("replay")["matched"]


def test_an_agent_starts_in_its_parents_folder_only_on_its_parents_host(join):
    a, b = join("a"), join("b", SISOBUS_MAY_LEAD="0")
    (project := a.folder / "project").mkdir()
    a.json("team", "new", "labs")

    def folder(name, *words):
        return a.json("spawn", name, "--harness", "command", *words, "--", "cat")["folder"]

    assert folder("zero", "--cwd", str(project)) == str(project)
    assert folder("far", "--host", "b") == b.env["HOME"]


def test_a_standby_keeps_callers_to_their_own_authority(join, new_team):
    a, b = join("a", SISOBUS_PUBLIC_HOSTS="bus.invalid"), join("b")  # The others use its address, not that name.
    team, said = new_team(a), b.folder / "said"
    script = f"env -u SISOBUS_TOKEN -u SISOBUS_LIFE sh -c 'sisobus report Hello; sisobus down' >{said} 2>&1; cat"
    b.json("spawn", "bo", "--harness", "command", "--", "sh", "-c", script)
    until(lambda: said.exists() and "may not use" in said.read_text(), what=said.read_text)
    assert [one.sender for one in team.zero.inbox()] == ["bo"]
    assert b.refusal("down", token=team.tokens["zero"])["code"] == "not_allowed"
    assert b.refusal("status", token="sb.team.wrong")["code"] == "bad_token"
    url = b.json("info")["url"]
    with httpx2.Client(base_url=url, trust_env=False) as web:
        assert {web.post(f"/v1/{route}").status_code for route in ("status", "info", "down")} == {401}
        asker = {"authorization": f"Bearer {a.client().create_token('prom', 'metrics').token}"}
        assert "sisobus_agents" in web.get("/metrics", headers=asker).text
        assert web.get("/metrics", headers=asker | {"host": "elsewhere.example"}).status_code == 403
        link = b.json("console", "--no-open")["url"]
        assert link.startswith(url) and "Secure" not in web.get(link).headers["set-cookie"]
        assert web.get("/console").status_code == 200

        # What another standby sends for an agent, while it still thinks that this host leads.
        lineage = json.dumps({"host": "c", "tag": "", "session": 1, "ancestors": []})
        operator = Path(b.home.file("operator.token")).read_text().strip()
        relayed = {"authorization": f"Bearer {operator}", "sisobus-host": "c 01234567", "sisobus-lineage": lineage}
        for route in ("status", "info"):
            assert web.post(f"/v1/{route}", headers=relayed, json={}).json()["error"]["code"] == "no_leader"
    trusting = ssl.create_default_context(cafile=b.env["SISOBUS_TLS_CERT"])
    with httpx2.Client(base_url=b.json("info")["public_url"], verify=trusting, trust_env=False) as web:
        assert "Secure" in web.get(f"/console?code={b.json('console', '--no-open')['code']}").headers["set-cookie"]

    # A consumer that dies while it waits must not go on to take mail.
    relay, leader = psutil.Process(b.pids("hub")[0]), int(a.env["SISOBUS_LISTEN"].rpartition(":")[2])

    def relayed():
        return {one.laddr for one in relay.net_connections("tcp") if one.raddr and one.raddr.port == leader}

    with ExitStack() as consumers:
        spare = relayed()
        for _ in range(len(spare) + 3):  # Once a connection is new, all the spare ones hold a wait.
            consumer = consumers.enter_context(connect_unix(b.home.hub_socket, 5))
            consumer.sendall(load.post("/v1/inbox", b'{"wait": 60, "take": true}', team.tokens["ada"]))
        waiting = until(lambda: len(relayed() - spare) >= 3 and relayed() - spare)
    until(lambda: len(waiting & relayed()) < len(waiting))
    b.client(team.name).status()
    team.zero.send("ada", "Still here.")
    assert [one.text for one in b.client(token=team.tokens["ada"]).inbox(take=True)] == ["Still here."]


def test_a_standby_takes_over_from_a_frozen_hub_which_then_stands_by(join, new_team):
    a, b = join("a"), join("b")
    team = new_team(a)
    near, far = a.stand_in(team.name, "near", "--ack"), b.stand_in(team.name, "far", "--ack")
    [hub], from_b = a.pids("hub"), b.client(team.name, timeout=60)
    os.kill(hub, signal.SIGSTOP)
    try:
        from_b.send("far", "One."), from_b.send("near", "One.")
        assert b.json("info")["leader"] == "b"
        until(lambda: far.texts() == ["One."])
    finally:
        os.kill(hub, signal.SIGCONT)
    a.client(team.name, timeout=60).send("near", "Two.")
    until(lambda: near.texts() == ["One.", "Two."])
    assert roles(a) == {"a": "standby", "b": "leading"} and a.pids("hub") == [hub]

    b.json("down")
    kept = a.client(team.name, timeout=60).send("far", "Two.")
    assert roles(a) == {"a": "leading", "b": "absent"}
    [notice] = team.operator.inbox(wait=60)
    assert "Host b has stopped answering. Mail for far is kept" in notice.text
    assert team.refusal("spawn", "more", "--harness", "pi", "--host", "b")["code"] == "host_absent"
    b.json("up")
    team.reaches(kept, "received")
    assert far.texts() == ["One.", "Two."] and team.json("replay")["matched"]


def test_a_host_has_one_name_and_a_name_one_host(join):
    a = join("a")
    assert join("a", "twin", up=False).refusal("up")["code"] == "host_taken"
    assert join("c", up=False, SISOBUS_LISTEN="off").refusal("up")["code"] == "listen_required"
    a.json("team", "new", "labs"), a.json("down")
    assert "SISOBUS_HOST=a" in a.refusal("up", env={"SISOBUS_HOST": "z"})["message"]


def test_a_host_that_comes_back_to_find_its_name_taken_stops(join):
    join("a")
    [old] = join("b", SISOBUS_MAY_LEAD="0").pids("hub")
    new, hub = join("b", "new", up=False, SISOBUS_MAY_LEAD="0"), psutil.Process(old)
    hub.suspend()
    try:
        until(lambda: new.run("up").returncode == 0)
    finally:
        hub.resume()
    until(lambda: has_ended(old))
    assert roles(new) == {"a": "leading", "b": "worker"}


@contextmanager
def changed_hub(site, change):
    script = f"from sisobus.__main__ import main\nfrom sisobus.hub import leading, paging\n{change}\nmain()"
    with subprocess.Popen([sys.executable, "-c", script, "up", "--foreground"], env=site.env) as hub:
        try:
            until(Path(site.home.hub_socket).exists)
            yield
        finally:
            hub.terminate()


NOTE_THE_END_OF_A_STATE = """
import os, weakref
opened = leading.Leading.open
def open(self, *arguments):
    weakref.finalize(self.bus, os.makedirs, "freed", exist_ok=True)
    return opened(self, *arguments)
leading.Leading.open = open
"""


def test_the_state_of_a_term_that_has_ended_is_freed(join):
    a = join("a", up=False)
    with changed_hub(a, NOTE_THE_END_OF_A_STATE), redis.Redis.from_url(a.env["SISOBUS_REDIS_URL"]) as server:
        for _ in range(4):  # A connection that is still open can keep one for another term.
            until(lambda: a.json("info")["leader"] == "a")
            server.set(LEASE, "other/machine/folder/run")
            until(lambda: a.json("info")["leader"] == "other")
            server.delete(LEASE)
            if freed := Path(a.home.file("freed")).exists():
                break
        assert freed


def test_a_hub_that_cannot_lead_for_want_of_a_replica_pages_and_the_doctor_says_why(join, tmp_path):
    tray = Tray(tmp_path / "tray")
    a = join("a", up=False, SISOBUS_REPLICAS="1", SISOBUS_PAGER_COMMAND=tray.command)
    with changed_hub(a, "paging.STORE_AWAY_SECONDS = 2"):
        until(tray.pages)
        assert kinds(tray.pages()) == ["store_down"]
        checks = {check["name"]: check for check in json.loads(a.run("doctor", "--json").stdout)["checks"]}
        for name in ("redis", "hosts"):
            assert checks[name]["status"] == "fail" and "Bring back a replica" in checks[name]["detail"]


def replica_of(stack, folder, port):
    folder.mkdir(exist_ok=True)
    words = ["--replicaof", "127.0.0.1", str(port), "--masterauth", "hunter2"]
    server = redis.Redis.from_url(stack.enter_context(external(folder, free_port(), *DURABLE, *words)))
    until(lambda: server.info("replication")["master_link_status"] == "up")
    return server


def test_a_write_and_its_retry_are_acknowledged_only_once_a_replica_has_it(stack, tmp_path, new_team):
    url = stack.enter_context(external(tmp_path, port := free_port(), *DURABLE, "--repl-diskless-sync-delay", "0"))
    replica = replica_of(stack, tmp_path / "replica", port)
    own = stack.enter_context(Installation(tmp_path, SISOBUS_REDIS_URL=url, SISOBUS_REPLICAS="1"))
    own.json("up")
    team, pid = new_team(own), replica.info()["process_id"]
    log, bus = f"sisobus:{{{team.name}}}:log", own.client(team.name, timeout=5)
    os.kill(pid, signal.SIGSTOP)
    try:
        for _ in range(2):
            with pytest.raises(NotNow):
                bus.send("zero", "Only on the primary.", key="k")
        own.kill("hub")
        with pytest.raises(NotNow):
            bus.send("zero", "Only on the primary.", key="k")
        assert own.redis().xrevrange(log, count=1)[0][1][b"body"] == b"Only on the primary."
    finally:
        os.kill(pid, signal.SIGCONT)
    stored = own.client(team.name, timeout=60).send("zero", "Only on the primary.", key="k")
    assert replica.xlen(log) == stored.seq and len(team.zero.inbox()) == 1


@pytest.mark.parametrize("killed", [False, True])
def test_an_idle_hub_says_so_when_redis_comes_back_with_less(stack, tmp_path, new_team, killed):
    port, files = free_port(), tmp_path / "appendonlydir"
    with external(tmp_path, port, *DURABLE) as url:
        own = stack.enter_context(Installation(tmp_path, SISOBUS_REDIS_URL=url))
        own.json("up")
        team = new_team(own)
        earlier = {path: path.read_bytes() for path in files.iterdir()}
        lost = team.ada.report("This will be lost.")
        if killed:
            seen = Path(own.home.file("derived", team.name, "seen"))
            until(lambda: seen.exists() and f'"seq":{lost.seq},' in seen.read_text())
            own.kill()
    for path, content in earlier.items():
        path.write_bytes(content)
    with external(tmp_path, port, *DURABLE):
        [notice] = own.client(team.name, timeout=30).inbox(wait=30)
        assert f"had reached event {lost.seq}" in notice.text
        own.json("down")


def test_the_sentinels_name_the_primary_and_a_wrong_name_is_refused(stack, tmp_path):
    stack.enter_context(external(tmp_path, port := free_port()))
    (tmp_path / "sentinel.conf").write_text(
        f"port {(watch := free_port())}\nbind 127.0.0.1\nrequirepass sesame\nsentinel monitor bus 127.0.0.1 {port} 1\n"
    )
    command = [tools.server(), tmp_path / "sentinel.conf", "--sentinel"]
    sentinel = stack.enter_context(subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE))
    stack.callback(sentinel.kill)
    assert any(b"+monitor" in line for line in sentinel.stdout)
    url = f"redis+sentinel://:hunter2@127.0.0.1:{free_port()},127.0.0.1:{watch}/bus/2?sentinel_password=sesame"

    async def ping(url):
        store = Store(url)
        try:
            return await store.call("CLIENT", "INFO")
        finally:
            await store.close()

    async def flaw(url):
        store = Store(url)
        try:
            await durability.examine(store)
            return store.flaw()
        finally:
            await store.close()

    assert b" db=2 " in asyncio.run(ping(url))
    assert "Only 1 of the 2 Sentinels" in asyncio.run(flaw(url.replace("/bus", f",127.0.0.1:{watch},/bus")))
    with pytest.raises(Refused, match="That is a Sentinel"):
        asyncio.run(flaw(f"redis://:sesame@127.0.0.1:{watch}"))
    with pytest.raises(Refused, match="sentinel_pasword"):
        Store(url.replace("password", "pasword"))
    assert "hunter2" not in without_password(url) and "sesame" not in without_password(url)
    for wrong, says in ((url.replace("/bus", "/buss"), "named buss"), (url.partition("?")[0], "want a password")):
        with pytest.raises(Refused, match=says):
            asyncio.run(ping(wrong))
