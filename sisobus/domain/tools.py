"""Commands as MCP tools.

A tool's schema costs tokens in every turn, so only the everyday commands have one to themselves. The rest are a
line each in a shared tool. A harness asks for permission by tool, so `more` holds only what needs none.
"""

from collections.abc import Collection

from sisobus.domain.browser.decide import has_browser
from sisobus.domain.catalogue import PUBLIC
from sisobus.domain.command import THE_TOP
from sisobus.domain.names import TOP
from sisobus.domain.state import State

BY_NAME = {route.replace("/", "_").replace("-", "_"): command for route, command in PUBLIC.items()}

EVERYDAY = ("send", "report", "inbox", "ack", "orient", "status", "handoff")
EVERYDAY_FOR_LEADS = ("task_add", "brief", "spawn", "await", "accept", "reject", "close")
SHARED = {
    "more": "Less usual commands.",
    "manage": "Commands that start, end or give up work.",
    "browse": "The team's browser.",
    "term": "Background terminals.",
}
_FOR_HOOKS = ("hook", "intent_hear")


def tool_of(name: str) -> str:
    if name in EVERYDAY or name in EVERYDAY_FOR_LEADS:
        return name
    if (family := name.partition("_")[0]) in SHARED:
        return family
    return "more" if BY_NAME[name].harmless else "manage"


def roles_of(role: str, team: str | None) -> set[str]:
    return {role, *(THE_TOP if (team, role) == (TOP, "zero") else ())}


def tools_for(roles: Collection[str], teams: Collection[State] | None = None) -> dict[str, list[str]]:
    """Each tool of these roles, with its commands. One that none of `teams` has a use for is left out."""
    tools: dict[str, list[str]] = {}
    for name, command in BY_NAME.items():
        if not command.allowed.isdisjoint(roles) and name not in _FOR_HOOKS:
            tools.setdefault(tool_of(name), []).append(name)
    if teams is not None and not any(map(has_browser, teams)):
        tools.pop("browse", None)
    if teams is not None and "operator" not in roles and not any(team.manifest.agents_run_programs for team in teams):
        tools.pop("term", None)
    return tools


def harmless_tools(role: str) -> list[str]:
    """What a harness lets this role call without asking."""
    return [tool for tool, names in tools_for([role]).items() if all(BY_NAME[name].harmless for name in names)]


def harmless_commands(role: str) -> list[str]:
    """The same for its shell. Each is the words that follow `sisobus`."""
    return [name.replace("_", " ") for name, one in BY_NAME.items() if one.harmless and role in one.allowed]
