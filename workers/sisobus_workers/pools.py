"""Whether a self-hosted pool of models is up. An agent on one that is down would only sit there and retry."""

import urllib.request
from http.client import HTTPException
from urllib.error import HTTPError

from sisobus.domain.agents.state import Pool
from sisobus_workers.harnesses.base import CannotStart

PROBE_SECONDS = 3


def check(pool: Pool, env: dict[str, str], parent: str | None) -> None:
    request = urllib.request.Request(f"{pool.url.rstrip('/')}/models")
    if pool.key_variable:
        key = env.get(pool.key_variable, "")
        if not (key and key.isascii() and key.isprintable()):
            raise CannotStart(f"The pool {pool.name} needs its key as {pool.key_variable} in the team's env file.")
        request.add_unredirected_header("Authorization", f"Bearer {key}")
    # The agent's proxies count, not those of whoever started the hub.
    proxies = {name.lower().removesuffix("_proxy"): url for name, url in env.items() if name.lower().endswith("_proxy")}
    bypass = urllib.request.proxy_bypass_environment(request.host, proxies)  # type: ignore[attr-defined]
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({} if bypass else proxies))
    try:
        opener.open(request, timeout=PROBE_SECONDS).close()
        return
    except HTTPError as error:
        if error.code < 500 and error.code not in (401, 403):
            return  # It is there, and merely has no list of models.
        trouble = f"it answers HTTP {error.code}"
    except (OSError, HTTPException) as error:
        trouble = str(getattr(error, "reason", error))
    raise CannotStart(
        f"The pool {pool.name} at {pool.url} is down: {trouble}. Do not wait for it or spawn another in its place: "
        f"{parent or 'whoever asked'} should do the work itself."
    )
