import asyncio
import re
from functools import partial

from sisobus.domain.errors import Refused
from sisobus.domain.event import type_of
from sisobus.domain.installation.commands import LoginScope
from sisobus.domain.jobs.events import HandoffAccepted
from sisobus.domain.messages.events import HandoffRejected, HandoffSubmitted
from sisobus.domain.names import quoted
from sisobus.domain.pages import commands, queries
from sisobus.hub import logins
from sisobus.hub.handlers.base import Call, handles
from sisobus.hub.pages import Pages


async def _base(query: commands.LinkToPage | commands.LinkToConsole, call: Call) -> str:
    base = call.host.hosts.loopback_url(await call.origin()) if query.url is None else query.url
    if not (re.fullmatch(r"https?://[^\s/?#][^\s?#]*", base) and base.isprintable()):
        raise Refused("invalid_request", f"{quoted(base)} is no address. Give one such as https://example.com/bus/.")
    if query.team is not None:
        await call.bus.admit(commands.CheckPage(team=query.team), call.credential)  # It refuses an unknown team.
    return base.rstrip("/")


def _link(bookmark: str, scope: LoginScope) -> commands.PageLink:
    code = logins.new_code(scope)
    url = f"{bookmark}{'&' if '?' in bookmark else '?'}code={code}"
    return commands.PageLink(url, bookmark, code, logins.CODE_SECONDS)


@handles(commands.LinkToPage)
async def link_to_page(query: commands.LinkToPage, call: Call) -> commands.PageLink:
    teams = call.bus.teams() if query.team is None else [query.team]
    return _link(f"{await _base(query, call)}/{f'{teams[0]}.html' if len(teams) == 1 else ''}", "page")


@handles(commands.LinkToConsole)
async def link_to_console(query: commands.LinkToConsole, call: Call) -> commands.PageLink:
    return _link(f"{await _base(query, call)}/console{f'?team={query.team}' if query.team else ''}", "console")


@handles(commands.RenderPage)
async def render(query: commands.RenderPage, call: Call) -> commands.TeamPage:
    team = call.writer.team
    page = await Pages(call.bus.home, team, call.host.mirrors.of(team, "page")).current()
    return commands.TeamPage(team, page.seq, (await asyncio.to_thread(page.html)).decode())


@handles(commands.CheckPage)
async def check(query: commands.CheckPage, call: Call) -> commands.PageHealth:
    mirror = call.host.mirrors.of(call.writer.team, "page")
    return commands.PageHealth(mirror.task is not None, mirror.trouble.message if mirror.trouble else None)


@handles(commands.ReadHandoffs)
async def read_handoffs(query: commands.ReadHandoffs, call: Call) -> commands.Handoffs:
    head = (await call.writer.settled()).seq
    index = call.writer.projection.index
    every = index.find(type_of(HandoffSubmitted))
    recent = every[-query.limit :]
    since = min(recent, default=head)
    decisions = [seq for kind in (HandoffAccepted, HandoffRejected) for seq in index.find(type_of(kind), since)]
    return commands.Handoffs(await call.ask(partial(queries.handoffs, recent, decisions)), len(every))
