"""This machine among the hosts of its installation: who is there, and which of them leads."""

import time
from contextvars import ContextVar

from sisobus.config.home import Home
from sisobus.config.settings import Remembered
from sisobus.domain.command import THE_HUB, Caller
from sisobus.domain.errors import NotNow
from sisobus.domain.hosts.commands import NoteHosts
from sisobus.domain.hosts.placement import in_use
from sisobus.domain.hosts.state import Machine
from sisobus.domain.names import WORKER
from sisobus.hub import tokens
from sisobus.hub.bus import THE_OPERATOR, Bus
from sisobus.hub.listeners import Public
from sisobus.hub.queues import queue_key
from sisobus.hub.workers import Workers
from sisobus.hub.writer import Writer
from sisobus.store import cards
from sisobus.store.connection import Store

LOST_SECONDS = 20
"""Shorter tells the operator of every restart; longer leaves them ignorant of a dead machine."""

ORIGIN: ContextVar[str] = ContextVar("origin", default="")
"""The host that passed the present request on, if one did."""


class Hosts:
    def __init__(
        self,
        home: Home,
        remembered: Remembered,
        store: Store,
        holder: str,
        operator_token: str,
        workers: Workers,
        public: Public | None,
    ) -> None:
        self.workers, self._public = workers, public
        self._home, self._remembered, self._store, self._holder = home, remembered, store, holder
        self.name = remembered.settings.name
        self.operator_token, self.worker_token = operator_token, tokens.mint("_worker")
        self.leader: str | None = None
        self.at_work = False
        self.cards: dict[str, cards.Card] = {}
        """Of those that are alive. It is empty where this is the only one."""
        self._missed: dict[str, float] = {}

    async def exchange(self) -> None:
        assert self._remembered.surroundings is not None
        names, public = sorted(self.workers.names()), self._public
        own = cards.Card(
            name=self.name,
            machine=Machine(*self._remembered.surroundings, self._home.path),
            may_lead=self._remembered.settings.may_lead,
            at_work=self.at_work,
            loopback_url=self._remembered.loopback_url(),
            url=public.direct_url if public else None,
            certificate=public.certificate if public else "",
            token_hashes=(tokens.hash_of(self.operator_token), tokens.hash_of(self.worker_token)),
            tmux_socket=self._home.tmux_socket,
            workers=names,
        )
        try:
            self.leader, self.cards = await cards.exchange(self._store, self._holder, own)
        except NotNow:
            self._missed.clear()  # It is we who are cut off.
            raise
        if self.leader != self.name:
            for name in await cards.hung(self._store, names):
                self.workers.kill(name)
            if await self._store.call("LLEN", queue_key("patient", self.name)):
                self.workers.need("patient")

    def are_led(self) -> bool:
        return self.at_work or (self.leader in self.cards and self.cards[self.leader].at_work)

    async def look_for(self, host: str) -> None:
        """It may have joined a moment ago."""
        if self._remembered.settings.shared and host not in self.cards:
            await self.exchange()

    def caller_with(self, token_hash: str) -> Caller | None:
        """Another host's operator or worker."""
        for card in self.cards.values():
            if token_hash in card.token_hashes:
                return THE_OPERATOR if token_hash == card.token_hashes[0] else Caller(WORKER, "worker")
        return None

    def signature(self) -> str:
        return f"{self.name} {tokens.hash_of(self.worker_token)[:8]}"

    def knows(self, host: str, stamp: str) -> bool:
        """Whether we have the card of this very run of it. Until then its tokens would be refused as wrong."""
        return host in self.cards and self.cards[host].token_hashes[1][:8] == stamp

    def check_present(self, host: str) -> None:
        if host != self.name and host not in self.cards:
            raise NotNow("host_absent", f"Host {host} does not answer. Run `sisobus up` there.")

    def tmux_socket(self, host: str) -> str:
        return self.cards[host].tmux_socket if host in self.cards else self._home.tmux_socket

    def loopback_url(self, host: str) -> str:
        return self.cards[host].loopback_url if host in self.cards else self._remembered.loopback_url()

    def worker_names(self) -> set[str]:
        return self.workers.names().union(*[card.workers for card in self.cards.values() if card.name != self.name])

    async def replace_worker(self, name: str) -> None:
        if name in self.workers.names():
            self.workers.kill(name)
        else:
            await cards.report_hung(self._store, name)

    async def note(self, bus: Bus, writer: Writer) -> None:
        """Put on a team's log which hosts have come and gone, so that its rules can place agents."""
        state, now = await writer.settled(), time.monotonic()
        self._missed = {name: since for name, since in self._missed.items() if name not in self.cards}
        absent = sorted(in_use(state) - {self.name, *self.cards, *state.hosts.lost})
        lost = [name for name in absent if now - self._missed.setdefault(name, now) > LOST_SECONDS]
        present = {name: card.machine for name, card in self.cards.items()}
        if lost or any(name in state.hosts.lost or state.hosts.known.get(name) != one for name, one in present.items()):
            await bus.write(writer, NoteHosts(present, lost), THE_HUB)
