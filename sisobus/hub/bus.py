"""The hub's logs, and the path of a command through them: who is asking, which team, write or read."""

import asyncio
import os
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TypeVar

from sisobus.config.home import Home
from sisobus.domain import rules
from sisobus.domain.agents.roster import Credential, TokenClaim, bad_token, identify
from sisobus.domain.command import THE_HUB, Caller, Command, Write
from sisobus.domain.errors import Denied, Refused, SisobusError, Unauthenticated
from sisobus.domain.event import Event
from sisobus.domain.gates.commands import Signal
from sisobus.domain.gates.events import ApprovalRequested
from sisobus.domain.gates.holds import STOP, held
from sisobus.domain.gates.standing import check_active
from sisobus.domain.installation.commands import CreateInstallation
from sisobus.domain.jobs.commands import Brief
from sisobus.domain.links.state import Link
from sisobus.domain.names import EVERYONE, LOCAL, OPERATOR, SYSTEM, TOP, TOP_ZERO, WORKER, ZERO, quoted, suggest
from sisobus.domain.registry import Context, NeedsHistory, Outcome
from sisobus.domain.state import State
from sisobus.hub import tokens
from sisobus.hub.peers import Lineage, Peer, life_above, lineage_of
from sisobus.hub.waiting import Waiting
from sisobus.hub.writer import Past, Refusal, Repeat, Shared, Writer
from sisobus.store.connection import Store
from sisobus.store.projection import Projection
from sisobus.store.reader import Reader

R = TypeVar("R")

THE_OPERATOR = Caller(OPERATOR, "operator")
THE_TOP_ZERO = Caller(TOP_ZERO, "top")


