from contextlib import suppress

from hypothesis import given, settings
from hypothesis import strategies as st

from sisobus import Refused
from sisobus.domain import rules
from sisobus.domain.agents.commands import Close
from sisobus.domain.installation.commands import LogIn
from sisobus.domain.installation.logins import CONSOLE_LASTS, has_run_out
from sisobus.domain.jobs.commands import Handoff
from sisobus.domain.state import State
from sisobus.domain.teams.commands import ShowStatus
from sisobus.domain.teams.queries import status
from tests.support.stories import SETTINGS, command_for, moves
from tests.support.world import World


def test_a_console_login_runs_out_and_the_next_login_clears_it_away():
    world = World()
    services = world.state.directory.services
    for scope in ("page", "console"):
        world.do("operator", LogIn(scope, scope, None))

    def ended():
        return [name for name, one in services.items() if has_run_out(one, world.context("operator").at)]

    world.later(CONSOLE_LASTS.total_seconds() - 60)
    assert ended() == []
    world.later(60)
    assert ended() == ["console"]
    world.do("operator", LogIn("console", "next", None))
    assert list(services) == ["page", "next"]


def check_each_event_has_a_status(world):
    state, context = State(world.state.team), world.context("operator")
    for event, _ in world.records:
        assert status(ShowStatus(), rules.fold(state, [event]), context).seq == event.seq


@settings(max_examples=15)
@given(story=st.lists(moves, min_size=20, max_size=70))
def test_there_is_a_status_after_every_event_even_in_the_middle_of_a_command(story):
    world = World(SETTINGS)
    for move in story:
        with suppress(Refused):
            world.do(*command_for(move, world.state))
    check_each_event_has_a_status(world)


def test_there_is_a_status_while_an_agent_that_has_handed_off_is_being_closed():
    world = World()
    world.do("lin", Handoff("Done.", "Tests.", "Nothing."))
    world.do("operator", Close("lin"))
    check_each_event_has_a_status(world)
