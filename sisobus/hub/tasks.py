"""Tasks that end with their block. Unlike a TaskGroup, these leave an error of ours as it is, and end in order."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager
from typing import Any

LOOK_SECONDS = 0.1
INSIST_SECONDS = 1
"""Shorter cuts into a task's own clearing up; longer delays a takeover."""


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


async def together(*works: Coroutine[Any, Any, None]) -> None:
    """Until one fails or this is cancelled. They are then cancelled until they have ended.

    A library can swallow one cancellation. A hub that then waited for that task would keep its lease and do no work.
    """
    tasks = [asyncio.create_task(work) for work in works]
    try:
        for task in (await asyncio.wait(tasks, return_when=asyncio.FIRST_EXCEPTION))[0]:
            task.result()
    finally:
        while left := [task for task in tasks if task.cancel()]:
            await asyncio.wait(left, timeout=INSIST_SECONDS)


async def until(condition: Callable[[], object], work: Coroutine[Any, Any, None]) -> None:
    async with running(work) as task:
        while not condition():
            if (await asyncio.wait([task], timeout=LOOK_SECONDS))[0]:
                task.result()
                return
