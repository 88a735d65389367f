"""A team whose manifest names the test's Plane."""

import json
from contextlib import contextmanager
from pathlib import Path


def manifest(plane, **more):
    tracker = {"url": plane.url, "workspace": plane.workspace, "project": plane.project, "poll_seconds": 600}
    return json.dumps({"tracker": tracker | more})


def give_token(team, token, more=""):
    Path(team.site.home.team_env(team.name)).write_text(f"SISOBUS_PLANE_API_KEY={token}\n{more}")


@contextmanager
def tracked(team, plane, **more):
    give_token(team, plane.token)
    team.apply(manifest(plane, **more))
    try:
        yield team.operator
    finally:
        team.apply("{}")  # Or the installation would go on polling.


def writes(plane):
    return [one for one in plane.requests if one.token == plane.token and one.method != "GET"]


def doctor(team):
    checks = json.loads(team.run("--json", "doctor").stdout)["checks"]
    return next(one for one in checks if one["name"] == f"plane {team.name}")
