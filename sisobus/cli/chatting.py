"""The operator's conversation with one agent, whatever it is typed at.

All that it shows comes from following the log, so a restart of the hub loses nothing and repeats nothing.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TypeVar

import msgspec
from msgspec import Struct

from sisobus.client.async_session import AsyncSession
from sisobus.client.attempts import new_key
from sisobus.client.transport import Line
from sisobus.domain.command import Command
from sisobus.domain.errors import NotNow, Refused
from sisobus.domain.history.commands import Entry, ReadLog
from sisobus.domain.messages.commands import Ack, Message, Send
from sisobus.domain.messages.events import AnyMail
from sisobus.domain.messages.queries import message_from
from sisobus.domain.names import OPERATOR, first_line
from sisobus.domain.turns.commands import Await
from sisobus.domain.turns.words import stop_line

R = TypeVar("R")

RETRY_SECONDS = 0.5

_NEWS = {
    "spawn.succeeded": "{agent} is running.",
    "spawn.failed": "{agent} did not start: {body}",
    "park.finished": "{agent} is parked. Your next message wakes it.",
    "agent.gone": "{agent} is gone: {reason}. Mail is kept until it is resumed or spawned again.",
    "turn.failed": "{agent}'s turn died, and it will be woken again: {body}",
    "message.stalled": "Mail to {agent} is stuck: {reason}.",
    "message.bounced": "Mail to {agent} bounced, because {reason}.",
}


class News(Struct, frozen=True):
    news: str


class Staying(AsyncSession):
    """A chat that is left open brings back a hub that died, but does not undo `sisobus down`."""

    def dial(self, first: bool = True) -> Line:
        return super().dial(first=False)


class Chat:
    def __init__(
        self, bus: AsyncSession, name: str, seq: int, in_person: bool, tell: Callable[[Message | News], Awaitable[None]]
    ) -> None:
        self.name, self.tell = name, tell
        self._bus, self._in_person = bus, in_person
        self._seen = self._sent = self._answered = seq
        self._asked: str | None = None
        """The agent's latest message, which the next line answers."""
        self._marker = ""
        self._away = False
        self._working, self._moved = asyncio.Event(), asyncio.Condition()

    async def open(self, earlier: list[Message], unread: list[Message]) -> None:
        for message in sorted({one.seq: one for one in (*earlier, *unread)}.values(), key=lambda one: one.seq):
            await self.tell(message)
        await self._received(unread)

    async def say(self, text: str, patient: bool) -> None:
        send = Send(self.name, text, self._asked, in_person=self._in_person, key=new_key())
        self._asked = None
        self._sent = (await (self._insist(send) if patient else self._bus.call(send))).seq
        self._working.set()

    async def finish(self, seconds: float) -> None:
        """Show what has come so far, and wait this long for an answer or a stop."""
        async with self._moved:
            with suppress(TimeoutError):
                async with asyncio.timeout(self._bus.timeout):
                    await self._moved.wait_for(lambda: self._seen >= self._sent)
            try:
                async with asyncio.timeout(seconds):
                    await self._moved.wait_for(lambda: not seconds or self._answered >= self._sent)
            except TimeoutError:
                advice = f"Do not send it again: `sisobus chat {self.name}` shows the answer when it comes."
                raise NotNow("not_yet", f"All is stored, and {self.name} has not answered yet. {advice}") from None

    async def follow(self) -> None:
        query: ReadLog | None = ReadLog(self._seen, agent=self.name)
        while query:
            page = await self._insist(query)
            async with self._moved:  # So that the chat does not end between showing mail and acking it.
                mail = [message for entry in page.events if (message := await self._show(entry))]
                await self._received(mail)
                self._seen = page.seq
                self._moved.notify_all()
            if any(entry["type"] == "agent.closed" and entry["agent"] == self.name for entry in page.events):
                raise Refused("agent_closed", f"{self.name} was closed. `sisobus status` lists the agents.")
            query = query.after(page, follow=True)

    async def watch(self) -> None:
        """Workers look for a dialog only while someone awaits the agent. What they see comes back by the log."""
        while await self._working.wait():
            self._working.clear()
            with suppress(Refused):  # It has no pane, or is being closed.
                while (await self._insist(Await(self.name, key=new_key()))).stop == "blocked":
                    pass

    async def _show(self, entry: Entry) -> Message | None:
        """The message, if it is one for the operator."""
        if (entry.get("from"), entry.get("to")) in ((self.name, OPERATOR), (OPERATOR, self.name)) and "size" in entry:
            await self.tell(message := message_from(msgspec.convert(entry, AnyMail), entry.get("body", "").encode()))
            return message if message.to == OPERATOR else None
        if entry.get("agent") == self.name and (news := self._news(entry)):
            await self.tell(News(news))
        return None

    def _news(self, entry: Entry) -> str | None:
        kind, detail = entry["type"], first_line(entry.get("body", ""))
        if kind in ("agent.gone", "spawn.failed"):
            self._answered = entry["seq"]
        if kind in _NEWS:
            return _NEWS[kind].format(agent=self.name, body=detail, reason=entry.get("reason", "").rstrip("."))
        if kind == "agent.snagged" and entry.get("reason"):
            return f"{self.name} {entry['reason']}."
        stop = entry["stop"] if kind in ("turn.ended", "await.ended") else {}
        if stop.get("marker", "") in ("", self._marker):  # Each waiter's end of a stop is an event.
            return None
        silent = self._answered < self._sent
        self._marker, self._answered = stop["marker"], entry["seq"]
        line = stop_line(self.name, stop["how"], detail)
        if stop["how"] == "blocked":
            return f"{line} Answer it with `sisobus attach {self.name}`."
        return line + f" It sent you nothing: `sisobus screen {self.name}` shows its pane." * silent

    async def _received(self, mail: list[Message]) -> None:
        if mail:
            self._asked, self._answered = mail[-1].id, max(self._answered, mail[-1].seq)
            await self._insist(Ack([one.id for one in mail], key=new_key()))

    async def _insist(self, command: Command[R]) -> R:
        while True:
            try:
                result = await self._bus.call(command)
            except NotNow as error:
                if not self._away and error.code != "not_yet":
                    self._away = True
                    await self.tell(News(f"{error.trouble} The chat goes on trying."))
                await asyncio.sleep(RETRY_SECONDS)
                continue
            if self._away:
                self._away = False
                await self.tell(News("The hub is back."))
            return result
