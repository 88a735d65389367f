"""Every command is on every surface."""

import ast
import inspect
import json
import urllib.request

from sisobus.client.methods import Method, Methods
from sisobus.domain.catalogue import PUBLIC
from sisobus.domain.command import AGENTS
from sisobus.domain.tools import BY_NAME, tools_for
from tests.support.tools import ROOT


def route_of(method):
    declared = method.command
    return (declared if isinstance(declared, type) else inspect.signature(declared).return_annotation).route


METHODS = {name: route_of(method) for name, method in vars(Methods).items() if isinstance(method, Method)}


def test_python_has_every_command():
    assert set(METHODS.values()) == PUBLIC.keys()


def test_http_has_every_command_as_the_published_document_says(shared):
    operator = shared.client()
    headers = {"Authorization": f"Bearer {operator.create_token('openapi', 'read').token}"}
    with urllib.request.urlopen(urllib.request.Request(f"{operator.info().url}/openapi.json", None, headers)) as answer:
        document = json.load(answer)
    assert document == json.loads((ROOT / "schemas/openapi.json").read_text())
    assert {path for path, ways in document["paths"].items() if "post" in ways} == {f"/v1/{route}" for route in PUBLIC}


def test_mcp_has_every_command_that_an_agent_may_use():
    offered = {BY_NAME[name].route for names in tools_for(AGENTS).values() for name in names}
    assert offered == {route for route, one in PUBLIC.items() if one.allowed & AGENTS} - {"hook", "intent/hear"}


def test_the_cli_has_every_command():
    """It calls the method, or makes the command, in its own modules or in those that do its longer jobs."""
    by_class, found = {command.__name__: route for route, command in PUBLIC.items()}, set()
    for folder in ("cli", "operations", "companion", "transcripts", "linking"):
        for path in (ROOT / "sisobus" / folder).rglob("*.py"):
            for call in (node for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.Call)):
                holder, _, name = ast.unparse(call.func).rpartition(".")
                found.add((METHODS | {"log": "log"} if holder in ("bus", "client()") else by_class).get(name))
    assert found - {None} == PUBLIC.keys()
