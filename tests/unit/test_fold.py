from contextlib import suppress

from hypothesis import given, settings
from hypothesis import strategies as st

from sisobus import Refused
from sisobus.domain import rules
from sisobus.domain.agents.roster import free_seats
from sisobus.domain.effects.owed import owed
from sisobus.domain.messages.events import Mail, Settled
from sisobus.domain.state import State
from sisobus.domain.usage.spend import total
from sisobus.domain.usage.stops import spent_scope
from sisobus.store import codec, snapshots
from tests.support.stories import SETTINGS, command_for, moves
from tests.support.world import World


def stored_and_read_back(records):
    entries = [
        (b"%d-0" % event.seq, [b"event", text, b"body", body, b"crc", sums])
        for (event, _), (text, body, sums) in zip(records, codec.encode(records), strict=True)
    ]
    return codec.decode("labs", entries, range(1, len(records) + 1))


def check_rules_hold(state):
    assert free_seats(state) >= 0
    assert all(job.agent in state.agents for job in state.jobs.values())
    assert all(task.assignee in (None, *state.agents) for task in state.board.open.values())
    held = [job.order.task for job in state.jobs.values() if job.order.holds]
    assert len(held) == len(set(held)) and set(held) <= set(state.board.open)
    usage = state.usage
    tables = usage.agents, usage.tasks, usage.intents, usage.days
    assert all(total(table.values()) == total(usage.days.values()) for table in tables)
    assert all(followed.meter in usage.meters for followed in usage.followed.values())
    assert not any(
        agent.state == "parked" and owed(state, name)
        for name, agent in state.agents.items()
        if spent_scope(state, name)
    )


@settings(max_examples=70)
@given(story=st.lists(moves, min_size=20, max_size=70), cut=st.floats(0, 1))
def test_live_state_equals_the_full_fold_and_a_snapshot_plus_its_tail(tmp_path_factory, story, cut):
    world = World(SETTINGS)
    for move in story:
        world.later(12.345678)
        with suppress(Refused):
            world.do(*command_for(move, world.state))
    records = stored_and_read_back(world.records)
    assert records == world.records
    events = [event for event, _ in records]
    split = int(cut * len(events))
    path = tmp_path_factory.getbasetemp() / "snapshot"
    path.write_bytes(snapshots.encode(rules.fold(State("labs"), events[:split])))

    for folded in (rules.fold(State("labs"), events), rules.fold(snapshots.load(path), events[split:])):
        assert folded == world.state
        assert rules.digest(folded) == rules.digest(world.state)

    # No message vanishes: each is still in its inbox, or an event says what became of it.
    addressed = {(name, event.seq) for event in events if isinstance(event, Mail) for name in event.concerns()}
    settled = [(event.agent, seq) for event in events if isinstance(event, Settled) for seq in event.messages]
    held = [(name, seq) for name, inbox in world.state.inboxes.items() for seq in inbox.mail]
    assert sorted(settled + held) == sorted(addressed)
    assert all(event.cause is None or 0 < event.cause < event.seq for event in events)
    check_rules_hold(world.state)
