"""Who may use the browser, and what the log keeps of it. The hub acts only once that is stored."""

from urllib.parse import urlsplit

import msgspec

from sisobus.domain.browser import commands
from sisobus.domain.browser.events import BrowserUsed, ScreenshotTaken
from sisobus.domain.errors import Refused
from sisobus.domain.event import Record
from sisobus.domain.gates.standing import check_active
from sisobus.domain.names import some
from sisobus.domain.registry import Context, decides
from sisobus.domain.state import State

TYPED_BYTES = 64 * 1024
"""camofox takes 100 KB a request."""
TYPED_KEYS = 500
"""camofox waits 30 ms after each, and gives up after 30 s."""


def has_browser(state: State) -> bool:
    return state.manifest.browser is not None and state.standing != "dissolved"


def check_has_browser(state: State) -> None:
    if state.standing == "dissolved":
        raise Refused("no_browser", f"Team {state.team} was dissolved. `sisobus team resume` brings its browser back.")
    if not has_browser(state):
        raise Refused(
            "no_browser",
            f"Team {state.team} has no browser. The operator can add `browser: {{}}` to team.yaml, and apply it.",
        )


def address_of(url: str) -> str:
    """Without the parts in which logins, tokens and a form's fields travel. A fragment stays if it is a route."""
    rest, _, fragment = url.partition("#")
    scheme, slashes, rest = rest.partition("?")[0].partition("//")
    host, slash, path = rest.partition("/")
    route = f"#{fragment.partition('?')[0]}" if fragment.startswith(("/", "!/")) else ""
    return f"{scheme}{slashes}{host.rpartition('@')[2]}{slash}{path}{route}"[:2000]


def _is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0 and url.isprintable()
    except ValueError:
        return False


def _check_may_act(state: State, context: Context) -> None:
    """A pause, a stop or a spent budget keeps an agent's hands off the site. It may still look, and close its tab."""
    if context.caller.role != "operator":
        check_active(state, context.caller.name)


@decides(commands.OpenPage)
def open_page(command: commands.OpenPage, state: State, context: Context) -> list[Record]:
    _check_may_act(state, context)
    if not _is_web_address(command.url):
        raise Refused("invalid_url", "That is no web address. Give all of it, starting with https:// or http://.")
    return [(BrowserUsed("open"), address_of(command.url).encode())]


@decides(commands.Click)
def click(command: commands.Click, state: State, context: Context) -> list[Record]:
    _check_may_act(state, context)
    return [(BrowserUsed("click"), command.target.encode())]


@decides(commands.TypeText)
def type_text(command: commands.TypeText, state: State, context: Context) -> list[Record]:
    _check_may_act(state, context)
    if len(msgspec.json.encode(command.text)) > TYPED_BYTES:
        raise Refused("text_too_large", "A field takes at most 64 KiB at a time. Shorten the text.")
    if command.keys and len(command.text) > TYPED_KEYS:
        raise Refused("text_too_large", f"Key by key, at most {TYPED_KEYS} characters go at a time. Split the text.")
    return [(BrowserUsed("type"), command.target.encode())]


@decides(commands.ClosePage)
def close_page(command: commands.ClosePage, state: State, context: Context) -> list[Record]:
    return [(BrowserUsed("close"), b"")]


@decides(commands.ImportCookies)
def import_cookies(command: commands.ImportCookies, state: State, context: Context) -> list[Record]:
    return [(BrowserUsed("cookies"), some(commands.sites_of(command.cookies)).encode())]


@decides(commands.RecordScreenshot)
def record_screenshot(command: commands.RecordScreenshot, state: State, context: Context) -> list[Record]:
    return [(ScreenshotTaken(command.sha256, command.size), address_of(command.url).encode())]
