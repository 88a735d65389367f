"""The installation under test: what it runs on, how clients reach it, and where its log is."""

import shlex
from pathlib import Path

import redis

from tests.chaos import faults
from tests.chaos.machine import Machine
from tests.chaos.wire import Wire
from tests.support import tools

ARCHIVE_KEEP = 300


class Site:
    hosts: list[Machine]
    """The machines that run a hub, workers and panes."""
    machines: list[Machine]
    overlap = (2, 8)
    """The fewest and the most faults in a round."""
    round_seconds = 1.6

    def open_doors(self):
        """Each host's clients come in by a folder that holds only a relay to its hub's socket."""
        self.doors, self._ticks = {}, {}
        for host in self.hosts:
            (run := host.folder / "door" / "run").mkdir(mode=0o700, parents=True)
            self.doors[host] = Wire(run / "hub.sock", host.data / "run/hub.sock", lambda reply: b" 200 " in reply[:13])

    def up(self, host):
        done = host.sisobus("up")
        assert done.returncode == 0, f"`sisobus up` failed on {host.name}: {done.stderr}"

    def operator_token(self, host):
        return (host.data / "operator.token").read_text().strip()

    def leader(self):
        return self.hosts[0]

    def attended(self):
        return self.hosts

    def revive(self):
        """What the timer of `service install` does."""
        for host in self.attended():
            if host not in self._ticks or self._ticks[host].poll() is not None:
                self._ticks[host] = host.start("sisobus", "tick")

    def placement(self, host):
        """The fields of a spawn that put it there."""
        return {}

    def figures(self):
        return {}


class OneHost(Site):
    """The default installation, with the embedded server."""

    kinds = faults.ON_ONE_HOST

    def __init__(self, folder, persistence):
        self.hosts = self.machines = [host := Machine("a", folder)]
        self.archive, self._socket = host.data / "archive", host.folder / "redis.sock"
        host.env["SISOBUS_ARCHIVE_KEEP"] = str(ARCHIVE_KEEP)
        if not persistence:
            host.env["SISOBUS_UNSAFE_REDIS"] = "1"
        # Of two values for a setting the server takes the last, so it listens behind the relay.
        server, more = Path(tools.server()), ["--unixsocket", str(self._socket)]
        more += [] if persistence else ["--appendonly", "no"]
        checker = server.with_name(server.name.replace("server", "check-aof"))
        (host.bin / "valkey-server").write_text(
            f'#!/bin/sh\ncase "$1" in\n--version) exec {server} "$@";;\n'
            f'--*) exec {server} "$@" {shlex.join(more)};;\n*) exec {checker} "$@";;\nesac\n'
        )
        (host.bin / "valkey-server").chmod(0o755)
        host.data.mkdir(mode=0o700)
        (host.data / "run").mkdir(mode=0o700)
        self.to_redis = Wire(host.data / "run/redis.sock", self._socket, lambda reply: not reply.startswith(b"-"))
        self.open_doors()
        self.up(host)

    def redis(self):
        return redis.Redis(unix_socket_path=str(self._socket), socket_timeout=30)
