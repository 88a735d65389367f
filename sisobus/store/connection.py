"""Talking to Redis. No command is ever retried here: an append that ran twice would be stored twice."""

import asyncio
import re
from typing import Any

import hiredis
import redis
from redis.asyncio import ConnectionPool
from redis.asyncio.connection import AbstractConnection
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from redis.maint_notifications import MaintNotificationsConfig

from sisobus.domain.errors import NotNow, Refused

CALL_SECONDS = 8
"""Long enough for the fsync of a large append on a busy disk, short enough to notice a hung server."""


def without_password(url: str) -> str:
    return re.sub(r"(?<=[?&]password=)[^&]*", "***", re.sub(r"(://[^:/@]*):.*@", r"\1:***@", url))


class Store:
    def __init__(self, url: str, archive: str | None = None) -> None:
        self.url = url
        self.archive = archive
        """The folder that holds the events which have left Redis."""
        # The pool only makes connections: its locks and telemetry would add a sixth to the hub's part of a send.
        self._idle: list[AbstractConnection] = []
        try:
            self._pool = ConnectionPool.from_url(
                url,
                protocol=2,
                retry=Retry(NoBackoff(), 0),
                socket_timeout=None,
                socket_read_size=1 << 20,
                maint_notifications_config=MaintNotificationsConfig(enabled=False),
            )
            self._idle.append(self._pool.make_connection())  # type: ignore[no-untyped-call]
            if self._pool.connection_kwargs.get("decode_responses"):
                raise ValueError("sisobus reads bytes, so it takes no decode_responses")
        except (ValueError, TypeError) as error:
            raise Refused("invalid_setting", f"SISOBUS_REDIS_URL cannot be read: {error}. Correct it.") from error

    async def call(self, *words: str | bytes | int) -> Any:
        """The server's reply, unconverted. Raises `redis.ResponseError` if it answered with an error."""
        connection = self._idle.pop() if self._idle else self._pool.make_connection()  # type: ignore[no-untyped-call]
        try:
            async with asyncio.timeout(CALL_SECONDS):
                if connection.is_connected and await _was_closed(connection):
                    await connection.disconnect(nowait=True)
                packed = hiredis.pack_command(words)  # type: ignore[arg-type]
                await connection.send_packed_command(packed, check_health=False)
                return await connection.read_response()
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
            self._idle.append(connection)  # One that failed midway has disconnected itself.

    async def close(self) -> None:
        while self._idle:
            await self._idle.pop().disconnect()


async def _was_closed(connection: AbstractConnection) -> bool:
    try:
        return await connection.can_read()
    except redis.ConnectionError:
        return True
