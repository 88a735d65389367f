"""The proof that a copy is live: what the site serves hashes the same as the files."""

import os
import re
import time
from collections.abc import Callable, Mapping
from urllib.parse import quote, urldefrag

import httpx2

from sisobus.domain.errors import Refused
from sisobus.publishing.copies import INDEX, STAMP, sha256
from sisobus.publishing.web import web_client

MORE_PAGES = 20
MOST_BYTES = 26 << 20
FIRST_PAUSE_SECONDS = 0.2
LONGEST_PAUSE_SECONDS = 2
_ANALYTICS = re.compile(rb"(<!-- Cloudflare Pages Analytics -->)(?:(?!\1).)*+\1", re.DOTALL)
_PASSWORD_FIELD = re.compile(rb"""type=["']?password""")
_WALLED = ("login_in_front", "redirected")


def final_path(name: str) -> str:
    """Where Pages serves a file without a redirect."""
    return "/" + quote(re.sub(r"(?<![^/])index\.html\Z|\.html\Z", "", name))


def _samples(hashes: Mapping[str, str]) -> list[str]:
    """A deployment goes live as a whole, and the stamp tells which one did."""
    pages = sorted(name for name in hashes if name.endswith(".html") and name != INDEX and "404.html" not in name)
    # A rule may rightly answer for a page in place of its file, and so may a file with the same final path.
    pages = [] if "_redirects" in hashes else [name for name in pages if name.removesuffix(".html") not in hashes]
    return [INDEX, STAMP, *pages[:MORE_PAGES]]


class Proof:
    def __init__(self, hashes: Mapping[str, str], go_on: Callable[[], None]) -> None:
        """`go_on` is asked before each request, and raises to stop it."""
        self._hashes, self._go_on = hashes, go_on

    def is_live(self, url: str) -> bool:
        return self._poll(url, 0) is None

    def wait(self, deployment: str, url: str, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        # A login or a missing certificate can keep us from a deployment's own address while the site is well.
        upload = self._poll(deployment, deadline, _WALLED)
        if upload and upload.code not in (*_WALLED, "site_unreachable"):
            raise Refused("upload_unproved", f"The deployment does not serve what was uploaded. {upload}")
        if fault := self._poll(url, deadline):
            raise Refused(fault.code, f"It was deployed, but after {seconds:g} s it is not seen to be live. {fault}")

    def _poll(self, url: str, deadline: float, final: tuple[str, ...] = ()) -> Refused | None:
        pause, site = FIRST_PAUSE_SECONDS, urldefrag(url).url.rstrip("/")
        with web_client() as web:
            while True:
                fault = next(filter(None, (self._look(web, site, name) for name in _samples(self._hashes))), None)
                if not fault or fault.code in final or (left := deadline - time.monotonic()) <= 0:
                    return fault and self._explained(web, site, fault)
                time.sleep(min(pause, left))
                pause = min(pause * 1.5, LONGEST_PAUSE_SECONDS)

    def _explained(self, web: httpx2.Client, site: str, fault: Refused) -> Refused:
        """A new stamp beside a page that differs shows that the deployment is live, and something changes the page."""
        if fault.code not in ("page_differs", "page_rewritten"):
            return fault
        if stamp := self._look(web, site, STAMP):
            if stamp.code == "login_in_front":
                return stamp
            return Refused(
                "stale_page",
                f"{fault} It is stale, or another site's. Check that front_page.url is this project's and that no "
                "cache is in front. If it is only slow, raise front_page.live_seconds.",
            )
        if fault.code == "page_rewritten":
            return Refused(fault.code, f"{fault} Cloudflare rewrote it: turn off email obfuscation and Rocket Loader.")
        return Refused(fault.code, f"{fault} {STAMP} is the new one, so a cache or a rule in front changes the page.")

    def _look(self, web: httpx2.Client, site: str, name: str) -> Refused | None:
        self._go_on()
        url, wanted, body = site + final_path(name), self._hashes[name], bytearray()
        try:
            with web.stream("GET", url, params={"sisobus": os.urandom(8).hex()}) as response:
                for piece in response.iter_bytes():
                    body += piece
                    if len(body) > MOST_BYTES:
                        break
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            return Refused("site_unreachable", f"{url} does not answer ({error}). Check the address and the network.")
        if response.status_code != 200:
            return _not_served(url, response)
        # Pages' own script comes last in the body, and the file may hold one of its own.
        added = [*_ANALYTICS.finditer(body)][-1:]
        if wanted in map(sha256, (bytes(body), *[bytes(body[: one.start()] + body[one.end() :]) for one in added])):
            return None
        if name == STAMP and _PASSWORD_FIELD.search(body):
            return _login(url, 200)
        code = "page_rewritten" if b"/cdn-cgi/" in body else "page_differs"
        return Refused(code, f"{url} has the SHA-256 {sha256(bytes(body))[:12]}, and {name} has {wanted[:12]}.")


def _login(url: str, status: int) -> Refused:
    return Refused("login_in_front", f"A login or challenge is in front of {url} (HTTP {status}). Let the public in.")


def _not_served(url: str, response: httpx2.Response) -> Refused:
    status, to = response.status_code, response.headers.get("location", "").partition("?")[0][:200]
    if status in (401, 403) or "/cdn-cgi/access/" in to:
        return _login(url, status)
    if to:
        return Refused("redirected", f"{url} redirects to {to}. If the site is there, set front_page.url to that.")
    return Refused("page_missing", f"{url} answers HTTP {status}. Check that front_page.url is this project's.")
