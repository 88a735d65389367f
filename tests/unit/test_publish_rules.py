import pytest

from sisobus.domain.mirrors import MIRRORS
from sisobus.domain.publishing import commands, queries
from sisobus.domain.publishing.state import Copy
from tests.support.world import World, kinds

REQUEST = commands.RequestPublish(commands.Publish(), Copy("c1", 3, 100, "a" * 64, "b" * 64))


@pytest.fixture
def world():
    return World("front_page: {project: shop, about: We sell tea.}")


def test_a_team_without_a_project_is_told_what_to_add():
    assert "front_page: {project: NAME}" in World().refusal("operator", REQUEST).message


def test_a_request_is_owed_until_it_is_live_and_then_starts_no_worker(world):
    assert MIRRORS["publish"](world.state) is None
    [request] = world.do("operator", REQUEST)
    assert (request.path, request.front_page.about) == ("/usr/bin", "")
    world.do("worker", commands.AttemptPublish(request.seq))
    world.do("worker", commands.RecordDeployment(request.seq, "https://d1.example.com"))
    owed = world.ask("worker", commands.ShowOrder())
    assert (owed.attempts, owed.deployment, MIRRORS["publish"](world.state).eager) == (
        1,
        "https://d1.example.com",
        True,
    )
    assert queries.publication(world.records[request.seq - 1 :]).status == "checking"
    world.do("worker", commands.RecordLive(request.seq, "https://example.com"))
    assert world.ask("worker", commands.ShowOrder()) is None and not MIRRORS["publish"](world.state).eager


def test_a_newer_request_takes_the_place_of_an_older_one_whose_outcome_is_then_refused(world):
    [older] = world.do("operator", REQUEST)
    newer, ended = world.do("operator", REQUEST)
    assert (ended.publication, ended.code, world.state.publishing.owed.seq) == (older.seq, "superseded", newer.seq)
    assert world.refusal("worker", commands.RecordLive(older.seq, "https://example.com")).code == "stale_attempt"
    assert world.mail("operator") == []


@pytest.mark.parametrize(("awaited", "mail"), [(True, []), (False, ["Publishing failed. It is stale."])])
def test_the_operator_is_told_of_a_failure_unless_someone_waits_for_it(world, awaited, mail):
    [request] = world.do("operator", REQUEST)
    world.do("worker", commands.FailPublish(request.seq, "stale_page", "It is stale.", awaited))
    assert (world.mail("operator"), world.state.publishing.owed) == (mail, None)


def test_only_what_is_under_way_can_be_cancelled(world):
    world.do("operator", REQUEST)
    assert kinds(world.do("operator", commands.CancelPublish())) == ["publish.failed"]
    assert world.refusal("operator", commands.CancelPublish()).code == "not_publishing"
