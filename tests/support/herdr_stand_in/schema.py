"""Checking traffic against herdr's own JSON Schema, which is not ours to ship."""

import json
from functools import cache

from tests.support.tools import ROOT

PATH = ROOT.parent / "shared/contracts/herdr/herdr-api.schema.json"


@cache
def _validator(kind, variant):
    """For one method or type of result, which is much quicker than trying each of a hundred."""
    from jsonschema import Draft202012Validator

    schemas = json.loads(PATH.read_text())["schemas"]
    schema = dict(schemas[kind])
    if kind == "request":
        schema["oneOf"] = [one for one in schema["oneOf"] if one["properties"]["method"]["const"] == variant]
    elif kind == "success_response":
        result = schema["$defs"]["ResponseResult"]
        result["oneOf"] = [one for one in result["oneOf"] if one["properties"]["type"]["const"] == variant]
    # herdr ignores a misspelt field, but we should not send one.
    for definition in schema["$defs"].values():
        for shape in (definition, *definition.get("oneOf", ())):
            if shape.get("type") == "object":
                shape.setdefault("additionalProperties", False)
    del schema["$defs"]
    return Draft202012Validator(schema | {"schemas": schemas})


def _faults(message):
    if "method" in message:
        validator = _validator("request", message["method"])
    elif "result" in message:
        validator = _validator("success_response", message["result"]["type"])
    else:
        validator = _validator("error_response", None)
    return [f"{json.dumps(message):.300}: {error.message:.300}" for error in validator.iter_errors(message)]


def violations(traffic):
    distinct = dict.fromkeys(json.dumps(message) for exchange in traffic for message in exchange)
    return [fault for message in distinct for fault in _faults(json.loads(message))]
