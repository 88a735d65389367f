"""Getting a command to the hub and its result back, through restarts."""

import os
import sys
import time
from contextlib import suppress
from typing import TYPE_CHECKING, Generic, Protocol, Self, TypeVar

from sisobus.client.attempts import Attempts
from sisobus.client.transport import Connection, Line, connect_unix
from sisobus.config.home import Home
from sisobus.domain.command import Command
from sisobus.domain.errors import NotNow, Refused, SisobusError, Unauthenticated

if TYPE_CHECKING:
    from sisobus.client.ssh import Start


class Reusable(Protocol):
    def is_usable(self) -> bool: ...

    def close(self) -> None: ...


R = TypeVar("R")
C = TypeVar("C", bound=Reusable)


class Dialler(Generic[C]):
    """Which hub to call and as whom, and the connections that are open to it."""

    def __init__(
        self,
        team: str | None = None,
        token: str | None = None,
        *,
        home: str | os.PathLike[str] | None = None,
        url: str | None = None,
        ca_file: str | None = None,
        timeout: float = 10,
        autostart: bool = True,
    ) -> None:
        self.team = team if team is not None else os.environ.get("SISOBUS_TEAM") or None
        # An empty token is a bad token, not a missing one: `TOKEN=$(a command that failed)` is no operator.
        self.token = token if token is not None else os.environ.get("SISOBUS_TOKEN")
        self.url = url or (None if home else os.environ.get("SISOBUS_URL"))
        self.ca_file = ca_file or os.environ.get("SISOBUS_CA_FILE") or None
        self.home = Home(home)
        self.timeout = timeout
        self.autostart = autostart
        self._idle: list[C] = []
        self._pid = os.getpid()

    @property
    def afar(self) -> bool:
        """Whether the hub is on another machine."""
        from sisobus.client.remote import is_afar

        return is_afar(self.url)

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    def dial(self, first: bool = True) -> Line:
        if self.token is not None and not (self.token.isascii() and self.token.isprintable()):
            raise Unauthenticated("bad_token", "The token holds characters that no token has. Copy it again.")
        # After `down`, only a fresh command of the operator's brings the hub back.
        even_if_down = first and self.token is None and "SISOBUS_LIFE" not in os.environ
        if self.url:
            from sisobus.client.remote import reach

            start: Start = "never" if not self.autostart else "always" if even_if_down else "unless-down"
            return reach(self.url, self.timeout, self.ca_file, start)
        try:
            self.home.check_private()
            return Line(connect_unix(self.home.hub_socket, self.timeout))
        except (FileNotFoundError, NotADirectoryError, PermissionError, ConnectionRefusedError):
            if not self.autostart:
                raise
        from sisobus.client.autostart import start_hub

        start_hub(self.home, lambda note: print(note, file=sys.stderr), even_if_down)
        return Line(connect_unix(self.home.hub_socket, self.timeout))

    def _spare(self) -> C | None:
        if self._pid != os.getpid():  # A forked child must not share its parent's connections.
            self._idle, self._pid = [], os.getpid()
        with suppress(IndexError):
            while not (spare := self._idle.pop()).is_usable():
                spare.close()
            return spare
        return None

    def _from_a_hub(self, status: int, answer: bytes) -> tuple[int, bytes]:
        if self.url and status >= 300 and not answer.startswith((b'{"error"', b'{"jsonrpc"')):
            raise (NotNow if status >= 500 or status == 429 else Refused)(
                "not_a_hub",
                f"What answers at {self.url} says HTTP {status}, and is not the hub. Check the address and its prefix, "
                "and that the proxy there reaches the hub and passes Authorization on.",
            )
        return status, answer

    def _unreachable(self, error: OSError) -> SisobusError:
        if self.url:
            from sisobus.client.remote import lasting

            if refusal := lasting(self.url, error):
                return refusal
        where, why = self.url or self.home.hub_socket, str(error) or "timed out"
        step = "Check the network, and run `sisobus doctor` on its machine" if self.afar else "Run `sisobus doctor`"
        return NotNow("hub_unreachable", f"The hub at {where} does not answer: {why}. {step}.")


class Session(Dialler[Connection]):
    """Safe to share between threads: each call has a connection to itself."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def call(self, command: Command[R]) -> R:
        """Run a command, repeating it under the same key for up to `timeout` seconds of trouble."""
        attempts = Attempts(command, self.team, self.timeout)
        while True:
            try:
                return self._try(attempts)
            except NotNow as error:
                time.sleep(attempts.pause_after(error))

    def call_once(self, command: Command[R]) -> R:
        """With no second try, for a caller that has something better to do than wait for the hub."""
        return self._try(Attempts(command, self.team, self.timeout, keyed=False))

    def _try(self, attempts: Attempts[R]) -> R:
        try:
            return attempts.result(*self.post(attempts.path, *attempts.begin(), attempts.first))
        except OSError as error:
            raise self._unreachable(error) from error

    def post(self, path: str, request: bytes, seconds: float, first: bool = True) -> tuple[int, bytes]:
        spare = self._spare()
        connection = spare or Connection(self.dial(first), self.token)
        try:
            answer = connection.post(path, request, seconds)
        except BaseException as error:
            connection.close()
            if spare and isinstance(error, BrokenPipeError):  # That hub had gone before this call began.
                return self.post(path, request, seconds, first)
            raise
        self._idle.append(connection)
        return self._from_a_hub(*answer)
