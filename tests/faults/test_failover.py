import pytest

from tests.chaos.running import run


@pytest.mark.timeout(600)
def test_two_hosts_lose_nothing_when_the_primary_and_the_leading_hub_are_cut_off(tmp_path):
    kinds = "--only", "partition the primary and the leader", "--only", "lose the reply to a sender"
    status, figures, violations = run(tmp_path, "--hosts", "2", "--faults", "2", *kinds)
    assert (violations[:10], status) == ([], 0)
    assert figures["by kind"]["partition the primary and the leader"] >= 1
    assert figures["failovers of Redis"] >= 1 and figures["takeovers by the standby hub"] >= 1
    assert figures["lives"].keys() == {"a", "b"}


@pytest.mark.timeout(600)
def test_nothing_is_lost_when_a_replica_that_was_cut_off_is_promoted(tmp_path):
    status, figures, violations = run(tmp_path, "--hosts", "2", "--faults", "1", "--only", "promote a stale replica")
    assert (violations[:10], status) == ([], 0)
    assert figures["by kind"]["promote a stale replica"] >= 1 and figures["failovers of Redis"] >= 1
