"""Working on the store in the caller's own process: beside the hub, or in its stead."""

import fcntl
import os
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path

from sisobus.client.sync import Client
from sisobus.config import programs, settings
from sisobus.config.files import try_lock
from sisobus.config.home import Home
from sisobus.domain.errors import Denied, NotNow, Refused
from sisobus.store import durability, lease
from sisobus.store.connection import Store
from sisobus.store.embedded import EmbeddedServer


def check_local(bus: Client, command: str) -> None:
    if bus.url:
        raise Refused(
            "not_local", f"`sisobus {command}` needs the hub's data folder. Run it there, without SISOBUS_URL."
        )


def check_operator(bus: Client, command: str) -> None:
    """With no hub to ask, the operator is whoever is in no agent's pane, and shows no token but the operator's."""
    token = Path(bus.home.file("operator.token"))
    if "SISOBUS_LIFE" in os.environ or bus.token not in (None, token.exists() and token.read_text().strip()):
        raise Denied("not_allowed", f"Only the operator runs `sisobus {command}`, with no SISOBUS_TOKEN.")


@asynccontextmanager
async def beside_the_hub(home: Home) -> AsyncIterator[Store]:
    chosen = settings.load(home, {}).settings
    store = Store(chosen.store_url(home), chosen.archive_folder(home))
    try:
        yield store
    finally:
        await store.close()


class StandIn:
    """It has what a hub would have, so that none can start meanwhile: the data folder's locks, and the lease."""

    def __init__(self, home: Home, stack: AsyncExitStack, say: Callable[[str], None]) -> None:
        self.remembered = settings.load(home, os.environ)
        chosen = self.remembered.settings
        self.store = Store(chosen.store_url(home), chosen.archive_folder(home))
        self.holder = lease.holder_for(home, os.urandom(4).hex())
        self.server: EmbeddedServer | None = None
        self._home, self._stack, self._say = home, stack, say
        stack.push_async_callback(self.store.close)

    async def open_store(self) -> None:
        chosen, known = self.remembered.settings, self.remembered.programs
        if chosen.redis_url == settings.EMBEDDED and self.server is None:
            program = await programs.provide("valkey-server", self._home, known.get("valkey-server"), self._say)
            self.server = EmbeddedServer(program, self._home, self.store, self._say)
            self._stack.push_async_callback(self.server.stop)
        if self.server:
            await self.server.start()
        if (found := await durability.examine(self.store)).wrong and not chosen.unsafe_redis:
            raise durability.unsafe(self.store, found)
        await lease.take(self.store, self.holder)
        self._stack.push_async_callback(self._release)

    async def _release(self) -> None:
        with suppress(NotNow):
            await lease.release(self.store, self.holder)


@asynccontextmanager
async def instead_of_the_hub(home: Home, say: Callable[[str], None]) -> AsyncIterator[StandIn]:
    home.create()
    async with AsyncExitStack() as stack:
        # Commands that would start a hub wait here, and go on when this is done.
        fcntl.flock(stack.enter_context(open(home.file("start.lock"), "ab")), fcntl.LOCK_EX)  # noqa: SIM115
        if not stack.enter_context(try_lock(home.file("hub.lock"))):
            raise Refused("hub_running", f"A hub is running in {home.path}. Stop it with `sisobus down`.")
        yield StandIn(home, stack, say)
