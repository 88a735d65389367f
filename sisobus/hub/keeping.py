"""The hub's hold on its store: the embedded server, the primary, the settings that keep writes, and the lease."""

import logging
import time
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress

from sisobus.config.home import Home
from sisobus.config.settings import Remembered
from sisobus.domain.errors import NotNow, Refused, SisobusError
from sisobus.domain.installation.events import InstallationCreated
from sisobus.domain.names import SYSTEM
from sisobus.store import cards, durability, lease
from sisobus.store.connection import Store, without_password
from sisobus.store.embedded import EmbeddedServer
from sisobus.store.reader import Reader

logger = logging.getLogger(__name__)


class Keeping:
    def __init__(self, home: Home, remembered: Remembered, holder: str, say: Callable[[str], None]) -> None:
        self._home, self._remembered, self._holder, self._say = home, remembered, holder, say
        self._settings = settings = remembered.settings
        self.store = Store(settings.store_url(home), settings.archive_folder(home), settings.copies())
        self.redis: EmbeddedServer | None = None
        self.unsafe: Refused | None = None
        self.run = ""
        """Changes when the server is restarted or replaced."""
        self._renewed: float | None = None

    async def open(self, stack: AsyncExitStack, program: str | None) -> None:
        stack.push_async_callback(self.store.close)
        if program:
            self.redis = EmbeddedServer(program, self._home, self.store, self._say)
            stack.push_async_callback(self.redis.stop)
            await self.redis.start()
        hidden = await self._examine()
        if self.unsafe:
            raise self.unsafe
        await self._check_same_store()
        stack.push_async_callback(self._leave)
        if not self._settings.shared:
            await self.claim()
        if hidden:
            self._say(f"Redis does not reveal {', '.join(hidden)}. Check them against docs/guarantees.md.")

    async def _examine(self) -> list[str]:
        found = await durability.examine(self.store)
        await self.store.count_replicas()
        self.unsafe = durability.unsafe(self.store, found) if found.wrong and not self._settings.unsafe_redis else None
        self.run = found.run
        return found.hidden

    async def installation(self) -> str:
        """The id that the store holds, if any."""
        reader = Reader(self.store, SYSTEM)
        first = (await reader.get([1]))[0][0] if await reader.last_seq() else None
        return first.installation if isinstance(first, InstallationCreated) else ""

    async def _check_same_store(self) -> None:
        found, remembered = await self.installation(), self._remembered
        if (known := remembered.installation) and found != known:
            raise Refused(
                "other_store",
                f"Redis at {without_password(self.store.url)} {'holds other logs' if found else 'is empty'}, but "
                f"this data folder has the logs of installation {known} somewhere. Restore them, or check "
                "SISOBUS_REDIS_URL. To go on with this store as it is, run `sisobus up --accept-store`.",
            )
        if known and (earlier := remembered.host) not in ("", self._settings.name):
            raise Refused(
                "host_renamed",
                f"The logs know this machine as host {earlier}, and its teams and agents are placed under that name. "
                f"Set SISOBUS_HOST={earlier}.",
            )
        remembered.installation, remembered.host = found, self._settings.name

    async def tend(self) -> None:
        if not self.redis:  # Someone else's server can be reconfigured or replaced at any time.
            await self._examine()
        elif not self.redis.alive():
            logger.warning("Redis has died. Starting it again.")
            await self.redis.start()
            await self._examine()

    async def claim(self) -> None:
        """Take the lease, or renew it when a third of its time has gone."""
        now = time.monotonic()
        if self._renewed is None or now - self._renewed > lease.milliseconds(self._holder) / 3000:
            try:
                await lease.take(self.store, self._holder)
            except NotNow as error:
                if error.code == "lease_held":
                    self._renewed = None
                raise
            self._renewed = now

    @property
    def holds_the_lease(self) -> bool:
        return self._renewed is not None and time.monotonic() - self._renewed < lease.milliseconds(self._holder) / 1000

    async def release(self) -> None:
        self._renewed = None
        with suppress(SisobusError):
            await lease.release(self.store, self._holder)
        self._renewed = None  # A renewal may have been under way.

    async def _leave(self) -> None:
        await self.release()
        if self._settings.shared:
            with suppress(SisobusError):
                await cards.withdraw(self.store, self._holder)
