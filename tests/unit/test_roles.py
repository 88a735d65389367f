"""Every command as every role, through the check that each surface passes."""

from sisobus import Refused
from sisobus.domain import rules
from sisobus.domain.catalogue import COMMANDS
from sisobus.domain.command import Caller

ROLES = ("operator", "top", "zero", "owner", "arm", "read", "notify", "metrics", "worker")
MAY = {
    "operator": """agent/add agent/token attach dead-letters/retry down info replay/adopt replay/checkpoint team/apply
        team/new team/template team/upgrade token/create token/revoke""",
    "operator read": "dead-letters log state team/list team/show why",
    "operator top": "team/resume",
    "operator top zero": "team/pause",
    "operator zero": "intent/add intent/relay task/drop task/import task/wave team/dissolve workspace/clean",
    "operator zero owner": "approve await schedule/cancel spawn task/add task/assign",
    "operator zero owner read": "schedule/list",
    "operator top zero owner": "accept brief close park reject resume",
    "operator top zero owner read": "screen",
    "operator zero owner arm": """ack lease/release orient send send-many signal task/block task/done task/fail
        task/release task/reopen term/capture term/kill term/list term/new term/prune term/send""",
    "operator zero owner arm read": "approvals inbox lease/list message workspace/list",
    "operator top zero owner arm read": "digest intent/list status task/list task/show",
    "zero owner arm": "checkpoint handoff hook lease/take plan task/claim",
    "zero owner arm notify": "report",
    "worker": " ".join(route for route in COMMANDS if route.startswith("worker/")),
}
TABLE = {route: set(roles.split()) for roles, routes in MAY.items() for route in routes.split()}


def is_admitted(role, command):
    try:
        rules.authorise(Caller("someone", role), command)
    except Refused as refusal:
        assert refusal.code == "not_allowed"
        return False
    return True


def test_every_command_as_every_role():
    found = {route: {role for role in ROLES if is_admitted(role, command)} for route, command in COMMANDS.items()}
    assert found == TABLE
