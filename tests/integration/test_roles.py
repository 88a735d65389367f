"""Every command as every role, through HTTP and through MCP, against a running hub."""

import msgspec
import pytest
from msgspec import inspect

from sisobus import Refused
from sisobus.domain.catalogue import COMMANDS, PUBLIC
from sisobus.domain.tools import BY_NAME, tool_of

ROLES = ("operator", "top", "zero", "owner", "arm", "read", "notify", "metrics", "page", "console", "link")
MAY = {
    "operator": """agent/add agent/token attach dead-letters/retry down info replay/adopt replay/checkpoint team/apply
        team/new team/template team/upgrade token/create token/revoke budget/raise history/import intent/capture
        intent/restore browse/cookies browse/check page/link page/logout publish publish/check publish/cancel
        companion/import subscription/create subscription/remove
        link/add link/accept link/remove console/link archive archive/status erase pager/status pager/test
        backup/cut backup/record release release/token mend/check mend/adopt""",
    "operator read": """dead-letters history/list log state team/list team/show why page/render page/status
        publish/show companion/chronicle companion/intents companion/tasks companion/overview companion/upkeep
        status/at subscription/list subscription/take subscription/ack backups hold""",
    "operator zero read": "link/list",
    "link": "link/push link/pull",
    "operator top": "team/resume",
    "operator top zero": "team/pause",
    "operator zero": """intent/add intent/dismiss intent/relay task/import task/wave team/dissolve workspace/clean
        plane/add plane/take plane/sync""",
    "operator zero owner": "approve await schedule/cancel spawn task/add task/after task/assign task/drop",
    "operator zero owner read": "schedule/list host/list",
    "operator top zero owner": "accept brief close park reject restart resume",
    "operator top zero owner read": "cost health screen",
    "operator zero owner arm": """ack lease/release orient send send-many signal task/block task/done task/fail
        task/release task/reopen term/capture term/kill term/list term/new term/prune term/send browse/open
        browse/snapshot browse/click browse/type browse/screenshot browse/close""",
    "operator zero owner arm read": "browse/show inbox lease/list message workspace/list thread/list thread/show",
    "operator top zero owner arm read": """approvals budget/list digest intent/list intent/show status task/list
        task/show plane/status search""",
    "zero": "intent/hear",
    "zero owner arm": "checkpoint handoff hook lease/take plan task/claim",
    "zero owner arm notify": "report",
    "": " ".join(route for route in COMMANDS if route.startswith("worker/")),
}
TABLE = {route: set(roles.split()) for roles, routes in MAY.items() for route in routes.split()}


def sample(kind):
    """A value that is well-formed, and names nothing that exists."""
    match kind:
        case inspect.StructType():
            return kind.cls(**{field.name: sample(field.type) for field in kind.fields if field.required})
        case inspect.UnionType():
            return sample(kind.types[0])
        case inspect.LiteralType():
            return kind.values[0]
        case inspect.ListType():
            return [sample(kind.item_type)] * (kind.min_length or 0)
    blanks = {inspect.IntType: 1, inspect.BoolType: False, inspect.DictType: {}}
    return blanks.get(type(kind), "replay-nothing")


def by_http(client, command):
    try:
        client.call(command)
    except Refused as refusal:
        return refusal.as_json()
    return None


def by_mcp(client, command):
    name = command.route.replace("/", "_").replace("-", "_")
    arguments = msgspec.to_builtins(command)
    if (tool := tool_of(name) if name in BY_NAME else name) != name:
        arguments = {"command": name, "arguments": arguments}
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, "arguments": arguments}}
    _, answer = client.post(f"/mcp/stdio?team={client.team}", msgspec.json.encode(call), 60)
    result = msgspec.json.decode(answer.partition(b"data:")[2])["result"]
    return msgspec.json.decode(result["content"][0]["text"]) if result["isError"] else None


def is_admitted(refusal, route):
    code, message = (refusal["error"]["code"], refusal["error"]["message"]) if refusal else ("", "")
    assert "request is not valid" not in message and code not in ("bad_token", "internal_error")
    return not (code in ("other_team", "unknown_tool") or f"may not use `{route}`" in message)


@pytest.mark.parametrize("surface", [by_http, by_mcp])
def test_every_command_as_every_role(own, new_team, surface):
    team = new_team(own)
    team.operator.new_team("top")
    tokens = {scope: team.operator.create_token(scope, scope).token for scope in ROLES[5:-1]}
    tokens["link"] = team.operator.accept_link("peer").token
    tokens |= {"top": own.client("top").agent_token("zero").token, "operator": None}
    tokens |= dict(zip(("zero", "owner", "arm"), team.tokens.values(), strict=True))
    clients, found = {role: own.client(team.name, tokens[role]) for role in ROLES}, {}
    for route in sorted(COMMANDS, key=lambda route: (route == "down", route == "page/logout")):
        command = sample(inspect.type_info(COMMANDS[route]))
        if route == "team/dissolve":
            command.confidence = 0.6  # So it is held, and there is still a team to ask.
        if route == "mend/adopt":
            command.plan = "0" * 12
        if route == "down":  # Everyone has just been logged out.
            for scope in ("page", "console"):
                clients[scope] = own.client(team.name, team.operator.create_token("again", scope).token)
        found[route] = {role for role in reversed(ROLES) if is_admitted(surface(clients[role], command), route)}
    assert found == (TABLE if surface is by_http else TABLE | {route: set() for route in COMMANDS.keys() - PUBLIC})
