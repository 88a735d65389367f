"""schemathesis's hooks. Made-up names would all be refused at the door, so half are swapped for ones that exist."""

import json
import os
import random

import schemathesis

KNOWN = json.loads(os.environ["FUZZ_KNOWN"])
# These would leave the other commands no team, agent or token to work on.
RUINOUS = ("team/", "agent/token", "close", "signal", "park")

source = random.Random(1)


@schemathesis.hook
def before_call(context, case, kwargs):
    route, roles = case.path.removeprefix("/v1/"), case.operation.definition.raw.get("x-roles", ["operator"])
    team = "scrap" if route.startswith(RUINOUS) else "labs"
    role = source.choice([role for role in roles if role in KNOWN["tokens"][team]] or ["operator"])
    case.headers["Authorization"] = f"Bearer {KNOWN['tokens'][team][role]}"
    if not isinstance(body := case.body, dict):
        return
    if source.random() < 0.9:
        body |= {"team": team} | ({"key": None} if "key" in body else {})
    for field in body.keys() & KNOWN["values"].keys():
        if isinstance(body[field], str) and source.random() < 0.6:
            body[field] = source.choice(KNOWN["values"][field])
    if route in KNOWN["waiting"]:
        body["wait"] = 0.001
