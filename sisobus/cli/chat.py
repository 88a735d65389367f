import asyncio
import itertools
import os
import sys
import threading
from collections.abc import Coroutine
from contextlib import suppress
from functools import partial
from typing import Any

import click

from sisobus.cli.chatting import Chat, News, Staying
from sisobus.cli.common import Command, decode, indented, options, seconds_option, session, show
from sisobus.client.session import Session
from sisobus.domain import limits
from sisobus.domain.errors import Denied, NotNow, Refused
from sisobus.domain.history.commands import ReadLog
from sisobus.domain.messages.commands import Message, ReadInbox
from sisobus.domain.names import OPERATOR, quoted, suggest
from sisobus.domain.search.commands import MOST, ShowThread
from sisobus.domain.teams.commands import ShowStatus

HISTORY_SECONDS = 5
LEAVING_SECONDS = 10
"""How long what was typed before Ctrl-D may still take to be stored."""

_STATES = {
    "pulling": "has no pane, and gets mail when it reads its inbox",
    "gone": "is gone. Mail is kept until it is resumed or spawned again",
    "parked": "is parked. Your next message wakes it",
}


def _described(item: Message | News) -> str:
    if isinstance(item, News):
        return f"* {' '.join(item.news.split())}"
    who, kind = "you" if item.sender == OPERATOR else item.sender, f" ({item.kind})" * (item.kind != "message")
    return f"{item.at.astimezone():%F %H:%M}  {who}{kind}\n{indented(item.text)}"


def _print(item: Message | News) -> None:
    show(item, partial(_described, item))
    sys.stdout.flush()


async def _tell(item: Message | News) -> None:
    _print(item)


async def _until_one_ends(*work: Coroutine[Any, Any, None]) -> None:
    tasks = list(map(asyncio.create_task, work))
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    for task in done:
        task.result()


async def _say_line(chat: Chat, line: bytes, number: int) -> None:
    try:
        if (text := decode(line.removesuffix(b"\n").removesuffix(b"\r"), "utf-8-sig")).strip():
            await chat.say(text, patient=False)
    except NotNow as error:
        doubt = f"Line {number} may or may not be stored: see `sisobus thread @{chat.name}`. No later one was sent."
        raise NotNow(error.code, f"{error.trouble} {doubt}") from error
    except Refused as error:
        raise type(error)(error.code, f"{error.message} Nothing from line {number} on was sent.") from error


async def _piped(chat: Chat, wait: float) -> None:
    loop, lines, room = asyncio.get_running_loop(), asyncio.Queue[bytes | OSError](), threading.Semaphore()

    def read() -> None:
        # A thread can read a file, which the loop cannot. It has its own buffer, since it may outlive the chat.
        with suppress(RuntimeError):  # The chat has ended.
            try:
                with open(0, "rb", closefd=False) as source:
                    while room.acquire():
                        loop.call_soon_threadsafe(lines.put_nowait, source.readline(limits.TEXT_BYTES + 3))
            except OSError as error:
                loop.call_soon_threadsafe(lines.put_nowait, error)

    threading.Thread(target=read, daemon=True).start()
    numbers = itertools.count(1)
    while line := await lines.get():
        if isinstance(line, OSError):
            raise line
        await _say_line(chat, line, next(numbers))
        room.release()
    await chat.finish(wait)


async def _typed(chat: Chat, wait: float) -> None:
    from sisobus.cli.chat_prompt import Prompt  # Piped input need not wait for this import.

    waiting, unsent = asyncio.Queue[str](), list[str]()

    def submit(text: str) -> None:
        unsent.append(text)
        waiting.put_nowait(text)

    async def send() -> None:
        while text := await waiting.get():
            try:
                await chat.say(text, patient=True)
            except Refused as refusal:
                prompt.offer(text)
                await chat.tell(News(f"Not sent. {refusal.message}"))
            del unsent[0]

    async def type() -> None:
        await prompt.run()
        waiting.put_nowait("")
        await asyncio.sleep(LEAVING_SECONDS)

    prompt = Prompt(chat.name, submit)
    chat.tell = lambda item: prompt.above(partial(_print, item))
    try:
        await _until_one_ends(type(), send())
    finally:
        for text in filter(None, [*unsent, prompt.draft]):
            show(None, partial("* This may not have been sent:\n{}".format, indented(text)))
    if not unsent:
        await chat.finish(wait)


def _opening(bus: Session, name: str) -> tuple[int, str]:
    """The event from which to follow, and how the agent is."""
    status = bus.call(ShowStatus())
    try:
        bus.call(ReadLog(status.seq))
    except Denied as denied:
        raise Denied(denied.code, "`chat` is for the operator. Use `sisobus send` and `sisobus inbox`.") from denied
    states = {one.name: one.state for one in status.agents if one.state not in ("unstarted", "closing")}
    if name not in states:
        raise Refused(
            "unknown_agent",
            f"Team {status.team} has no agent {quoted(name)} to talk to.{suggest(name, states)} See `sisobus status`.",
        )
    bus.team = status.team  # A second team may be made while the chat is open.
    return status.seq, f"{name} of team {status.team} {_STATES.get(states[name], f'is {states[name]}')}."


def _earlier(bus: Session, name: str, count: int, seq: int) -> list[Message]:
    try:
        return bus.call(ShowThread(f"@{name}", count, seq + 1, HISTORY_SECONDS)).messages
    except NotNow as error:
        if error.code != "still_working":
            raise
        _print(News(f"The log is still being indexed, so earlier messages are left out. See `sisobus thread @{name}`."))
        return []


@click.command(cls=Command)
@click.argument("name")
@click.option(
    "--history", type=click.IntRange(0, MOST), default=10, show_default=True, metavar="N", help="Begin with the last N."
)
@click.option("--intent/--no-intent", default=True, help="Record what you send as the operator's words. Default: yes.")
@seconds_option("--wait", 0, "When the input ends, wait for an answer or a stop. Exit 75 means that none came.")
def chat(name: str, history: int, intent: bool, wait: float) -> None:
    """Talk with one agent. Its mail to you is shown as it comes, and acked.

    Enter sends, Alt-Enter starts a new line, a paste stays one message, and Ctrl-D leaves. Piped input is sent line by
    line. With --json it prints one message, or piece of news, a line.
    """
    bus = session()
    seq, state = _opening(bus, name)
    earlier = _earlier(bus, name, history, seq) if history else []
    unread = [one for one in bus.call(ReadInbox()) if one.sender == name and one.seq <= seq]
    typed = os.isatty(0) and os.isatty(1) and not options().json and os.environ.get("TERM") != "dumb"

    async def talk() -> None:
        async with Staying(bus.team) as staying:
            talking = Chat(staying, name, seq, intent, _tell)
            await talking.open(earlier, unread)
            if typed:
                _print(News(f"{state} Enter sends, and Ctrl-D leaves."))
            await _until_one_ends((_typed if typed else _piped)(talking, wait), talking.follow(), talking.watch())

    asyncio.run(talk())
