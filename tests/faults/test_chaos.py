import pytest

from tests.chaos.faults import ON_ONE_HOST
from tests.chaos.running import run

pytestmark = pytest.mark.timeout(600)


def test_a_busy_team_loses_nothing_through_one_fault_of_each_kind(tmp_path):
    status, figures, violations = run(tmp_path, "--faults", str(len(ON_ONE_HOST)))
    assert (violations[:10], status) == ([], 0)
    assert figures["faults"] == len(ON_ONE_HOST) and figures["faults that overlapped another"]


def test_the_checker_fails_a_redis_that_keeps_nothing(tmp_path):
    words = "--no-persistence", "--only", "kill Redis as it acknowledges", "--faults", "1", "--patience", "8"
    status, _, violations = run(tmp_path, *words)
    assert status == 1
    assert any(one["kind"] == "lost" and "was acknowledged" in one["detail"] for one in violations), violations[:10]
