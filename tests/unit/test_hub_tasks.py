import asyncio
from contextlib import suppress

import pytest

from sisobus.hub import tasks


def test_a_chore_that_swallows_its_cancellation_does_not_keep_a_deposed_hub_leading(monkeypatch):
    monkeypatch.setattr(tasks, "INSIST_SECONDS", 0.01)
    seen = []

    async def stubborn():
        seen.append("began")
        with suppress(asyncio.CancelledError):
            await asyncio.Future()
        try:
            await asyncio.Future()
        finally:
            seen.append("ended")

    async def term():
        leading = asyncio.create_task(tasks.until(lambda: seen, tasks.together(stubborn())))
        await asyncio.wait([leading], timeout=20)
        assert seen == ["began", "ended"]

    asyncio.run(term())


def test_a_chore_that_fails_ends_the_others_and_one_that_returns_does_not():
    async def fails():
        await asyncio.sleep(0.01)
        raise KeyError

    with pytest.raises(KeyError):
        asyncio.run(tasks.together(asyncio.sleep(0), fails(), asyncio.sleep(3600)))