class Bus:
    def __init__(self, home: Home, store: Store, holder: str, max_attempts: int, host: str = LOCAL) -> None:
        self.host = host
        self.guests: Callable[[str], Caller | None] = lambda token_hash: None
        """Who on another host has this token."""
        self.home = home
        self.store = store
        self.shared = Shared(holder, max_attempts, teams=self.teams, links=self.links, changed=self._changed)
        self.waiting = Waiting()
        self.listeners: list[Callable[[State, set[str] | None], None]] = []
        self.writers: dict[str, Writer] = {}
        self.system = self.writer(SYSTEM)
        self._own_tokens: dict[str, Caller] = {}

    async def open(self, operator_token: str, worker_token: str) -> None:
        self._own_tokens = {
            tokens.hash_of(operator_token): THE_OPERATOR,
            tokens.hash_of(worker_token): Caller(WORKER, "worker"),
        }
        state = await self.system.settled()
        self.shared.installation = state.directory.installation or os.urandom(3).hex()
        await self.write(self.system, CreateInstallation(self.shared.installation), THE_HUB)
        await self.load_all()

    async def load_all(self) -> None:
        """A team that cannot be loaded keeps its `problem`, and the others go on."""
        writers = [self.writer(log) for log in (SYSTEM, *self.teams())]
        await asyncio.gather(*[writer.settled() for writer in writers], return_exceptions=True)

    async def look_for_losses(self) -> None:
        """After Redis has restarted or failed over. An idle team would otherwise notice only at its next write."""
        for writer in list(self.writers.values()):
            if writer.problem is None and not await writer.reader.holds((await writer.settled()).head):
                await writer.alone(writer.reload)

    async def close(self) -> None:
        await asyncio.gather(*[writer.close() for writer in self.writers.values()])

    def teams(self) -> list[str]:
        return self.system.projection.state.directory.teams

    def links(self) -> dict[str, Link]:
        return self.system.projection.state.links.named

    def writer(self, log: str) -> Writer:
        if log not in self.writers:
            projection = Projection(Reader(self.store, log), Path(self.home.file("derived", log)))
            self.writers[log] = Writer(projection, self.shared, self.home.file("teams", log))
        return self.writers[log]

    def _changed(self, state: State, events: list[Event] | None) -> None:
        names = None if events is None else {name for event in events for name in event.concerns()}
        if names and EVERYONE in names:
            names = None
        self.waiting.touch(state.team, names)
        for listener in self.listeners:
            listener(state, names)

    async def authenticate(self, token: str | None, peer: Peer | None) -> Credential:
        if token is None:
            if peer is None:
                raise Unauthenticated(
                    "no_token", "Send `Authorization: Bearer TOKEN`. `sisobus token create` makes a token."
                )
            if peer.credential is None:
                peer.credential = self.owner_of(lineage_of(peer.pid, self.host))
            return peer.credential
        hashed, log = tokens.hash_of(token), tokens.log_of(token)
        if log in self.teams():
            return TokenClaim(log, hashed)
        if own := self._own_tokens.get(hashed) or self.guests(hashed):
            return own
        service = (await self.system.settled()).directory.services.get(hashed)
        if service is None:
            raise bad_token()
        return THE_OPERATOR if service.scope == "operator" else Caller(f"service:{service.name}", service.scope)

    def owner_of(self, lineage: Lineage) -> Credential:
        states = [writer.projection.state for writer in self.writers.values()]
        return life_above(lineage, self.shared.installation, states) or THE_OPERATOR

    async def identify(self, credential: Credential) -> Caller:
        if isinstance(credential, Caller):
            return credential
        return identify(credential, await self.writer(credential.team).settled())

    async def identify_early(self, credential: Credential) -> Caller:
        """By the working state, which is good enough to turn callers away. Waiting for the disk would slow a send."""
        if isinstance(credential, Caller):
            return credential
        own = self.writer(credential.team)
        return identify(credential, own.projection.state if own.problem is None else await own.settled())

    async def admit(self, command: Command[Any], credential: Credential) -> tuple[Writer, Credential]:
        """The writer that the command is for, and who the caller is there, provided that they may use the command."""
        if isinstance(credential, Caller):
            caller, own = credential, self.system if command.system else self._team(command.team or self._any(command))
        else:
            caller, own = await self.identify_early(credential), self.writer(credential.team)  # It checks again.
        try:
            if own.team == TOP and caller.name == ZERO and THE_TOP_ZERO.role in command.allowed:
                if isinstance(command, Brief) and "/" in command.to:
                    command.team, _, command.to = command.to.partition("/")
                if command.team not in (None, TOP):
                    return await self._from_the_top(command, credential), THE_TOP_ZERO
            rules.authorise(caller, command)
            if not isinstance(credential, Caller) and command.team not in (None, own.team):
                raise Denied(
                    "other_team",
                    f"You are an agent of team {own.team}, not of {quoted(command.team or '')}. Leave out the team.",
                )
        except Denied as denied:
            await self.refuse(own, command, credential, denied)
        return self.system if command.system else own, credential

    async def _from_the_top(self, command: Command[Any], credential: Credential) -> Writer:
        """The top Agent Zero acts in another team only while its own lets it act, and is stopped in its own."""
        top, other = self.writer(TOP), self._team(command.team)
        if isinstance(command, Write):
            check_active(top.projection.state, ZERO)
        if isinstance(command, Brief) and command.confidence is not None and command.confidence < STOP:
            doubt = (
                f"Its confidence in a brief to team {other.team} is only {command.confidence:g}. That is held there."
            )
            await self.write(top, Signal("integrity", doubt), credential)
        return other

    async def refuse(self, writer: Writer, command: Command[Any], credential: Credential, denied: Denied) -> None:
        """Put the refusal on the record, and raise it."""
        await writer.submit(Refusal(command.route, denied), credential, "")

    def _any(self, command: Command[Any]) -> str | None:
        """A question about every team may be put to any."""
        return (
            next(iter(self.teams()), None)
            if not isinstance(command, Write)
            and (getattr(command, "all", False) or getattr(command, "by", "") == "team")
            else None
        )

    def _team(self, name: str | None) -> Writer:
        teams = self.teams()
        if name in teams or (name is None and len(teams) == 1):
            return self.writer(name or teams[0])
        if not teams:
            raise Refused("no_team", "There is no team yet. Make one with `sisobus team new NAME`.")
        listed = ", ".join(teams[:20])
        if name is None:
            raise Refused("ambiguous_team", f"Say which team, with --team or SISOBUS_TEAM: {listed}.")
        raise Refused("unknown_team", f"There is no team {quoted(name)}.{suggest(name, teams)} There are: {listed}.")

    async def context(self, writer: Writer, credential: Credential) -> tuple[State, Context]:
        """What a read works from. Be done with the state before the next `await`."""
        state = await writer.settled()
        caller = identify(credential, state)
        return state, Context(caller, datetime.now(UTC), teams=self.teams(), zone=None, links=self.links())

    async def ask(self, writer: Writer, credential: Credential, query: Callable[[State, Context], R]) -> R:
        """Run a pure query, reading whatever history it turns out to need."""
        past = Past()
        while True:
            state, context = await self.context(writer, credential)
            context.past, context.bodies = past.events, past.bodies
            try:
                return query(state, context)
            except NeedsHistory as need:
                past.add(await writer.reader.get(need.seqs))

    async def write(self, writer: Writer, command: Write[Any], credential: Credential) -> Outcome:
        if command.key is not None:
            rules.check_key(command.key)
        token = tokens.mint(writer.team) if command.mints_token else ""
        past = Past()
        while True:
            try:
                done = await writer.submit(command, credential, token and tokens.hash_of(token), past)
                break
            except NeedsHistory as need:
                past.add(await writer.reader.get(need.seqs))
        if not isinstance(done, Repeat):
            return _unless_held(command, Outcome(writer.team, done, token))
        [(first, _)] = await writer.reader.get([done.seq])
        if first.key != command.key:
            raise SisobusError("index_damaged", "The history index is wrong. `sisobus replay` rebuilds it.")
        if first.fingerprint != rules.fingerprint(command):
            raise Refused(
                "key_reused",
                f"The key {quoted(first.key or '')} was already used for something else (event {first.seq}). "
                "Use a new key, or repeat that command exactly.",
            )
        if again := command.again():
            return await self.write(writer, again, credential)
        rest = await writer.reader.get(range(first.seq + 1, first.seq + first.count))
        return _unless_held(command, Outcome(writer.team, [first, *[event for event, _ in rest]]))


def _unless_held(command: Write[Any], outcome: Outcome) -> Outcome:
    first = outcome.events[0] if outcome.events else None
    if isinstance(first, ApprovalRequested) and first.request.route == getattr(command, "route", None):
        raise held(first)
    return outcome
