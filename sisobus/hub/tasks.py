"""Tasks that end with their block. Unlike a TaskGroup, these leave an error of ours as it is, and end in order."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager
from typing import Any

LOOK_SECONDS = 0.1


@asynccontextmanager
async def running(work: Coroutine[Any, Any, Any]) -> AsyncIterator[asyncio.Future[Any]]:
    task = asyncio.create_task(work)
    try:
        yield task
    finally:
        task.cancel()
        await asyncio.wait([task])


async def first(*tasks: asyncio.Future[Any]) -> None:
    """Return when one has ended, or raise what it raised."""
    for task in (await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED))[0]:
        task.result()


async def until(condition: Callable[[], object], work: Coroutine[Any, Any, None]) -> None:
    async with running(work) as task:
        while not condition():
            if (await asyncio.wait([task], timeout=LOOK_SECONDS))[0]:
                task.result()
                return
