"""The OpenAPI document, made from the commands' declarations."""

import json
from functools import cache
from importlib.metadata import version
from inspect import cleandoc
from typing import Any

import msgspec

from sisobus.domain.catalogue import PUBLIC
from sisobus.domain.command import WORKERS, Command
from sisobus.domain.errors import Damaged, Denied, NotNow, Refused, Unauthenticated

_FAILURES = {
    Refused.status: "The command was not carried out, and asking again unchanged will not help.",
    Unauthenticated.status: "The token is missing, wrong or retired.",
    Denied.status: "The caller may not do this, it is over a limit, or the request is from a foreign host or site.",
    Damaged.status: "The team's log is damaged.",
    NotNow.status: "Not now. A write may or may not be stored: repeat it under its `key`.",
}
_REFUSALS = {str(status): {"$ref": f"#/components/responses/{status}"} for status in _FAILURES}


class Cause(msgspec.Struct):
    code: str
    message: str
    key: str | msgspec.UnsetType = msgspec.UNSET


class Failure(msgspec.Struct):
    error: Cause


def _content(schema: dict[str, Any], kind: str = "application/json") -> dict[str, Any]:
    return {"content": {kind: {"schema": schema}}}


def _operation(command: type[Command[Any]], request: dict[str, Any], result: dict[str, Any]) -> dict[str, Any]:
    roles = sorted(command.allowed - WORKERS)
    return {
        "operationId": command.__name__,
        "tags": [command.__module__.split(".")[2]],
        "description": f"{cleandoc(command.__doc__ or '')}\n\nFor: {', '.join(roles)}.",
        "x-roles": roles,
        "requestBody": _content(request),
        "responses": {"200": {"description": "The result.", **_content(result)}, **_REFUSALS},
    }


def _stream(name: str, description: str, kind: str, *parameters: tuple[str, str, str]) -> dict[str, Any]:
    listed = [{"name": one, "in": place, "schema": {"type": type}} for one, place, type in parameters]
    answer = {"description": description, **_content({"type": "string"}, kind)}
    return {"get": {"operationId": name, "parameters": listed, "responses": {"200": answer, **_REFUSALS}}}


@cache
def document() -> str:
    commands = list(PUBLIC.values())
    types = [kind for command in commands for kind in (command, command.result_type())]
    (failure, *shapes), schemas = msgspec.json.schema_components(
        [Failure, *types], ref_template="#/components/schemas/{name}"
    )
    paths = {
        f"/v1/{command.route}": {"post": _operation(command, request, result)}
        for command, request, result in zip(commands, shapes[::2], shapes[1::2], strict=True)
    }
    filters = [(name, "query", "string") for name in ("team", "type", "agent")]
    resuming = [("since", "query", "string"), ("keep_alive", "query", "number"), ("Last-Event-ID", "header", "string")]
    paths["/v1/events"] = _stream("FollowEvents", "The log, live.", "text/event-stream", *filters, *resuming)
    paths["/metrics"] = _stream("Scrape", "Prometheus metrics.", "text/plain")
    whole = {
        "openapi": "3.1.0",
        "info": {"title": "sisobus", "version": version("sisobus")},
        "security": [{"token": []}],
        "paths": paths,
        "components": {
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            "responses": {
                str(status): {"description": text, **_content(failure)} for status, text in _FAILURES.items()
            },
            "schemas": schemas,
        },
    }
    # Python's end of text would be the letter Z in the regular expressions that JSON Schema has.
    return json.dumps(whole, indent=1).replace(r'\\Z"', '$"') + "\n"
