"""Talking to Redis. No command is ever retried here: an append that ran twice would be stored twice."""

import asyncio
import re
import time
from typing import Any

import hiredis
import redis
from redis.asyncio import ConnectionPool
from redis.asyncio.connection import AbstractConnection
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from redis.maint_notifications import MaintNotificationsConfig

from sisobus.config.settings import is_watched
from sisobus.domain.errors import NotNow, Refused
from sisobus.store import sentinel

CALL_SECONDS = 8
"""Long enough for the fsync of a large append on a busy disk, short enough to notice a hung server."""
LAG_SECONDS = 2
"""A replica reports every second. One that is later than this is not keeping up."""
REPLICA_MILLISECONDS = 3000
"""Shorter fails writes while a replica catches up; longer keeps senders waiting when there is none."""


def without_password(url: str) -> str:
    return re.sub(r"([?&](sentinel_)?password=)[^&]*", r"\1***", re.sub(r"(://[^:/@]*):.*@", r"\1:***@", url))


class Store:
    def __init__(self, url: str, archive: str | None = None, replicas: int = 0) -> None:
        self.url = url
        self.archive = archive
        """The folder that holds the events which have left Redis."""
        self.replicas = replicas
        """How many must have a write before it counts."""
        self.primary = ""
        """The server's own URL. Under Sentinel it is known only after `locate`."""
        self._idle: list[AbstractConnection] = []
        self._deadlines: set[asyncio.Timeout] = set()
        try:
            self._sentinels = sentinel.Sentinels(url) if is_watched(url) else None
            if not self._sentinels:
                self._aim(url)
        except (ValueError, TypeError) as error:
            raise Refused("invalid_setting", f"SISOBUS_REDIS_URL cannot be read: {error}. Correct it.") from error

    def _aim(self, url: str) -> None:
        # The pool only makes connections: its locks and telemetry would add a sixth to the hub's part of a send.
        self._pool = ConnectionPool.from_url(
            url,
            protocol=2,
            retry=Retry(NoBackoff(), 0),
            socket_timeout=None,
            socket_read_size=1 << 20,
            maint_notifications_config=MaintNotificationsConfig(enabled=False),
        )
        self.primary, self._idle = url, [self._pool.make_connection()]  # type: ignore[no-untyped-call]
        if self._pool.connection_kwargs.get("decode_responses"):
            raise ValueError("sisobus reads bytes, so it takes no decode_responses")

    async def locate(self) -> None:
        """Follow a failover. Calls to the old primary end at once, with their outcome unknown."""
        if self._sentinels and (found := await self._sentinels.primary()) != self.primary:
            old = self._idle
            self._aim(found)
            for deadline in self._deadlines:
                if not deadline.expired():
                    deadline.reschedule(0)
            for connection in old:
                await connection.disconnect(nowait=True)

    def flaw(self) -> str:
        return self._sentinels.flaw if self._sentinels else ""

    async def call(self, *words: str | bytes | int, replicated: bool = False) -> Any:
        """The server's reply, unconverted. Raises `redis.ResponseError` if it answered with an error.

        A `replicated` write returns only when the replicas have it, and so all that came before it.
        """
        if not self.primary:
            await self.locate()
        primary, idle, deadline = self.primary, self._idle, asyncio.timeout(CALL_SECONDS)
        connection = idle.pop() if idle else self._pool.make_connection()  # type: ignore[no-untyped-call]
        try:
            async with deadline:
                self._deadlines.add(deadline)
                if connection.is_connected and await _was_closed(connection):
                    await connection.disconnect(nowait=True)
                reply = await _ask(connection, words)
                # WAIT speaks of its own connection's writes, so it cannot be a call of its own.
                if replicated and self.replicas:
                    needed = max(self.replicas, self._sentinels.in_step if self._sentinels else 0)
                    self._check_copies(await _ask(connection, ("WAIT", needed, REPLICA_MILLISECONDS)), needed)
                    await self._check_still_primary(primary)
                return reply
        except redis.AuthenticationError as error:
            raise Refused(
                "invalid_setting",
                f"Redis at {without_password(self.url)} refuses the user or password. Correct SISOBUS_REDIS_URL.",
            ) from error
        except (redis.ConnectionError, redis.TimeoutError, OSError) as error:
            raise NotNow(
                "store_unavailable",
                f"Redis at {without_password(self.url)} does not answer: {str(error).rstrip('.') or 'timed out'}. "
                "`sisobus doctor` checks it.",
            ) from error
        finally:
            self._deadlines.discard(deadline)
            if idle is self._idle:
                idle.append(connection)  # One that failed midway has disconnected itself.
            else:
                await connection.disconnect(nowait=True)

    async def count_replicas(self) -> None:
        if self._sentinels and self.replicas:
            primary, info = self.primary, await self.call("INFO", "replication")
            lags = re.findall(rb"state=online,.*?lag=([0-9]+)", info)
            if primary == self.primary:
                self._sentinels.count(sum(int(lag) <= LAG_SECONDS for lag in lags), time.monotonic())

    async def _check_still_primary(self, primary: str) -> None:
        if self._sentinels and not self._sentinels.vouch_for(primary):
            await self._sentinels.primary()
            if not self._sentinels.vouch_for(primary):
                raise NotNow("no_replica", "The Sentinels may be replacing the primary, or too few answer. Try again.")

    def _check_copies(self, copies: int, needed: int) -> None:
        if copies < needed:
            raise NotNow(
                "no_replica",
                f"{copies} of the {needed} replicas that must have each write have confirmed it, so a failover "
                f"could lose it. Bring back a replica of {without_password(self.primary).rstrip('?')}.",
            )

    async def close(self) -> None:
        while self._idle:
            await self._idle.pop().disconnect()
        if self._sentinels:
            await self._sentinels.close()


async def _ask(connection: AbstractConnection, words: tuple[str | bytes | int, ...]) -> Any:
    await connection.send_packed_command(hiredis.pack_command(words), check_health=False)  # type: ignore[arg-type]
    return await connection.read_response()


def refusal(error: redis.ResponseError) -> NotNow:
    """For a write that Redis answered with an error."""
    if isinstance(error, redis.OutOfMemoryError) or "maxmemory" in str(error):
        return NotNow(
            "store_full",
            "Redis is out of memory, so it takes no writes. Raise its `maxmemory`, or run `sisobus archive`. "
            "Writes then go on by themselves.",
        )
    return NotNow("store_refused", f"Redis refused the write: {error}. Run `sisobus doctor`.")


async def _was_closed(connection: AbstractConnection) -> bool:
    try:
        return await connection.can_read()
    except redis.ConnectionError:
        return True
