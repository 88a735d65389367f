import asyncio
import http.client
import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, closing

import httpx2
import jsonschema
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from sisobus.domain.tools import BY_NAME, tool_of
from tests.support.waiting import until

pytestmark = pytest.mark.anyio
both_protocols = pytest.mark.parametrize("mode", ["legacy", "auto"])


@pytest.fixture
def anyio_backend():
    return "asyncio"


@asynccontextmanager
async def connect(site, token, mode="auto", unix=False, query=""):
    info = site.client().info()
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    transport = httpx2.AsyncHTTPTransport(uds=info.socket if unix else None)
    base = "http://sisobus" if unix else info.url
    async with (
        httpx2.AsyncClient(headers=headers, transport=transport, timeout=60) as http,
        Client(streamable_http_client(f"{base}/mcp{query}", http_client=http), mode=mode) as client,
    ):
        yield client


def tool_and_arguments(name, arguments):
    tool = tool_of(name) if name in BY_NAME else name
    return tool, arguments if tool == name else {"command": name, "arguments": arguments}


async def call(client, tool, **arguments):
    result = await client.call_tool(*tool_and_arguments(tool, arguments))
    assert not result.is_error, result
    return json.loads(result.content[0].text)


async def refusal(client, tool, **arguments):
    result = await client.call_tool(*tool_and_arguments(tool, arguments))
    assert result.is_error, result
    return json.loads(result.content[0].text)["error"]


def post(site, token, body):
    """The connection of a request whose answer has not been read yet."""
    headers = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
    connection = http.client.HTTPConnection(site.client().info().url.removeprefix("http://"), timeout=30)
    body = body if isinstance(body, bytes) else json.dumps({"jsonrpc": "2.0", **body})
    connection.request("POST", "/mcp", body, headers | ({"Authorization": f"Bearer {token}"} if token else {}))
    return connection


def exchange(site, token, body):
    with closing(post(site, token, body)) as connection:
        response = connection.getresponse()
        return response.status, response.read().decode()


def tool_call(tool, **arguments):
    return {"id": 7, "method": "tools/call", "params": {"name": tool, "arguments": arguments}}


def nobody_takes_adas_mail(team):
    stored = team.zero.send("ada", "Still there?")
    team.zero.send("lin", "A write that is stored after any take which the first one woke.")
    return [message.id for message in team.ada.inbox()] == [stored.id]


@both_protocols
async def test_agents_exchange_mail_as_themselves(team, mode):
    async with connect(team.site, team.tokens["lin"], mode) as lin, connect(team.site, team.tokens["ada"], mode) as ada:
        stored = await call(lin, "report", text="Café is done.", key="done")
        assert await call(lin, "report", text="Café is done.", key="done") == stored
        [message] = await call(ada, "inbox")
        assert (message["id"], message["from"], message["text"]) == (stored["id"], "lin", "Café is done.")
        assert await call(ada, "ack", ids=[stored["id"]]) == {"acked": 1}
        assert (await call(lin, "message", id=stored["id"]))["status"] == "received"


async def test_a_caller_sees_the_tools_of_its_role_as_they_are_declared(team):
    reader = team.operator.create_token(f"{team.name}-reader", "read").token
    async with connect(team.site, team.tokens["ada"]) as ada, connect(team.site, reader) as outsider:
        tools = {tool.name: tool for tool in (await ada.list_tools()).tools}
        offered = {tool.name for tool in (await outsider.list_tools()).tools}
    assert offered == {"inbox", "status", "more", "manage"}
    assert len(tools) == 16 and tools.keys() >= {"send", "report", "handoff", "brief", "ack", "more", "manage"}
    assert "\ntask_block(id, reason): Say that a task cannot go on" in tools["more"].description
    assert "intent_add" not in tools["more"].description
    assert tools["handoff"].description.startswith("Close your job: `text` is what was done.")
    assert tools["handoff"].input_schema["required"] == ["text"]
    read_only = [tools[name].annotations.read_only_hint for name in ("status", "more", "inbox", "send")]
    assert read_only == [True, False, False, False]
    for tool in tools.values():
        jsonschema.Draft202012Validator.check_schema(tool.input_schema)
        assert tool.input_schema["type"] == "object" and "team" not in tool.input_schema["properties"]


