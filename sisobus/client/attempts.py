"""One command on its way to the hub: its bytes, its answer, and when to try again without doing it twice."""

import math
import os
import time
from functools import cache
from typing import Any, Generic, TypeVar, cast

import msgspec

from sisobus.domain import limits
from sisobus.domain.command import Command, Write
from sisobus.domain.errors import NotNow, Refused, SisobusError, error_for

R = TypeVar("R")

_NOT_SOON = ("hub_down", "lease_held", "still_working", "not_yet")
"""Trouble that a few more seconds of trying will not end."""


@cache
def _decoder(command: type[Command[Any]]) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(command.result_type())


def new_key() -> str:
    # The time comes first so that the index takes new keys in order.
    return f"{time.time_ns() // 1_000_000:x}{os.urandom(8).hex()}"


class Attempts(Generic[R]):
    def __init__(self, command: Command[R], team: str | None, timeout: float, keyed: bool = True) -> None:
        changes: dict[str, Any] = {}
        if command.team is None and team is not None:
            changes["team"] = team
        if keyed and isinstance(command, Write) and command.key is None:
            changes["key"] = new_key()
        self._command = msgspec.structs.replace(command, **changes)
        if math.isnan(command.patience()):
            raise Refused("invalid_request", "The time to wait is not a number. Give it in seconds.")
        self.path, self.first = f"/v1/{command.route}", True
        self._timeout, self._began, self._pause = timeout, time.monotonic(), 0.0
        self._waited_until = self._began + command.patience()
        self._deadline: float | None = None

    def begin(self) -> tuple[bytes, float]:
        """The request, and how many seconds its answer may take."""
        command, self._began = self._command, time.monotonic()
        if not self.first and command.patience() and "wait" in command.__struct_fields__:
            command = msgspec.structs.replace(command, wait=max(0.001, self._waited_until - self._began))
        try:
            request = msgspec.json.encode(command)
        except UnicodeEncodeError as error:
            raise limits.invalid_text() from error
        if len(request) > limits.REQUEST_BYTES:
            raise limits.request_too_large()
        return request, self._timeout + min(command.patience(), 1e7)

    def result(self, status: int, answer: bytes) -> R:
        try:
            if status == 200:
                return cast(R, _decoder(type(self._command)).decode(answer))
            refusal = msgspec.json.decode(answer, type=dict[str, dict[str, str]])["error"]
        except (msgspec.DecodeError, KeyError) as error:
            kind = NotNow if status >= 500 else SisobusError
            raise kind(
                "bad_answer",
                f"The hub's answer (HTTP {status}) cannot be read. If sisobus was upgraded, run `sisobus down`.",
            ) from error
        raise error_for(status, refusal["code"], refusal["message"])

    def pause_after(self, error: NotNow) -> float:
        """How long to sleep before the next attempt. It raises when there is to be none."""
        now, pause = time.monotonic(), self._pause
        if self._deadline is None or (now - self._began > self._timeout and now < self._waited_until):
            self._deadline = min(now, self._waited_until) + self._timeout
        if now + pause >= self._deadline or error.code in _NOT_SOON:
            raise _with_key(error, self._command) from None
        self._pause, self.first = min(pause * 2 + 0.02, 0.25), False
        return pause


def _with_key(error: NotNow, command: Command[Any]) -> NotNow:
    if not isinstance(command, Write) or not getattr(command, "take", True):
        return error
    if error.code == "not_yet":  # It is stored, and the message says so.
        error.key = command.key
        return error
    keyed = NotNow(
        error.code,
        error.message,
        f"The command may or may not be stored: repeat it with the key {command.key} (--key).",
    )
    keyed.key = command.key
    return keyed
