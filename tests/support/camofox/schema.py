"""Checking traffic against camofox's own OpenAPI description, which is not ours to ship."""

import json
import re

from jsonschema import Draft202012Validator

from tests.support.tools import ROOT

PATH = ROOT.parent / "shared/contracts/camofox/camofox-openapi.json"
UNDESCRIBED = {"mode", "pressEnter", "fullPage", "waitForNetwork"}
"""The description is written by hand, and lacks these. tests/services uses each on the real server."""


def _faults(schema, value):
    for error in Draft202012Validator(schema).iter_errors(value):
        if not (error.instance is None and error.schema.get("nullable")):
            yield error.message[:300]


def _violations(entry, paths):
    method, given = entry["method"].lower(), entry["given"]
    fitting = [path for path in paths if re.fullmatch(re.sub(r"{\w+}", "[^/]+", path), entry["path"])]
    [operation] = [paths[path][method] for path in fitting if method in paths[path]]
    known = {parameter["name"] for parameter in operation.get("parameters", ())}
    if "requestBody" in operation:
        schema = operation["requestBody"]["content"]["application/json"]["schema"]
        known |= schema["properties"].keys()
        yield from _faults(schema, given)
    yield from (f"{name} is unknown" for name in given.keys() - known - UNDESCRIBED)
    if entry.get("status") == 200:
        yield from _faults(operation["responses"]["200"]["content"]["application/json"]["schema"], entry["answer"])


def violations(traffic, description):
    paths = json.loads(description)["paths"]
    return [f"{entry['method']} {entry['path']}: {fault}" for entry in traffic for fault in _violations(entry, paths)]