@pytest.mark.parametrize(
    ("tool", "arguments", "code"),
    [
        ("send", {"to": "zero"}, "invalid_request"),
        ("send", {"to": "zero", "text": "x", "from": "operator"}, "invalid_request"),
        ("task_block", {"id": "T1"}, "invalid_request"),
        ("more", {"arguments": []}, "invalid_request"),
        ("send", {"to": "zero", "text": "x" * (5 << 20)}, "text_too_large"),
        ("shout", {}, "unknown_tool"),
        ("more", {"command": "close", "arguments": {"name": "lin"}}, "unknown_tool"),
        ("more", {"command": "task_drop", "arguments": {"id": "T1", "reason": "x"}}, "unknown_tool"),
    ],
)
async def test_a_bad_call_is_a_tool_error_and_stores_nothing(team, tool, arguments, code):
    before = team.seq()
    async with connect(team.site, team.tokens["ada"]) as ada:
        assert (await refusal(ada, tool, **arguments))["code"] == code
    assert team.seq() == before


async def test_a_caller_is_pointed_to_another_tool_only_for_a_command_that_it_has(team):
    async with connect(team.site, team.tokens["ada"]) as ada:
        assert "through the tool `manage`" in (await refusal(ada, "more", command="task_drop"))["message"]
        assert "You have no command 'down'" in (await refusal(ada, "more", command="down"))["message"]


async def test_a_tool_has_no_power_that_its_caller_lacks(team, new_team):
    reader = team.operator.create_token(f"{team.name}-reader", "read").token
    async with connect(team.site, reader, query=f"?team={team.name}") as outsider:
        assert (await call(outsider, "status"))["team"] == team.name
        assert (await refusal(outsider, "send", to="zero", text="Hello."))["code"] == "not_allowed"
    async with connect(team.site, team.tokens["ada"], query=f"?team={new_team(team.site).name}") as ada:
        assert (await refusal(ada, "status"))["code"] == "other_team"
    async with connect(team.site, team.tokens["ada"]) as ada:
        by_cli = team.refusal("inbox", "zero", token=team.tokens["ada"])
        assert await refusal(ada, "inbox", name="zero") == by_cli


def test_a_missing_wrong_or_retired_token_gets_401(team):
    team.operator.agent_token("ada", rotate=True)
    for token in (None, "sb._system.wrong", f"sb.{team.name}.wrong", team.tokens["ada"]):
        assert exchange(team.site, token, {"id": 1, "method": "tools/list"})[0] == 401


async def test_the_unix_socket_knows_the_operator_but_not_by_a_bad_token(team):
    async with connect(team.site, None, unix=True, query=f"?team={team.name}") as operator:
        stored = await call(operator, "send", to="zero", text="By the socket.")
    assert team.zero.message(stored["id"]).sender == "operator"
    with httpx2.Client(transport=httpx2.HTTPTransport(uds=team.site.home.hub_socket)) as http:
        assert http.post("http://sisobus/mcp", headers={"Authorization": "Bearer wrong"}).status_code == 401


def test_a_request_over_the_limit_is_refused_by_name(team):
    status, answer = exchange(team.site, team.tokens["ada"], b" " * (16 << 20 | 1))
    assert (status, json.loads(answer)["error"]["code"]) == (400, "request_too_large")


@pytest.mark.parametrize("body", [b"", b"{", b"[]", b'{"method": "caf\xe9"}', b'{"x": ' + b"[" * 100_000], ids=len)
def test_a_malformed_request_gets_400(team, body):
    assert exchange(team.site, team.tokens["ada"], body)[0] == 400


@both_protocols
async def test_a_wait_ends_with_mail(team, mode):
    async with connect(team.site, team.tokens["ada"], mode) as ada:
        waiting = asyncio.create_task(call(ada, "inbox", wait=60))
        assert await call(ada, "inbox", wait=0.2) == [] and not waiting.done()
        team.zero.send("ada", "Now.")
        assert [message["text"] for message in await waiting] == ["Now."]


@both_protocols
async def test_a_wait_that_its_client_gave_up_takes_no_mail(team, mode):
    async with connect(team.site, team.tokens["ada"], mode) as ada:
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(call(ada, "inbox", wait=60, take=True), 0.5)
        await call(ada, "inbox", wait=0.2)
        assert nobody_takes_adas_mail(team)


def test_a_wait_whose_caller_died_takes_no_mail(team):
    with closing(post(team.site, team.tokens["ada"], tool_call("inbox", wait=60, take=True))):
        exchange(team.site, team.tokens["ada"], tool_call("inbox", wait=0.2))
    exchange(team.site, team.tokens["ada"], tool_call("inbox", wait=0.2))
    assert nobody_takes_adas_mail(team)


