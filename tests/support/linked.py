"""Two installations, of which the laptop calls the server."""

import os
import signal
from contextlib import ExitStack, suppress
from functools import partial

from sisobus.domain.links.commands import ListLinks
from sisobus.store.keys import inbox_key
from tests.support.certificates import with_tls
from tests.support.installation import Installation
from tests.support.sshd import Sshd
from tests.support.waiting import running, until


class Side:
    def __init__(self, site, team):
        self.site, self.team, self.operator = site, team, site.client(team)
        site.json("team", "new", team)
        self.zero = site.client(token=self.operator.agent_token("zero").token)

    def link(self):
        [found] = self.operator.call(ListLinks())
        return found

    def mail(self, count):
        """Agent Zero's inbox, once it holds that many."""
        until(lambda: len(self.zero.inbox()) >= count, 60, self.link)
        return self.zero.inbox()

    def drained(self):
        until(lambda: not self.link().backlog, 60, self.link)


class Pair(ExitStack):
    """`top/zero@laptop` and `labs/zero@server`, over "tls" or "ssh"."""

    def __init__(self, folder, over):
        super().__init__()
        self.folder, self.over = folder, over

    def __enter__(self):
        with ExitStack() as stack:
            listening, self.client_env = with_tls(self.folder) if self.over == "tls" else ({}, {})
            server, laptop = (
                stack.enter_context(Installation(self.folder / name, SISOBUS_DELIVERY_WORKERS="1", **env))
                for name, env in (("server", listening), ("laptop", {}))
            )
            if self.over == "ssh":
                self.sshd = stack.enter_context(Sshd(self.folder / "sshd", server.env))
                self.client_env = {"SISOBUS_SSH": self.sshd.ssh(self.sshd.key("me"))}
            self.server, self.laptop = Side(server, "labs"), Side(laptop, "top")
            self.add()
            self.push(stack.pop_all())
        return self

    def add(self):
        if self.over == "ssh":
            words = (self.sshd.destination, "--as", "laptop", "--authorized-keys", str(self.sshd.authorized_keys))
            return self.laptop.site.json("link", "add", *words, env=self.client_env)
        self.token = self.server.site.json("link", "accept", "laptop", "--renew")["token"]
        words = (self.client_env["SISOBUS_URL"], "--name", "server", "--ca-file", self.client_env["SISOBUS_CA_FILE"])
        return self.laptop.site.json("link", "add", *words, stdin=self.token.encode())


def survives_a_kill(pair, victim):
    """In each direction, the victim dies when letters are stored whose receipts their sender has not recorded."""
    for sender, receiver, address in (
        (pair.laptop, pair.server, "labs/zero@server"),
        (pair.server, pair.laptop, "top/zero@laptop"),
    ):
        hubs = [*sender.site.pids("hub"), *receiver.site.pids("hub")]
        doomed = [*victim.site.pids("hub"), *victim.site.pids("worker", "redis")]
        waiting, arrived = _length_of(sender, address), _length_of(receiver, "zero")
        texts, caught = [], False
        while not caught:
            texts += (batch := [f"{number} {'x' * 500}" for number in range(len(texts), len(texts) + 2000)])
            sender.zero.send_many([(address, text) for text in batch])
            while not caught and waiting():
                _signal(hubs, signal.SIGSTOP)
                try:
                    if caught := arrived() + waiting() > len(texts):
                        _signal(doomed, signal.SIGKILL)
                finally:
                    _signal(hubs, signal.SIGCONT)
        until(lambda doomed=doomed: not any(map(running, doomed)))
        victim.site.json("up")
        sender.drained()
        assert [message.text for message in receiver.zero.inbox()] == texts
        assert not sender.operator.dead_letters()


def _length_of(side, inbox):
    """Read from Redis, which answers while the hub stands still."""
    return partial(side.site.redis().xlen, inbox_key(side.team, inbox))


def _signal(pids, number):
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, number)
