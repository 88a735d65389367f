from collections import defaultdict
from datetime import timedelta

import pytest

from sisobus.domain import losses, rules
from sisobus.domain.agents.commands import Resume
from sisobus.domain.command import Caller
from sisobus.domain.effects.owed import owed
from sisobus.domain.gates.commands import ListApprovals
from sisobus.domain.installation.commands import CreateToken, RevokeToken
from sisobus.domain.jobs.commands import Brief
from sisobus.domain.jobs.schedules import first_due
from sisobus.domain.links.events import LinkAdded
from sisobus.domain.messages.commands import Send
from sisobus.domain.registry import QUERIES, Context
from sisobus.domain.restores.commands import NoteRestore, ReadmitToken, Release, ShowHold
from sisobus.domain.restores.holds import hold_needs
from sisobus.domain.state import State
from sisobus.domain.tasks.commands import ListTasks, SendWave
from sisobus.domain.tasks.waves import is_ready
from sisobus.domain.teams.commands import ShowStatus
from sisobus.hub.mirrors import Mirrors
from sisobus.store.notes import note
from tests.support.world import World, spawn_command
from tests.unit.test_format import read


def restore(world):
    world.records += note(NoteRestore("b1", world.now), world.state, world.now, "c0ffee")


def test_a_restore_ends_every_life_and_one_that_can_be_resumed_keeps_its_work():
    world = World()
    world.running("bo", "claude")
    world.running("cy")
    world.do("operator", spawn_command("di"))
    world.brief("bo")
    world.take_a_turn("bo")
    restore(world)
    agents = world.state.agents
    assert [agents[name].state for name in ("ada", "bo", "cy", "di")] == ["pulling", "parking", "gone", "gone"]
    assert world.state.tokens == {} and [job.agent for job in world.state.jobs.values()] == ["bo"]
    assert world.ask("operator", ShowHold()).effects[:2] == [
        "end what still runs of bo, and park it",
        "resume bo, with 1 message",
    ]


def test_nothing_is_owed_or_started_until_the_operator_releases_it():
    world = World()
    world.running("bo", "claude")
    world.do("operator", Brief("ada", "Later.", at=world.now + timedelta(minutes=1)))
    world.do("zero", Send("ops/zero", "Across."))
    restore(world)
    world.later(120)
    state = world.state
    assert (owed(state, "bo"), owed(state, "ops/zero"), first_due(state, world.now)) == (None, None, None)
    for command in (spawn_command("cy"), Resume("bo"), SendWave()):
        assert world.refusal("operator", command).code == "on_hold"
    assert [need.command for need in hold_needs(state)] == ["sisobus release --team labs"]
    assert world.refusal("zero", Release()).code == "not_allowed"
    world.do("operator", Release())
    assert owed(state, "bo") and owed(state, "ops/zero") and first_due(state, world.now) and not hold_needs(state)


def test_only_the_page_is_mirrored_during_a_hold():
    restore(world := World())
    (mirrors := Mirrors(errands=None)).changed(world.state, None)
    held = {kind for kind in ("plane", "page", "export", "publish") if mirrors.of("labs", kind).held}
    assert held == {"plane", "export", "publish"}


def test_mail_from_before_a_restore_goes_as_a_possible_repeat():
    world = World()
    [before] = world.do("operator", Send("ada", "Before."))
    restore(world)
    [after] = world.do("operator", Send("ada", "After."))
    assert list(map(world.state.inboxes["ada"].was_offered, (before, after))) == [True, False]


def test_a_suspended_token_comes_back_only_by_name_and_not_once_it_is_revoked_or_replaced():
    world = World()
    world.state = state = State("_system")
    for name in ("kept", "revoked", "peer"):
        world.do("operator", CreateToken(name, "read"))
    state.directory.services["link"] = type(state.directory.services["hash0"])("peer", "link")
    restore(world)
    assert state.directory.services == {} and state.restores.hold is None
    world.do("operator", RevokeToken("revoked"))
    rules.fold(state, [LinkAdded("peer", seq=state.seq + 1)])
    assert world.refusal("operator", ReadmitToken("revoked")).code == "unknown_token"
    world.do("operator", ReadmitToken("peer"))
    assert [(one.name, one.scope) for one in state.directory.services.values()] == [("peer", "read")]


def without(log, events, seq):
    """The state, and the log that folds to it."""
    numbered = [event for event in events if losses.number_of(event) and event.seq != seq]
    instead = losses.stamped(losses.stand_ins(log, "c0ffee", [seq], numbered)[seq], seq, events[0].at, "c0ffee")
    refold = losses.Refold(rules.fold(State(log), events[: seq - 1]))
    kept = [*events[: seq - 1], *map(refold.add, [instead, *events[seq:]])]
    return refold.state, kept


@pytest.mark.parametrize("log", ["labs", "top", "shop", "outward"])
def test_a_team_goes_on_whichever_one_of_its_events_is_given_up(log):
    events = read(log)
    context = Context(Caller("operator", "operator"), events[-1].at, bodies=defaultdict(bytes))
    for lost in events:
        state, kept = without(log, events, lost.seq)
        assert rules.digest(state) == rules.digest(rules.fold(State(log), kept))
        kept += [event for event, _ in note(NoteRestore("b1", context.at), state, context.at, "c0ffee")]
        context.past = {event.seq: event for event in kept}
        for query in (ShowStatus(), ShowHold(), ListTasks(), ListApprovals()):
            QUERIES[type(query)](query, state, context)


def test_a_lost_task_keeps_its_number_and_no_wave_takes_it():
    world = World()
    ids = [world.task() for _ in range(3)]
    world.state, _ = without("labs", [event for event, _ in world.records], world.state.board.open["T2"].seq)
    assert [is_ready(world.state.board.open[id]) for id in ids] == [True, False, True]
    assert world.task() == "T4"
