"""A copy is staged first and its request stored after, so that whatever is owed can be done."""

import asyncio
import shutil
import sys
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import msgspec

from sisobus.config.files import try_lock
from sisobus.domain.errors import NotNow, Refused, SisobusError
from sisobus.domain.publishing import commands, queries
from sisobus.domain.publishing.commands import STAGING_SECONDS, Publication
from sisobus.domain.publishing.decide import front_page_of, path_of
from sisobus.domain.registry import Outcome
from sisobus.hub.handlers.base import Call, handles
from sisobus.hub.waiting import ANYTHING
from sisobus.publishing.account import Account
from sisobus.publishing.copies import Shelf, Staged, Staging
from sisobus.publishing.programs import find_wrangler

_awaited: list[tuple[str, int]] = []
"""For each caller who is waiting, the team and the publication."""


@handles(commands.Publish)
async def publish(command: commands.Publish, call: Call) -> Publication:
    team, staged = call.writer.team, None
    async with _turn(call):
        state, context = await call.read()
        if not (command.key and call.writer.first_use(context.caller.name, command.key)):
            staged = await _stage(command, call)
        outcome = await _request(
            commands.RequestPublish(command, staged.copy if staged else None, key=command.key), call
        )
    seq, deadline = outcome.events[0].seq, time.monotonic() + command.wait_seconds
    _awaited.append((team, seq))
    try:
        if staged:
            with suppress(SisobusError):  # It is not to wait out the backoff of an older one.
                await call.host.mirrors.of(team, "publish").refresh(0)
        while (state := await call.writer.settled()).publishing.owed and state.publishing.last == seq:
            if (left := deadline - time.monotonic()) <= 0:
                raise NotNow(
                    "not_yet", "It is not live yet, and publishing goes on. `sisobus publish --status` says how it is."
                )
            await call.bus.waiting.until_touched(team, ANYTHING, left)
    finally:
        _awaited.remove((team, seq))
    found = await _publication(seq, call)
    if found.code:
        raise Refused(found.code, found.reason or "")
    found.left_out = staged.contents.left_out if staged else []
    return found


@handles(commands.CheckPublish)
async def check(query: commands.CheckPublish, call: Call) -> commands.Contents:
    return (await _stage(query, call)).contents


@handles(commands.ShowPublication)
async def show(query: commands.ShowPublication, call: Call) -> Publication | None:
    last = (await call.read())[0].publishing.last
    return await _publication(last, call) if last else None


@handles(commands.FailPublish)
async def fail(command: commands.FailPublish, call: Call) -> None:
    command.awaited = (call.writer.team, command.publication) in _awaited
    await call.write(command)


async def _request(request: commands.RequestPublish, call: Call) -> Outcome:
    try:
        return await call.write(request)
    except Refused:
        if request.copy:
            await asyncio.to_thread(shutil.rmtree, Shelf(call.bus.home, call.writer.team).copies / request.copy.name)
        raise


async def _publication(seq: int, call: Call) -> Publication:
    found = queries.publication(await call.writer.reader.get([seq, *call.writer.projection.index.find(seq)]))
    if found.status in ("deploying", "checking") and (
        trouble := call.host.mirrors.of(call.writer.team, "publish").trouble
    ):
        found.reason = trouble.message
    return found


@asynccontextmanager
async def _turn(call: Call) -> AsyncIterator[None]:
    while True:
        with try_lock(Shelf(call.bus.home, call.writer.team).lock) as held:
            if held:
                yield
                return
        await asyncio.sleep(0.05)


async def _stage(asked: commands.Publish | commands.CheckPublish, call: Call) -> Staged:
    (state, context), home = await call.read(), call.bus.home
    if keep := isinstance(asked, commands.Publish):
        front_page = front_page_of(state)
        Account(home, state.team)
        find_wrangler(front_page, path_of(asked, state))
    facts, team_file = queries.facts(state, context), state.manifest.source
    order = msgspec.json.encode(Staging(home.path, state.team, facts, asked.folder, list(asked.allow), team_file, keep))
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(sys.executable, "-Pm", "sisobus.publishing", stdin=pipe, stdout=pipe)
    try:
        async with asyncio.timeout(STAGING_SECONDS):
            printed, _ = await process.communicate(order)
    except TimeoutError as error:
        raise Refused("folder_too_large", f"Checking the files took over {STAGING_SECONDS} s. Publish less.") from error
    finally:
        with suppress(ProcessLookupError):
            process.kill()
    if process.returncode:
        raise SisobusError("internal_error", "Checking the files failed, and nothing was published. See the hub's log.")
    answer: Staged | tuple[str, str] = msgspec.json.decode(printed, type=Staged | tuple[str, str])
    if isinstance(answer, tuple):
        raise Refused(*answer)
    return answer
