"""Reading the cookies that people export. No message may quote the file: any part of it could be a login."""

import json
import re
from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Struct

from sisobus.domain.browser.commands import MOST_COOKIES, Cookie
from sisobus.domain.errors import Refused

LAST_SECOND = 253_402_300_799
"""The end of the year 9999, past which the browser takes no expiry."""
_HTTP_ONLY = "#HttpOnly_"
_SAME_SITE = {"strict": "Strict", "lax": "Lax", "none": "None", "no_restriction": "None", "unspecified": None}
_HOST = re.compile(
    r"(?P<dot>\.*)(?P<name>[^\s/:.][^\s/:]*|\[[0-9a-fA-F:.]+\]|(?:[0-9a-fA-F]*:){2,7}[0-9a-fA-F]*)(:\d+)?"
)
"""Some tools write a port, which no cookie has."""
_FORMATS = "Export it again, as a Netscape cookies.txt or as JSON."


class Jar(Struct):
    cookies: list[Cookie] = []
    expired: int = 0
    nameless: int = 0
    """With no name or, as those of local files, no domain."""
    origins: int = 0
    """Sites whose localStorage is in the file. camofox has no way to take that."""


class _Exported(Struct, rename="camel"):
    """The fields of browser extensions, Playwright, Puppeteer and Selenium together."""

    name: str
    value: str
    domain: str
    path: str | None = None
    expires: float | None = None
    expiration_date: float | None = None
    expiry: float | None = None
    session: bool | None = None
    host_only: bool | None = None
    http_only: bool | None = None
    secure: bool | None = None
    same_site: str | None = None


def _invalid(place: str, cause: str) -> Refused:
    return Refused("invalid_cookies", f"{place}: {cause}. Nothing was imported. {_FORMATS}")


def _netscape(text: str) -> Iterator[tuple[str, Any]]:
    for number, whole in enumerate(text.replace("\r\n", "\n").replace("\r", "\n").split("\n"), 1):
        marked = whole.lstrip(" ")
        line, place = marked.removeprefix(_HTTP_ONLY), f"Line {number}"
        if not line.strip() or line.startswith("#"):
            continue
        fields = [field.strip(" ") for field in line.rstrip(" \t").split("\t")]
        if len(fields) not in (6, 7):  # An editor takes the last tab from a cookie with no value.
            raise _invalid(place, "a cookie is seven fields with tabs between them, and this is not")
        domain, subdomains, path, secure, expires, name, value = [*fields, ""][:7]
        if {subdomains.upper(), secure.upper()} - {"TRUE", "FALSE"}:
            raise _invalid(place, "the second and fourth fields must be TRUE or FALSE")
        flags = {"hostOnly": subdomains.upper() == "FALSE", "secure": secure.upper() == "TRUE"}
        cookie = {"name": name, "value": value, "domain": domain, "path": path, "expires": expires or None}
        yield place, cookie | flags | {"httpOnly": line != marked}


def _json(text: str, jar: Jar) -> Iterator[tuple[str, Any]]:
    try:
        found = json.loads(text)
    except json.JSONDecodeError as error:
        raise _invalid(f"Line {error.lineno}", f"the JSON is not valid ({error.msg})") from None
    except (RecursionError, ValueError):
        raise _invalid("The file", "the JSON is not valid") from None
    if isinstance(found, dict):
        jar.origins = len(origins) if isinstance(origins := found.get("origins"), list) else 0
        found = found.get("cookies")
    if not isinstance(found, list):
        raise _invalid("The file", "it is neither a list of cookies nor an object with `cookies`")
    return ((f"Cookie {number}", cookie) for number, cookie in enumerate(found, 1))


def _expiry(given: _Exported) -> float:
    at = given.expires or given.expiration_date or given.expiry or -1
    if given.session or not at > 0:
        return -1
    if at > 1e16:  # Chrome's own: microseconds since 1601.
        at = max(at / 1e6 - 11_644_473_600, 1)
    elif at > 1e12:  # Firefox's own: milliseconds.
        at /= 1000
    return min(at, LAST_SECOND)


def _cookie(given: _Exported, place: str) -> Cookie:
    if (same_site := (given.same_site or "unspecified").strip().lower()) not in _SAME_SITE:
        raise _invalid(place, "`sameSite` is none of Strict, Lax and None")
    if re.search(r"[\x00-\x1f\x7f]", given.name + given.value + given.domain):
        raise _invalid(place, "its name, value or domain has a control character")
    if not (host := _HOST.fullmatch(given.domain.strip())):  # `https://shop.example` would go to the host `https`.
        raise _invalid(place, "its domain is no host name, such as shop.example")
    subdomains = host["dot"] if given.host_only is None else not given.host_only
    domain = ("." if subdomains else "") + host["name"]
    if _SAME_SITE[same_site] == "None" and not given.secure:
        same_site = "unspecified"  # Firefox exports its default so, and a browser may drop such a cookie unsaid.
    fields = {"name": given.name, "value": given.value, "domain": domain, "path": given.path or "/"}
    flags = {"httpOnly": bool(given.http_only), "secure": bool(given.secure)}
    more = {"expires": _expiry(given), "sameSite": _SAME_SITE[same_site]}
    return msgspec.convert(fields | flags | more, Cookie)


def read(text: str, now: float) -> Jar:
    jar = Jar()
    for place, fields in _json(text, jar) if text.lstrip().startswith(("[", "{")) else _netscape(text):
        try:
            given = msgspec.convert(fields, _Exported, strict=False)
            cookie = _cookie(given, place) if given.name and given.domain else None
        except msgspec.ValidationError as error:  # It names types and fields, and none of these values.
            raise _invalid(place, str(error)) from None
        if cookie is None:
            jar.nameless += 1
        elif 0 < cookie.expires <= now:
            jar.expired += 1
        else:
            jar.cookies.append(cookie)
        if len(jar.cookies) > MOST_COOKIES:
            raise Refused("too_many_cookies", f"The limit is {MOST_COOKIES:,} cookies. Export only the sites you need.")
    if not jar.cookies:
        cause = f"All {jar.expired:,} cookies in the file have expired" if jar.expired else "The file holds no cookie"
        raise Refused("no_cookies", f"{cause}. Log in to the site, and export its cookies again.")
    return jar
