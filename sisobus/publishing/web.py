"""HTTP as publishing uses it, and the trouble that may pass."""

import httpx2

REQUEST_SECONDS = 15


class Setback(Exception):
    """Another attempt may go better. Not a `NotNow`, which to a worker means trouble with the hub."""


def web_client() -> httpx2.Client:
    """It follows no redirect and takes nothing from the environment. Cloudflare turns away Python's own User-Agent."""
    headers = {"User-Agent": "sisobus-publish", "Accept-Encoding": "identity"}
    return httpx2.Client(headers=headers, timeout=REQUEST_SECONDS, trust_env=False)
