"""Two hosts and a witness on one bridge, each with a Redis server and a Sentinel, set up from deploy/redis/."""

import itertools
import json
import signal
import threading
import time
from collections import Counter
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from tests.chaos import faults
from tests.chaos.faults import Kind
from tests.chaos.machine import Machine, kill, send, sh
from tests.chaos.sites import ARCHIVE_KEEP, Site
from tests.support import tools
from tests.support.certificates import certificate

NAME, PASSWORD = "sisobus", "only-for-the-fault-suite"
NETWORK = "10.77.0"
WAIT_SECONDS = 90
SUPERVISE_SECONDS = 0.5

_one_server_at_a_time = threading.Lock()


def _comes_true(test, seconds=WAIT_SECONDS, pause=0.2):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(redis.RedisError):
            if test():
                return True
        time.sleep(pause)
    return False


def _takes_writes(site):
    reached = site.last_entry()
    return _comes_true(lambda: site.last_entry() != reached)


def _in_turn(strike):
    """A write is promised to outlive one server of the three, so the next such fault waits until all have caught up."""

    def when_whole(site, random, seconds):
        with _one_server_at_a_time:
            return _comes_true(site.is_whole) and _takes_writes(site) and strike(site, random, seconds)

    return when_whole


def _isolate_primary(site, linger=0):
    old = site.primary()
    with site.cut_off(old):
        replaced = _comes_true(lambda: site.primary() is not old)
        time.sleep(linger)
    return replaced


def _move_primary_to_a_host(site):
    return site.primary() in site.hosts or (_isolate_primary(site) and _comes_true(site.is_whole))


def partition_primary_and_leader(site, random, seconds):
    """It lasts until the other host leads, on a promoted server, and has stored something there."""
    if not _move_primary_to_a_host(site):
        return False
    old = site.primary()
    for _ in range(5):
        if _comes_true(site.leader) and site.leader() is not old:
            _depose(site)
        if site.leader() is old is site.primary():
            with site.cut_off(old):
                moved = _comes_true(lambda: site.primary() is not old and site.leader() not in (old, None))
                return moved and _takes_writes(site)
    return False


def partition_primary_and_only_hub(site, random, seconds):
    """The hub that wrote to the old primary in vain is the one that goes on, so it meets a log that lacks that."""
    if not _move_primary_to_a_host(site):
        return False
    [other] = [host for host in site.hosts if host is not site.primary()]
    with site.unattended(other):
        stopped = send(signal.SIGSTOP, other.processes("hub"))
        try:
            ready = _comes_true(lambda: site.leader() is site.primary() and _takes_writes(site), 20)
            return ready and _isolate_primary(site, random.uniform(1, 5)) and _takes_writes(site)
        finally:
            send(signal.SIGCONT, stopped)


def _depose(site):
    if (old := site.leader()) is None:
        return False
    with site.unattended(old):
        stopped = send(signal.SIGSTOP, old.processes("hub"))
        deposed = _comes_true(lambda: site.leader() not in (old, None), 20)
        send(signal.SIGCONT, stopped)
    return deposed


def kill_primary(site, random, seconds):
    with site.unattended(old := site.primary()):
        kill(old.processes("redis"))
        return _comes_true(lambda: site.primary() is not old)


def crash_leader(site, random, seconds):
    if (old := site.leader()) is None:
        return False
    with site.unattended(old):
        old.crash()
        return _comes_true(lambda: site.leader() not in (old, None), 30)


def stop_primary(site, random, seconds):
    """It comes back just as one replica is promoted, while the other may still follow it."""
    old = site.primary()
    stopped = send(signal.SIGSTOP, old.processes("redis"))
    others = [machine for machine in site.machines if machine is not old]
    promoted = _comes_true(lambda: any(map(site.is_promoted, others)), 30, pause=0.02)
    send(signal.SIGCONT, stopped)
    return promoted and _comes_true(lambda: site.primary() is not old)


def partition_any(site, random, seconds):
    with site.cut_off(random.choice(site.machines)):
        time.sleep(random.uniform(0.5, 7))
    return True


def promote_a_stale_replica(site, random, seconds):
    """A Sentinel that is cut off with a replica can win an election as the network heals. Here it is told to."""
    others = [one for one in site.machines if one not in (site.primary(), site.leader())]
    stale, old = random.choice(others), site.primary()
    with site.cut_off(stale):
        time.sleep(random.uniform(4.5, 8))
        cli = Path(tools.conda("valkey-server")).with_name("valkey-cli")
        place = ("-h", site.addresses[stale], "-p", 26379, "-a", PASSWORD)
        sh("nsenter", "-t", stale.network, "-n", cli, *place, "SENTINEL", "FAILOVER", NAME)
    return _comes_true(lambda: site.primary() is not old, 20) and _takes_writes(site)