def test_only_its_own_caller_can_cancel_a_wait(team):
    cancel = {"method": "notifications/cancelled", "params": {"requestId": 7}}
    with ThreadPoolExecutor() as pool:
        ada, lin = (
            pool.submit(exchange, team.site, team.tokens[name], tool_call("inbox", wait=20)) for name in ("ada", "lin")
        )
        exchange(team.site, team.tokens["zero"], tool_call("inbox", wait=0.2))
        until(lambda: exchange(team.site, team.tokens["ada"], cancel) and ada.done(), 10)
        assert "The wait was cancelled" in ada.result()[1]
        team.zero.send("lin", "Still waiting.")
        assert "Still waiting." in lin.result()[1]


@both_protocols
async def test_a_connected_client_outlives_the_hub(battered, new_team, mode):
    team = new_team(battered)
    async with connect(battered, team.tokens["ada"], mode) as ada:
        await call(ada, "report", text="Before.")
        battered.kill("hub")
        battered.json("up")
        await call(ada, "report", text="After.")
    assert [message.text for message in team.zero.inbox()] == ["Before.", "After."]


def test_the_hub_starts_without_the_sdk():
    script = "import sys, sisobus.hub.service; sys.exit('mcp' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_sends_go_on_while_the_sdk_is_imported(own, new_team):
    team, times = new_team(own), []
    with ThreadPoolExecutor() as pool:
        first = pool.submit(exchange, own, team.tokens["lin"], {"id": 1, "method": "tools/list"})
        while not first.done():
            began = time.monotonic()
            team.ada.send("zero", "Meanwhile.")
            times.append(time.monotonic() - began)
    assert first.result()[0] == 200
    assert max(times) < sum(times) / 2


async def test_the_top_agent_zero_reaches_other_teams_and_terminals_show_where_they_are_allowed(own, new_team):
    team = new_team(own)
    team.apply("agents_run_programs: true")
    team.operator.new_team("top")
    async with connect(own, own.client("top").agent_token("zero").token) as top:
        tools = {tool.name: tool for tool in (await top.list_tools()).tools}
        assert "team" in tools["status"].input_schema["properties"] and "term" not in tools
        assert "team_resume(" in tools["manage"].description
        assert (await call(top, "status", team=team.name))["team"] == team.name
    async with connect(own, team.tokens["ada"]) as ada:
        assert "term" in [tool.name for tool in (await ada.list_tools()).tools]
        assert (await call(ada, "term_new", name="t", args=["cat"], cwd=str(own.folder)))["running"]


def bridge(team, name, mode, **env):
    env |= team.site.env | {"SISOBUS_TOKEN": team.tokens[name]}
    return Client(StdioServerParameters(command="sisobus", args=["mcp"], env=env), mode=mode)


@both_protocols
async def test_the_stdio_bridge_carries_calls_waits_and_cancellations(team, mode):
    async with bridge(team, "ada", mode) as ada:
        assert "report" in [tool.name for tool in (await ada.list_tools()).tools]
        await call(ada, "report", text="Café\nis done.")
        assert [message.text for message in team.zero.inbox()] == ["Café\nis done."]
        waiting = asyncio.create_task(call(ada, "inbox", wait=60))
        assert await call(ada, "inbox", wait=0.2) == [] and not waiting.done()
        stored = team.zero.send("ada", "Now.")
        assert [message["text"] for message in await waiting] == ["Now."]
        await call(ada, "ack", ids=[stored.id])
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(call(ada, "inbox", wait=60, take=True), 0.5)
        await call(ada, "inbox", wait=0.2)
        assert nobody_takes_adas_mail(team)


async def test_the_stdio_bridge_loses_no_call_to_a_hub_that_was_restarted_on_its_port(battered, new_team):
    team = new_team(battered)
    async with bridge(team, "ada", "auto", SISOBUS_URL=team.operator.info().url) as ada:
        await call(ada, "report", text="Before.")
        battered.kill("hub")
        battered.json("up")
        await call(ada, "report", text="After.")
    assert [message.text for message in team.zero.inbox()] == ["Before.", "After."]


def test_the_stdio_bridge_answers_bad_lines_and_a_bad_token_and_ends_with_its_input(team):
    def answers(token, *requests):
        lines = [one if isinstance(one, bytes) else json.dumps({"jsonrpc": "2.0", **one}).encode() for one in requests]
        done = team.site.start("mcp", token=token).communicate(b"\n".join(lines), timeout=60)
        return list(map(json.loads, done[0].splitlines()))

    broken, waited = answers(team.tokens["ada"], b"{caf\xe9", b"", tool_call("inbox", wait=600, take=True))
    assert broken["error"]["code"] == -32700 and "cancelled" in waited["result"]["content"][0]["text"]
    [refused] = answers("wrong", tool_call("status"))
    assert refused["id"] == 7 and "token" in refused["error"]["message"]
