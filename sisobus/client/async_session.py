"""A `Session` for asyncio. A call that is cancelled hangs up, which ends its wait in the hub."""

import asyncio
from typing import Self, TypeVar

from sisobus.client.attempts import Attempts
from sisobus.client.session import Dialler
from sisobus.client.transport import READ_BYTES, Exchange, Line
from sisobus.domain.command import Command
from sisobus.domain.errors import NotNow

R = TypeVar("R")


class AsyncConnection:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, exchange: Exchange) -> None:
        self._reader, self._writer, self._exchange = reader, writer, exchange
        self._loop = asyncio.get_running_loop()

    @classmethod
    async def over(cls, line: Line, token: str | None) -> Self:
        name = line.server_name if line.tls else None
        streams = await asyncio.open_connection(sock=line.socket, ssl=line.tls, server_hostname=name)
        return cls(*streams, Exchange(line, token))

    def is_usable(self) -> bool:
        return self._loop is asyncio.get_running_loop() and not (self._reader.at_eof() or self._writer.is_closing())

    async def post(self, path: str, body: bytes) -> tuple[int, bytes]:
        self._writer.write(self._exchange.request(path, body))
        while not (answer := self._exchange.feed(await self._reader.read(READ_BYTES))):
            pass
        return answer

    def close(self) -> None:
        if not self._loop.is_closed():
            self._writer.transport.abort()


class AsyncSession(Dialler[AsyncConnection]):
    """Safe to share between the tasks of one event loop: each call has a connection to itself."""

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        self.close()

    async def call(self, command: Command[R]) -> R:
        """Run a command, repeating it under the same key for up to `timeout` seconds of trouble."""
        attempts = Attempts(command, self.team, self.timeout)
        while True:
            try:
                return await self._try(attempts)
            except NotNow as error:
                await asyncio.sleep(attempts.pause_after(error))

    async def _try(self, attempts: Attempts[R]) -> R:
        try:
            return attempts.result(*await self.post(attempts.path, *attempts.begin(), attempts.first))
        except OSError as error:
            raise self._unreachable(error) from error

    async def post(self, path: str, request: bytes, seconds: float, first: bool = True) -> tuple[int, bytes]:
        connection = await self._connection(first)
        try:
            async with asyncio.timeout(seconds):
                answer = await connection.post(path, request)
        except BaseException:
            connection.close()
            raise
        self._idle.append(connection)
        return self._from_a_hub(*answer)

    async def _connection(self, first: bool) -> AsyncConnection:
        if spare := self._spare():
            return spare
        line = await asyncio.to_thread(self.dial, first)  # It may have to start the hub.
        async with asyncio.timeout(self.timeout):
            return await AsyncConnection.over(line, self.token)
