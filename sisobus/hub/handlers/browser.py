"""An action's key is stored before the browser is asked, so that no repeat of it can click or type again."""

import asyncio
import hashlib
from collections.abc import Callable, Coroutine
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, cast

import msgspec

from sisobus.config.files import write_private
from sisobus.domain.browser import commands
from sisobus.domain.browser.commands import Health, ImportedCookies, Page, Screenshot, Snapshot
from sisobus.domain.browser.events import screenshot_path
from sisobus.domain.browser.evidence import cited_screenshot, described
from sisobus.domain.command import Write
from sisobus.domain.errors import Refused
from sisobus.domain.ids import id_of
from sisobus.domain.names import BUS
from sisobus.hub.handlers.base import Call, handles

if TYPE_CHECKING:
    from sisobus.browser.tabs import Tabs

R = TypeVar("R")


async def _tabs(call: Call) -> tuple["Tabs", str]:
    state, context = await call.read()
    return await call.host.browsers.tabs(state), context.caller.name


async def _once(command: Write[R], call: Call, act: Callable[["Tabs", str], Coroutine[Any, Any, R]]) -> R:
    browsers, (tabs, name) = call.host.browsers, await _tabs(call)
    before = (await call.read())[0].seq
    event = (await call.write(command)).events[0]
    action = call.writer.team, id_of(event)
    asked = hash(msgspec.json.encode(msgspec.structs.replace(command, team=None)))
    if action not in browsers.actions:
        if event.seq <= before:
            raise Refused(
                "outcome_unknown",
                f"That was begun before under this key (event {event.seq}), and the hub no longer knows how it ended. "
                "Look with `sisobus browse snapshot`, and use a new key if it is still to be done.",
            )
        browsers.remember(action, asked, asyncio.create_task(act(tabs, name)))
    first, doing = browsers.actions[action]
    if first != asked:  # The log cannot tell, as it keeps no trace of secrets.
        raise Refused("key_reused", f"This key was already used for something else (event {event.seq}). Use a new key.")
    return cast(R, await asyncio.shield(doing))


@handles(commands.OpenPage)
async def open_page(command: commands.OpenPage, call: Call) -> Page:
    return await _once(command, call, lambda tabs, name: tabs.open(name, command.url))


@handles(commands.Click)
async def click(command: commands.Click, call: Call) -> Page:
    return await _once(command, call, lambda tabs, name: tabs.click(name, command.target))


@handles(commands.TypeText)
async def type_text(command: commands.TypeText, call: Call) -> None:
    await _once(command, call, lambda tabs, name: tabs.type(name, command))


@handles(commands.ClosePage)
async def close_page(command: commands.ClosePage, call: Call) -> None:
    await _once(command, call, lambda tabs, name: tabs.close(name))


@handles(commands.ImportCookies)
async def import_cookies(command: commands.ImportCookies, call: Call) -> ImportedCookies:
    return await _once(command, call, lambda tabs, name: tabs.import_cookies(command.cookies))


@handles(commands.TakeSnapshot)
async def snapshot(query: commands.TakeSnapshot, call: Call) -> Snapshot:
    tabs, name = await _tabs(call)
    return await tabs.snapshot(name, query.offset)


def _keep(folder: str, png: bytes) -> str:
    sha256 = hashlib.sha256(png).hexdigest()
    write_private(screenshot_path(folder, sha256), png)
    return sha256


@handles(commands.TakeScreenshot)
async def screenshot(command: commands.TakeScreenshot, call: Call) -> Screenshot:
    """It changes no page, so here the key is stored last, when the file that the event names is safe."""
    record = commands.RecordScreenshot(msgspec.structs.replace(command, key=None), key=command.key)
    _, context = await call.read()
    if not (command.key and call.writer.first_use(context.caller.name, command.key)):
        tabs, name = await _tabs(call)
        record.url, png = await tabs.screenshot(name, command.full_page)
        record.sha256, record.size = await asyncio.to_thread(_keep, call.writer.folder, png), len(png)
    return await show(commands.ShowScreenshot(id_of((await call.write(record)).events[0])), call)


def _with_picture(shot: Screenshot) -> Screenshot:
    try:
        png = Path(shot.path).read_bytes()
    except OSError as error:
        raise Refused("screenshot_lost", f"Cannot read {shot.path}: {error.strerror}. Take another.") from error
    if hashlib.sha256(png).hexdigest() != shot.sha256:
        raise Refused("screenshot_changed", f"{shot.path} is not the picture that was taken. Take another.")
    return msgspec.structs.replace(shot, png=png)


@handles(commands.ShowScreenshot)
async def show(query: commands.ShowScreenshot, call: Call) -> Screenshot:
    shot = await call.ask(
        lambda state, context: described(cited_screenshot(query.id, state, context), call.writer.folder, state, context)
    )
    return await asyncio.to_thread(_with_picture, shot)


@handles(commands.CheckBrowser)
async def check(query: commands.CheckBrowser, call: Call) -> Health:
    tabs, _ = await _tabs(call)
    await tabs.probe(BUS)
    started = tabs.camofox.server.started
    return Health(started.version, started.port, started.pid, started.served)
