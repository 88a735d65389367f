"""Plane for a test: the stand-in, or a new project on the real one that the `PLANE_TEST_*` variables name.

There `PLANE_TEST_HUMAN_TOKEN` must be a workspace admin's, and `PLANE_TEST_TOKEN` another member's.
"""

import contextlib
import secrets
from types import SimpleNamespace

import pytest

from tests.support import tools
from tests.support.plane_person import Person
from tests.support.plane_stand_in import PlaneStandIn

REAL = {
    name: tools.OUTER_ENV.get(f"PLANE_TEST_{name.upper()}") for name in ("url", "token", "human_token", "workspace")
}
MEMBER = 15


@contextlib.contextmanager
def new_project():
    real = SimpleNamespace(**REAL, project=f"T{secrets.token_hex(4).upper()}")
    with (
        Person(real.url, real.human_token, real.workspace, real.project) as admin,
        Person(real.url, real.token, real.workspace, real.project) as member,
    ):
        user = member.call("GET", f"{real.url.rstrip('/')}/api/v1/users/me/")
        admin.call("POST", "projects/", {"name": real.project, "identifier": real.project})
        try:
            admin.call("POST", f"{admin.root}/members/", {"member": user["id"], "role": MEMBER})
            yield real
        finally:
            admin.call("DELETE", f"{admin.root}/")


@pytest.fixture
def plane():
    with new_project() if all(REAL.values()) else PlaneStandIn(limit=None) as plane:
        yield plane


@pytest.fixture
def stand_in(request):
    """`plane`, for tests that inject faults or read its requests."""
    if all(REAL.values()):
        pytest.skip("a real Plane cannot be made to fail on request")
    return request.getfixturevalue("plane")


@pytest.fixture
def person(plane):
    with Person(plane.url, plane.human_token, plane.workspace, plane.project) as person:
        yield person
