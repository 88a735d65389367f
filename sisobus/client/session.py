"""Getting a command to the hub and its result back, through restarts, without doing it twice."""

import math
import os
import socket
import sys
import time
from functools import cache
from typing import Any, Self, TypeVar, cast

import msgspec

from sisobus.client.transport import Connection, connect_unix
from sisobus.config.home import Home
from sisobus.domain import limits
from sisobus.domain.command import Command, Write
from sisobus.domain.errors import NotNow, Refused, SisobusError, Unauthenticated, error_for

R = TypeVar("R")

_NOT_SOON = ("hub_down", "lease_held", "still_working", "not_yet")
"""Trouble that a few more seconds of trying will not end."""


@cache
def _decoder(command: type[Command[Any]]) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(command.result_type())


def new_key() -> str:
    # The time comes first so that the index takes new keys in order.
    return f"{time.time_ns() // 1_000_000:x}{os.urandom(8).hex()}"


class Session:
    """Safe to share between threads: each call has a connection to itself."""

    def __init__(
        self,
        team: str | None = None,
        token: str | None = None,
        *,
        home: str | os.PathLike[str] | None = None,
        url: str | None = None,
        timeout: float = 10,
        autostart: bool = True,
    ) -> None:
        self.team = team if team is not None else os.environ.get("SISOBUS_TEAM") or None
        # An empty token is a bad token, not a missing one: `TOKEN=$(a command that failed)` is no operator.
        self.token = token if token is not None else os.environ.get("SISOBUS_TOKEN")
        self.url = url or (None if home else os.environ.get("SISOBUS_URL"))
        self.home = Home(home)
        self.timeout = timeout
        self.autostart = autostart
        self._idle: list[Connection] = []
        self._pid = os.getpid()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    def call(self, command: Command[R]) -> R:
        """Run a command, repeating it under the same key for up to `timeout` seconds of trouble."""
        changes: dict[str, Any] = {}
        if command.team is None and self.team is not None:
            changes["team"] = self.team
        if isinstance(command, Write) and command.key is None:
            changes["key"] = new_key()
        command = msgspec.structs.replace(command, **changes)
        if math.isnan(command.patience()):
            raise Refused("invalid_request", "The time to wait is not a number. Give it in seconds.")
        waited_until = time.monotonic() + command.patience()
        deadline, pause, first = None, 0.0, True
        while True:
            began = time.monotonic()
            try:
                return self._try(command, first)
            except NotNow as error:
                now = time.monotonic()
                if deadline is None or (now - began > self.timeout and now < waited_until):
                    deadline = min(now, waited_until) + self.timeout
                if now + pause >= deadline or error.code in _NOT_SOON:
                    raise _with_key(error, command) from None
            time.sleep(pause)
            pause, first = min(pause * 2 + 0.02, 0.25), False
            if command.patience() and "wait" in command.__struct_fields__:
                command = msgspec.structs.replace(command, wait=max(0.001, waited_until - time.monotonic()))

    def call_once(self, command: Command[R]) -> R:
        """With no second try, for a caller that has something better to do than wait for the hub."""
        return self._try(msgspec.structs.replace(command, team=command.team or self.team), first=True)

    def _try(self, command: Command[R], first: bool) -> R:
        request = _encode(command)
        if self._pid != os.getpid():  # A forked child must not share its parent's connections.
            self._idle, self._pid = [], os.getpid()
        try:
            status, answer = self._post(command, request, first)
        except OSError as error:
            raise NotNow(
                "hub_unreachable",
                f"The hub at {self.url or self.home.hub_socket} does not answer: {error}. Run `sisobus doctor`.",
            ) from error
        try:
            if status == 200:
                return cast(R, _decoder(type(command)).decode(answer))
            refusal = msgspec.json.decode(answer, type=dict[str, dict[str, str]])["error"]
        except (msgspec.DecodeError, KeyError) as error:
            kind = NotNow if status >= 500 else SisobusError
            raise kind(
                "bad_answer",
                f"The hub's answer (HTTP {status}) cannot be read. If sisobus was upgraded, run `sisobus down`.",
            ) from error
        raise error_for(status, refusal["code"], refusal["message"])

    def _post(self, command: Command[Any], request: bytes, first: bool) -> tuple[int, bytes]:
        try:
            connection, reused = self._idle.pop(), True
        except IndexError:
            connection, reused = self._connect(first), False
        try:
            answer = connection.post(command.route, request, self.timeout + min(command.patience(), 1e7))
        except BaseException as error:
            connection.close()
            if reused and isinstance(error, BrokenPipeError):  # That hub had gone before this call began.
                return self._post(command, request, first)
            raise
        self._idle.append(connection)
        return answer

    def _connect(self, first: bool) -> Connection:
        if self.token is not None and not (self.token.isascii() and self.token.isprintable()):
            raise Unauthenticated("bad_token", "The token holds characters that no token has. Copy it again.")
        if self.url:
            return self._connect_to(self.url)
        try:
            self.home.check_private()
            return Connection(connect_unix(self.home.hub_socket, self.timeout), "sisobus", self.token)
        except (FileNotFoundError, NotADirectoryError, PermissionError, ConnectionRefusedError):
            if not self.autostart:
                raise
        from sisobus.client.autostart import start_hub

        # After `down`, only a fresh command of the operator's brings the hub back.
        operator = self.token is None and "SISOBUS_LIFE" not in os.environ
        start_hub(self.home, lambda note: print(note, file=sys.stderr), even_if_down=first and operator)
        return Connection(connect_unix(self.home.hub_socket, self.timeout), "sisobus", self.token)

    def _connect_to(self, url: str) -> Connection:
        from urllib.parse import urlsplit

        try:
            parts = urlsplit(url)
            address = (parts.hostname, parts.port or 80)
        except ValueError:
            address = (None, 0)
        # The hub listens on loopback only, and a token must not cross a network in the clear.
        if address[0] not in ("127.0.0.1", "localhost", "::1") or not url.startswith("http://"):
            raise Refused(
                "invalid_setting",
                "SISOBUS_URL must be http://127.0.0.1:PORT. Reach another machine by a tunnel.",
            )
        connected = socket.create_connection(address, self.timeout)
        connected.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        return Connection(connected, parts.netloc, self.token)


def _encode(command: Command[Any]) -> bytes:
    try:
        request = msgspec.json.encode(command)
    except UnicodeEncodeError as error:
        raise limits.invalid_text() from error
    if len(request) > limits.REQUEST_BYTES:
        raise limits.request_too_large()
    return request


def _with_key(error: NotNow, command: Command[Any]) -> NotNow:
    if not isinstance(command, Write) or not getattr(command, "take", True):
        return error
    if error.code == "not_yet":  # It is stored, and the message says so.
        error.key = command.key
        return error
    keyed = NotNow(
        error.code,
        f"{error} The command may or may not be stored: repeat it with the key {command.key} (--key).",
    )
    keyed.key = command.key
    return keyed
