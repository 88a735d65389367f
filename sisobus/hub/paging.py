"""A page's words, and handing it to the operator's webhook and command. `tick` pages through here too."""

import asyncio
import logging
import os
import re
import shlex
import signal
import socket
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from sisobus.config.home import Home
from sisobus.config.settings import OFF, Settings
from sisobus.domain.errors import Refused
from sisobus.domain.names import SYSTEM
from sisobus.domain.pager.commands import Alarm, Channel, Tried
from sisobus.domain.text import printable, start_of

if TYPE_CHECKING:
    import httpx2

logger = logging.getLogger(__name__)

SECONDS = 10
MOST_ALARMS, ALARM_CHARACTERS = 10, 400
"""Chat services refuse or split a long message. The rest are counted."""
_PASSED_ON = ("HOME", "PATH", "LANG", "USER", "LOGNAME", "XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS")
"""Enough for a desktop notification. The rest of the hub's environment may hold someone's secrets."""


def channels(settings: Settings) -> dict[Channel, str]:
    found: dict[Channel, str] = {"webhook": settings.pager_url, "command": settings.pager_command}
    return {channel: target for channel, target in found.items() if target != OFF}


def _cleaner(home: Home, settings: Settings, team: str) -> Callable[[str], str]:
    from sisobus.transcripts.outgoing import redactor  # Compiling its patterns would slow every start.

    try:
        redact = redactor(home, team)
    except (Refused, OSError):
        return lambda text: "(not shown, since the team's env file cannot be read for redaction)"

    def clean(text: str) -> str:
        if settings.pager_url != OFF:
            text = text.replace(settings.pager_url, "[redacted pager-url]")
        line = printable(" ".join(redact(text).split()))
        return line if len(line) <= ALARM_CHARACTERS else f"{start_of(line, ALARM_CHARACTERS)}..."

    return clean


def _inert(text: str) -> str:
    """In a chat service it can ping nobody, and give no link a false label."""
    text = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;").replace("](", "] (")
    return re.sub(r"(?<!\w)@(?=\w)", "@\u2060", text)


def compose(home: Home, settings: Settings, team: str, id: str, at: datetime, alarms: Sequence[Alarm]) -> bytes:
    """Call it in a thread: the first redaction takes seconds."""
    clean, host, own = _cleaner(home, settings, team), socket.gethostname(), team != SYSTEM
    shown = [
        {
            "id": alarm.id,
            "kind": alarm.kind,
            "agent": alarm.agent,
            "text": clean(alarm.text),
            "command": alarm.command and alarm.command + f" --team {team}" * own,
        }
        for alarm in alarms[:MOST_ALARMS]
    ]
    more = len(alarms) - len(shown)
    lines = [
        f"sisobus on {host}: team {team} needs you" if own else f"sisobus on {host} needs you",
        *[f"- {one['text']}" + (f" (`{one['command']}`)" if one["command"] else "") for one in shown],
        *[f"- and {more:,} more (`sisobus {f'status --team {team}' if own else 'doctor'}`)"] * bool(more),
    ]
    about = {"host": host, "team": team if own else None, "at": at, "alarms": shown, "more": more}
    return msgspec.json.encode({"id": id, "text": _inert("\n".join(lines)), **about}) + b"\n"


def _web() -> "httpx2.AsyncClient":
    import httpx2

    logging.getLogger("httpx2").setLevel(logging.WARNING)  # It would log the URL.
    return httpx2.AsyncClient(headers={"User-Agent": "sisobus-pager"}, timeout=None, trust_env=False)


async def _post(url: str, id: str, page: bytes) -> str | None:
    """Neither a library's error nor the receiver's answer is passed on, since either may repeat the URL."""
    web = await asyncio.to_thread(_web)
    import httpx2

    headers = {"Content-Type": "application/json", "Idempotency-Key": id}
    try:
        async with asyncio.timeout(SECONDS), web, web.stream("POST", url, content=page, headers=headers) as answer:
            return None if answer.is_success else f"The webhook answered HTTP {answer.status_code}."
    except TimeoutError:
        return f"The webhook did not answer within {SECONDS} s."
    except (httpx2.HTTPError, httpx2.InvalidURL, OSError, UnicodeError) as error:
        why = "its certificate is not trusted" if "CERTIFICATE_VERIFY" in str(error) else type(error).__name__
        return f"The webhook cannot be reached: {why}."


async def _run(command: str, home: Home, page: bytes) -> str | None:
    """What it prints is dropped, since its arguments may be secret and programs repeat them."""
    env = {name: os.environ[name] for name in _PASSED_ON if name in os.environ} | {"SISOBUS_HOME": home.path}
    pipe, nowhere = asyncio.subprocess.PIPE, asyncio.subprocess.DEVNULL
    try:
        process = await asyncio.create_subprocess_exec(
            *shlex.split(command), stdin=pipe, stdout=nowhere, stderr=nowhere, env=env, start_new_session=True
        )
    except OSError as error:
        return f"The command cannot be run: {error.strerror}."
    try:
        async with asyncio.timeout(SECONDS):
            with suppress(RuntimeError):  # uvloop's word for a program that has ended without reading.
                await process.communicate(page)
            status = await process.wait()
    except TimeoutError:
        return f"The command did not end within {SECONDS} s."
    finally:
        if process.returncode is None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            await process.wait()
    return f"The command ended with status {status}." if status else None


async def send(
    home: Home, settings: Settings, team: str, id: str, at: datetime, alarms: Sequence[Alarm]
) -> list[Tried]:
    page, targets = await asyncio.to_thread(compose, home, settings, team, id, at, alarms), channels(settings)
    tries = [_post(to, id, page) if channel == "webhook" else _run(to, home, page) for channel, to in targets.items()]
    return list(map(Tried, targets, await asyncio.gather(*tries)))


def trouble_with(tries: list[Tried]) -> str | None:
    """One channel is enough. Waiting for a broken one would hold back later pages from the one that works."""
    troubles = [one.trouble for one in tries if one.trouble]
    for trouble in troubles:
        logger.warning("Paging failed. %s", trouble)
    return " ".join(troubles) if len(troubles) == len(tries) else None


class Outage:
    """Trouble that no log can record. Empty files remember its page, since a full disk has room for those."""

    def __init__(self, home: Home, kind: str) -> None:
        self._home, self._kind = home, kind
        self._began, self._paged = (Path(home.file(f"{kind}.{step}")) for step in ("began", "paged"))

    async def page(self, settings: Settings, text: str) -> bool:
        """Whether the operator has been told, now or before."""
        if self._paged.exists() or not channels(settings):
            return self._paged.exists()
        at = datetime.now(UTC)
        with suppress(OSError):  # Better a page each time than none.
            self._began.open("a").close()
            at = datetime.fromtimestamp(self._began.stat().st_mtime, UTC)
        id = f"{self._kind}-{self._home.fingerprint()}-{at.timestamp():.3f}"
        alarm = Alarm(self._kind, self._kind, text, "sisobus doctor")
        if trouble_with(await send(self._home, settings, SYSTEM, id, at, [alarm])):
            return False
        with suppress(OSError):
            self._began.replace(self._paged)
        return True

    def end(self) -> None:
        for path in (self._began, self._paged):
            with suppress(OSError):
                path.unlink()