def partition_hosts(site, random, seconds):
    """The witness still sees both."""
    pairs = list(itertools.permutations(site.hosts))
    for one, other in pairs:
        one.ip("route", "add", "blackhole", site.addresses[other])
    time.sleep(random.uniform(0.5, 7))
    for one, other in pairs:
        one.ip("route", "del", "blackhole", site.addresses[other])
    return True


def cut_connections(site, random, seconds):
    with suppress(redis.RedisError), site.redis() as primary:
        return bool(primary.execute_command("CLIENT", "KILL", "TYPE", random.choice(("normal", "normal", "replica"))))
    return False


_TOUCH_A_SERVER = ("kill Redis", "stop Redis", "restart Redis", "crash a machine", "fill a disk")
_SHARED = [
    replace(kind, weight=1, strike=_in_turn(kind.strike)) if kind.name in _TOUCH_A_SERVER else kind
    for kind in faults.ANYWHERE
]


class TwoHosts(Site):
    kinds = (
        Kind("partition the primary and the leader", 1, _in_turn(partition_primary_and_leader)),
        Kind("partition the primary and the only hub", 1, _in_turn(partition_primary_and_only_hub)),
        Kind("partition a machine", 1, _in_turn(partition_any)),
        Kind("promote a stale replica", 1, _in_turn(promote_a_stale_replica)),
        Kind("partition the hosts from each other", 1, _in_turn(partition_hosts)),
        Kind("kill the primary until it is replaced", 1, _in_turn(kill_primary)),
        Kind("stop the primary during a failover", 1, _in_turn(stop_primary)),
        Kind("crash the leader until it is replaced", 1, _in_turn(crash_leader)),
        Kind("stop the leader until it is replaced", 1, lambda site, random, seconds: _depose(site)),
        Kind("cut Redis's connections", 3, cut_connections),
        Kind("kill a Sentinel", 1, _in_turn(faults.ending(signal.SIGKILL, "sentinel"))),
        *_SHARED,
    )

    def __init__(self, folder, replication):
        self.machines = [Machine(name, folder) for name in ("a", "b", "witness")]
        self.hosts, self.archive = self.machines[:2], folder / "archive"
        self.addresses = {machine: f"{NETWORK}.{number}" for number, machine in enumerate(self.machines, 1)}
        self._unattended, self._servers, self._history = Counter(), {}, {"primary": [], "leader": []}
        sh("ip", "link", "add", "name", "lan", "up", "type", "bridge")
        sh("ip", "address", "add", f"{NETWORK}.254/24", "dev", "lan")
        for machine, address in self.addresses.items():
            peer = ("peer", "name", "eth0", "netns", machine.network)
            sh("ip", "link", "add", "name", f"to-{machine.name}", "up", "master", "lan", "type", "veth", *peer)
            machine.ip("address", "add", f"{address}/24", "dev", "eth0")
            machine.ip("link", "set", "eth0", "up")
            self._configure(machine)
        threading.Thread(target=self._supervise, daemon=True).start()
        threading.Thread(target=self._observe, daemon=True).start()
        assert _comes_true(self.is_whole), f"Redis and its Sentinels did not start. See {folder}/*/commands.log."
        self.open_doors()
        for host in self.hosts:
            cert, key = certificate(host.folder, host.name, f"IP:{self.addresses[host]}")
            host.env |= {
                "SISOBUS_HOST": host.name,
                "SISOBUS_REDIS_URL": f"redis+sentinel://:{PASSWORD}@{','.join(self.addresses.values())}/{NAME}"
                f"?sentinel_password={PASSWORD}",
                "SISOBUS_LISTEN": f"{self.addresses[host]}:8443",
                "SISOBUS_TLS_CERT": cert,
                "SISOBUS_TLS_KEY": key,
                "SISOBUS_ARCHIVE": str(self.archive),
                "SISOBUS_ARCHIVE_KEEP": str(ARCHIVE_KEEP),
            }
            if not replication:
                host.env["SISOBUS_REPLICAS"] = "0"
            self.up(host)
        assert _comes_true(lambda: len(json.loads(self.hosts[0].sisobus("host", "list").stdout or "[]")) == 2)

    def _configure(self, machine):
        (folder := machine.disk / "redis").mkdir()
        first = self.machines[0]
        words = {"ADDRESS": self.addresses[machine], "PRIMARY": self.addresses[first], "PASSWORD": PASSWORD}
        sources = {"redis": ["primary"] if machine is first else ["primary", "replica"], "sentinel": ["sentinel"]}
        for role, names in sources.items():
            text = "".join((tools.ROOT / f"deploy/redis/{name}.conf").read_text() for name in names)
            for word, value in (words | {"FOLDER": str(folder)}).items():
                text = text.replace(f"@{word}@", value)
            (folder / f"{role}.conf").write_text(f"{text}\nlogfile {machine.folder}/{role}.log\nset-proc-title no\n")

    def _supervise(self):
        """As systemd would. A Sentinel keeps the true clock: a step would make it do nothing for 30 s."""
        while True:
            for machine, role in itertools.product(self.machines, ("redis", "sentinel")):
                server = self._servers.get((machine, role))
                if not self._unattended[machine] and (server is None or server.poll() is not None):
                    how = ["--sentinel"] if role == "sentinel" else []
                    command = (tools.server(), machine.disk / f"redis/{role}.conf", *how)
                    env = machine.clock_env if role == "redis" else {"LANG": "C"}
                    self._servers[machine, role] = machine.start(*command, env=env)
            time.sleep(SUPERVISE_SECONDS)

    def _observe(self):
        while True:
            for role, seen in self._history.items():
                with suppress(redis.RedisError):
                    if (machine := getattr(self, role)()) and seen[-1:] != [machine.name]:
                        seen.append(machine.name)
            time.sleep(0.5)

    @contextmanager
    def unattended(self, machine):
        """Nothing on it is started again meanwhile."""
        self._unattended[machine] += 1
        try:
            yield
        finally:
            self._unattended[machine] -= 1

    def attended(self):
        return [host for host in self.hosts if not self._unattended[host]]

    @contextmanager
    def cut_off(self, machine):
        """Its link stays up and its packets vanish. Its own clients still reach its hub."""
        sh("ip", "link", "set", f"to-{machine.name}", "nomaster")
        try:
            yield
        finally:
            sh("ip", "link", "set", f"to-{machine.name}", "master", "lan")

    def _connect(self, machine, port=6379, seconds=0.5):
        timeouts = {"socket_timeout": seconds, "socket_connect_timeout": 0.3, "retry": Retry(NoBackoff(), 0)}
        return redis.Redis(self.addresses[machine], port, password=PASSWORD, protocol=2, **timeouts)

    def _views(self):
        views = []
        for machine in self.machines:
            with suppress(redis.RedisError), self._connect(machine, 26379) as sentinel:
                views.append(sentinel.sentinel_master(NAME))
        return views

    def primary(self):
        if not (views := self._views()):
            raise redis.ConnectionError("No Sentinel answers.")
        # The Sentinel that leads a failover has the new epoch a moment before it has the new address.
        newest = max(views, key=lambda view: (view["config-epoch"], "failover" not in view["flags"]))
        return next(machine for machine, address in self.addresses.items() if address == newest["ip"])

    def redis(self):
        return self._connect(self.primary(), seconds=10)

    def leader(self):
        with self.redis() as primary:
            name = (primary.get("sisobus:{_system}:lease") or b"").decode().partition("/")[0]
        return next((host for host in self.hosts if host.name == name), None)

    def is_promoted(self, machine):
        with self._connect(machine) as server:
            return server.info("replication")["role"] == "master"

    def last_entry(self):
        with self.redis() as primary:
            return primary.xrevrange("sisobus:{shop}:log", count=1)

    def is_whole(self):
        views = self._views()
        known = {(view["ip"], view["flags"], view["num-slaves"], view["num-other-sentinels"]) for view in views}
        if len(views) < 3 or known != {(views[0]["ip"], "master", 2, 2)}:
            return False
        with self.redis() as primary:
            info = primary.info("replication")
        replicas = [info[f"slave{number}"] for number in range(info["connected_slaves"])]
        return [(one["state"], one["lag"] <= 1) for one in replicas] == [("online", True)] * 2

    def placement(self, host):
        return {"host": host.name}

    def figures(self):
        primaries, leaders = self._history.values()
        return {"failovers of Redis": len(primaries) - 1, "takeovers by the standby hub": len(leaders) - 1}
