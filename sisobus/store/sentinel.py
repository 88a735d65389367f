"""Which server is the primary, by the word of the Sentinels in a `redis+sentinel://` URL."""

import asyncio
import re
import time
from collections.abc import Sequence
from typing import Any
from urllib.parse import parse_qsl, unquote, urlencode

import redis
from redis.asyncio import Redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from sisobus.domain.errors import NotNow, Refused

ANSWER_SECONDS = 0.7
"""A Sentinel that is cut off holds up each inquiry for this long."""

NEWS_SECONDS = 5
"""By then a Sentinel that is out of our reach has told the others of any failover that it began."""

ELECTION_SECONDS = 12
"""A Sentinel gives up an election after 10 s, and may begin it a second or so late."""

_URL = re.compile(
    r"(?P<scheme>rediss?)\+sentinel://(?P<login>.*@)?(?P<places>[^/@?]+)/(?P<name>[^/?]+)(?P<db>/[0-9]+)?(\?(?P<query>.*))?"
)


class Sentinels:
    def __init__(self, url: str) -> None:
        if not (parts := _URL.fullmatch(url)):
            raise ValueError("it must be redis+sentinel://[USER:PASSWORD@]HOST:PORT,HOST:PORT/NAME[/DB]")
        options = dict(parse_qsl(parts["query"] or ""))
        places = dict.fromkeys(
            place if re.search(r":[0-9]+$", place) else f"{place}:26379"
            for place in parts["places"].split(",")
            if place
        )  # One that was named twice would count twice.
        login: dict[str, Any] = {name: options.pop(f"sentinel_{name}", None) for name in ("username", "password")}
        self._name, self._parts, self._query = unquote(parts["name"]), parts, f"?{urlencode(options)}"
        self._clients = [
            Redis.from_url(
                f"{parts['scheme']}://{place}{self._query}",
                protocol=2,
                retry=Retry(NoBackoff(), 0),
                **login,
            )
            for place in places
        ]
        for client in self._clients:
            client.connection_pool.make_connection()  # type: ignore[no-untyped-call]  # It refuses an unknown option.
        self.flaw = ""
        """What the last inquiry found that leaves less to spare than the operator thinks."""
        self._epoch, self._primary = -1, ""
        self._safe_until = self._doubted_until = 0.0
        self.in_step = 0
        """The replicas that must have each write, because any of them may be promoted."""
        self._all_there_at, self._patience = 0.0, 0.0

    def count(self, replicas: int, now: float) -> None:
        """Take note of how many are keeping up. One that has gone is waited for until nobody can be electing it.

        A Sentinel that is cut off together with a replica can begin a failover by itself, and win it as the network
        heals. That replica is then promoted, however far behind it is.
        """
        if replicas >= self.in_step or now - self._all_there_at > self._patience:
            self.in_step, self._all_there_at = replicas, now

    def vouch_for(self, primary: str) -> bool:
        """Whether no failover from it can have begun. Once one has, a replica that still follows it proves nothing."""
        return primary == self._primary and time.monotonic() < self._safe_until

    def _renew(self, views: list[dict[str, Any]], asked_at: float) -> None:
        """A failover needs most of them to have gone `down-after-milliseconds` with no reply."""
        ours = [view for view in views if self._url_of(view["ip"], view["port"]) == self._primary]
        left = sorted((view["down-after-milliseconds"] - view["last-ok-ping-reply"] for view in ours), reverse=True)
        most = len(self._clients) // 2
        if len(left) <= most or left[most] <= 0 or any(v["is_odown"] or "failover" in v["flags"] for v in ours):
            self._safe_until, self._doubted_until = 0, asked_at + NEWS_SECONDS
        elif len(views) == len(self._clients) or asked_at > self._doubted_until:
            self._safe_until = asked_at + left[most] / 1000

    async def primary(self) -> str:
        """Its URL. The newest configuration wins: a Sentinel that was cut off still names the old primary."""
        asked_at, before = time.monotonic(), self._primary
        answers = await asyncio.gather(*map(self._view_of, self._clients), return_exceptions=True)
        views = [answer for answer in answers if isinstance(answer, dict)]
        if not views and not self._primary:
            raise self._nobody_knows(answers)
        newest = max(views, key=lambda view: (view["config-epoch"], "failover" not in view["flags"]), default=None)
        # Most of them together are believed about an older epoch too, which they have after being set up anew.
        if newest and (newest["config-epoch"] > self._epoch or len(views) > len(answers) / 2):
            self._epoch, self._primary = newest["config-epoch"], self._url_of(newest["ip"], newest["port"])
        if self._primary != before:
            self._safe_until = self._doubted_until = self.in_step = 0
        if views:
            down_after = max(view["down-after-milliseconds"] for view in views) / 1000
            self._patience = down_after + (ELECTION_SECONDS if len(views) < len(answers) else 1)
        self._renew(views, asked_at)
        self.flaw, named = "", len(answers)
        if (known := 1 + max((view["num-other-sentinels"] for view in views), default=0)) > named:
            self.flaw = f"SISOBUS_REDIS_URL names {named} of {known} Sentinels, so a failover can go unseen. Name all."
        elif len(views) < named:
            self.flaw = f"Only {len(views)} of the {named} Sentinels answer. Writes stop unless most of them do."
        return self._primary

    async def _view_of(self, sentinel: Redis) -> object:
        async with asyncio.timeout(ANSWER_SECONDS):
            return await sentinel.sentinel_master(self._name)

    def _url_of(self, address: str, port: int) -> str:
        parts, host = self._parts, f"[{address}]" if ":" in address else address
        return f"{parts['scheme']}://{parts['login'] or ''}{host}:{port}{parts['db'] or ''}{self._query}"

    def _nobody_knows(self, answers: Sequence[object]) -> Refused | NotNow:
        if any(isinstance(answer, redis.AuthenticationError) for answer in answers):
            return Refused(
                "invalid_setting",
                "The Sentinels want a password, or another one. Give it as ?sentinel_password=... in the URL.",
            )
        if any(isinstance(answer, redis.ResponseError) for answer in answers):
            return Refused(
                "invalid_setting",
                f"No Sentinel at {self._parts['places']} watches a primary named {self._name}. "
                "Correct SISOBUS_REDIS_URL.",
            )
        return NotNow(
            "store_unavailable", f"No Sentinel answers at {self._parts['places']}. Check them and the network."
        )

    async def close(self) -> None:
        for client in self._clients:
            await client.aclose()
