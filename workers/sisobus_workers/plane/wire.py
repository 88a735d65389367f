"""Requests to Plane's REST API, inside its rate limit."""

import hashlib
import math
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import httpx2

from sisobus.config.home import Home
from sisobus.domain.errors import NotNow, Refused
from sisobus.domain.names import first_line
from sisobus.domain.teams.state import Tracker

WINDOW_SECONDS = 60
RESERVE = 1
"""Requests of each window that are left to whatever else uses the token."""


class Throttled(Exception):
    """Plane stored nothing, and may not be asked for this long."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds


class Unreachable(NotNow):
    def __init__(self, message: str, maybe_sent: bool) -> None:
        super().__init__("plane_unavailable", f"{message} What it is owed is kept until it is back.")
        self.maybe_sent = maybe_sent


class Rejected(Refused):
    """Plane answered with an error, so it has finished with the request. It may have stored it all the same."""

    def __init__(self, response: httpx2.Response) -> None:
        self.http, request = response.status_code, response.request
        said = first_line(response.text, 200) if "json" in response.headers.get("content-type", "") else ""
        advice = " Check that the token's user is a member of the project, and no guest." * (self.http == 403)
        super().__init__(
            "plane_unavailable" if self.http >= 500 else "plane_refused",
            f"Plane answered {request.method} {request.url.path} with {self.http}. {said}".rstrip() + advice,
        )


def _number(response: httpx2.Response, header: str, otherwise: float) -> float:
    with suppress(KeyError, ValueError):
        if math.isfinite(number := float(response.headers[header])):
            return number
    return otherwise


class Wire:
    def __init__(self, tracker: Tracker, token: str, home: Home) -> None:
        self.tracker = tracker
        # A redirect is not followed: it would turn a POST into a GET, and could take the token elsewhere.
        self._http = httpx2.Client(
            base_url=f"{tracker.url.rstrip('/')}/api/v1/",
            headers={"X-API-Key": token, "User-Agent": "sisobus"},
            timeout=tracker.timeout_seconds,
            trust_env=False,
        )
        self._rest = Path(home.file("locks", f"+plane-{hashlib.sha256(token.encode()).hexdigest()[:16]}"))
        """Its time is when the token may be used again. The limit outlasts a worker, and spans teams."""

    def check_rest(self) -> None:
        with suppress(FileNotFoundError):
            if 0 < (left := self._rest.stat().st_mtime - time.time()) < 86_400:
                raise Throttled(left)

    def _rest_for(self, seconds: float) -> None:
        self._rest.parent.mkdir(mode=0o700, exist_ok=True)
        self._rest.touch()
        os.utime(self._rest, (until := time.time() + seconds, until))

    def ask(self, method: str, path: str, body: object = None, expect: tuple[int, ...] = (), **query: str | int) -> Any:
        """Its JSON, also for a status that is expected. For a thing that is not there, None."""
        self.check_rest()
        try:
            response = self._http.request(method, path, json=body, params=query)
        except httpx2.HTTPError as error:
            sent = not isinstance(error, (httpx2.ConnectError, httpx2.ConnectTimeout))
            raise Unreachable(
                f"Plane at {self.tracker.url} does not answer: {str(error) or 'timed out'}.", sent
            ) from None
        if response.status_code == 429:
            self._rest_for(seconds := min(max(_number(response, "Retry-After", WINDOW_SECONDS), 1), 3600))
            raise Throttled(seconds)
        if _number(response, "X-RateLimit-Remaining", math.inf) <= RESERVE:
            # That is by Plane's clock, in whole seconds.
            reset = _number(response, "X-RateLimit-Reset", math.inf) + 1 - time.time()
            self._rest_for(reset if 0 < reset < WINDOW_SECONDS + 1 else WINDOW_SECONDS)
        return self._read(response, expect)

    def _read(self, response: httpx2.Response, expect: tuple[int, ...]) -> Any:
        status, url = response.status_code, self.tracker.url
        if status > 500:  # From a proxy, behind which Plane may still be at work.
            raise Unreachable(f"Plane at {url} answers with {status}.", maybe_sent=True)
        if status == 401 or (status == 403 and "token is not valid" in response.text):
            raise Refused(
                "plane_token", "Plane does not accept PLANE_API_KEY. Put a current one in the team's env file."
            )
        if status == 404 and "resource does not exist" in response.text:
            return None
        if status >= 400 and status not in (404, *expect):
            raise Rejected(response)
        with suppress(ValueError):
            if response.is_success or status in expect:
                return response.json()
        where = f", to {first_line(response.headers['location'])}" if response.has_redirect_location else ""
        advice = "Correct `tracker.url`: it is the address that comes before /api/v1."
        raise Refused("plane_address", f"Plane's API is not at {url} (HTTP {status}{where}). {advice}")
