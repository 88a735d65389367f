import asyncio
import itertools
import json
import shutil
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sisobus import NotNow, Refused, SisobusError
from sisobus.domain import registry, rules
from sisobus.domain.command import Caller
from sisobus.domain.ids import id_of
from sisobus.domain.messages.commands import Ack, Send
from sisobus.domain.messages.events import MessageStored
from sisobus.domain.state import Head
from sisobus.store import codec
from sisobus.store.append import OutOfStep, append
from sisobus.store.keys import LEASE
from sisobus.store.projection import Projection
from tests.support.stories import command_for, moves

LOG, INBOX = "sisobus:{labs}:log", "sisobus:{labs}:inbox:zero"


async def together(*work):
    return await asyncio.gather(*work, return_exceptions=True)


def streamed(rig, run, key=INBOX):
    return [fields[1].decode() for _, fields in run(rig.store.call("XRANGE", key, "-", "+"))]


def test_an_entry_is_plain_json_with_its_text_apart(rig, run):
    [event] = run(rig.send("Hello, 世界", key="k"))
    [(id, fields)] = run(rig.store.call("XRANGE", LOG, 3, "+"))
    stored = json.loads(fields[1])
    assert (id, fields[::2], fields[3].decode()) == (b"3-0", [b"event", b"body", b"crc"], "Hello, 世界")
    assert {"seq": 3, "type": "message.stored", "actor": "operator", "v": 1, "key": "k"}.items() <= stored.items()
    assert "Hello" not in fields[1].decode()
    assert streamed(rig, run) == [id_of(event)]
    run(rig.write(Ack([id_of(event)])))
    assert streamed(rig, run) == []


def test_waiting_commands_share_one_append_and_a_refusal_fails_only_its_own(rig, run):
    done = run(together(*[rig.send(text) for text in ("a", "", "b", "c")]))
    assert done.pop(1).code == "empty_text"
    assert [events[0].seq for events in done] == [3, 4, 5]
    assert len({events[0].commit for events in done}) == 1


@pytest.mark.parametrize("stage", ["decide", "evolve"])
def test_a_fault_in_a_rule_fails_only_its_own_command_and_is_never_appended(rig, run, monkeypatch, stage):
    def explode_on_a_long_one(state, event):
        if event.size > 1:
            raise ZeroDivisionError

    if stage == "decide":
        monkeypatch.setitem(registry.DECIDERS, Send, lambda *given: 1 / 0)
    else:
        name, steps = rules._STEPS[MessageStored]
        monkeypatch.setitem(rules._STEPS, MessageStored, (name, (*steps, explode_on_a_long_one)))
    _, fault, _ = run(together(rig.send("a"), rig.write(Send("zero", "boom")), rig.send("b")))
    assert isinstance(fault, SisobusError) and fault.code == "internal_error"
    assert run(rig.texts()) == ["a", "b"]
    assert list(run(rig.state()).inboxes["zero"].mail) == [3, 4]


def test_a_key_gives_the_first_result_in_one_batch_after_a_restart_and_without_the_index(rig, run):
    first, twin = run(together(rig.send("a", "b", key="k"), rig.send("a", "b", key="k")))
    assert twin == first
    for lose_index in (False, True):
        run(rig.stop())
        if lose_index:
            rig.forget()
        run(rig.start())
        assert run(rig.send("a", "b", key="k")) == first
        with pytest.raises(Refused, match="already used"):
            run(rig.send("other", key="k"))
    assert run(rig.texts()) == ["a", "b"]


def test_a_key_belongs_to_its_sender(rig, run):
    run(rig.write(Send("zero", "a", key="k")))
    run(rig.write(Send("zero", "b", key="k"), Caller("zero", "zero")))
    assert run(rig.texts()) == ["a", "b"]


@pytest.mark.parametrize("wrong", ["seq", "commit"])
def test_an_append_at_another_head_writes_nothing(rig, run, wrong):
    [event] = run(rig.send("a"))
    head = Head(2, event.commit) if wrong == "seq" else Head(3, "another history")
    with pytest.raises(OutOfStep):
        run(append(rig.store, rig.bus.shared.holder, head, [], codec.encode([(event, b"b")]), run(rig.state())))
    assert run(rig.texts()) == ["a"]


def test_a_hub_that_lost_its_lease_writes_nothing(rig, run):
    run(rig.store.call("SET", LEASE, "another hub"))
    with pytest.raises(NotNow, match="Another hub"):
        run(rig.send("a"))
    assert run(rig.texts()) == [] and run(rig.state()).seq == 2


@pytest.mark.parametrize(
    "spoil", [("DEL", INBOX), ("SET", INBOX, "text"), ("XADD", INBOX, "*", "id", "x"), ("XDEL", INBOX, "3-0")]
)
def test_a_spoilt_inbox_stream_never_splits_an_append_and_is_rebuilt(rig, run, spoil):
    [first] = run(rig.send("a"))
    run(rig.store.call(*spoil))
    [second] = run(rig.send("b"))
    assert run(rig.texts()) == ["a", "b"]
    assert streamed(rig, run) == [id_of(first), id_of(second)]


def test_a_server_out_of_memory_refuses_the_whole_append(rig, run):
    run(rig.store.call("CONFIG", "SET", "maxmemory", 1))
    with pytest.raises(NotNow, match="memory"):
        run(rig.send("a", "b"))
    run(rig.store.call("CONFIG", "SET", "maxmemory", 0))
    run(rig.send("c"))
    assert run(rig.texts()) == ["c"]


def test_a_read_never_sees_what_is_not_yet_durable(rig, run):
    async def read_during_a_held_append():
        await rig.store.call("CLIENT", "PAUSE", 30_000, "WRITE")
        sending = asyncio.create_task(rig.send("a"))
        while rig.bus.writer("labs").projection.state.seq == 2:
            await asyncio.sleep(0)
        reading = asyncio.create_task(rig.state())
        await rig.store.call("PING")
        early = reading.done() or sending.done()
        await rig.store.call("CLIENT", "UNPAUSE")
        return early, (await reading).seq, (await sending)[0].seq

    assert run(read_during_a_held_append()) == (False, 3, 3)


def test_the_hubs_state_equals_what_is_rebuilt_from_redis(rig, run, tmp_path):
    teams = (f"story{n}" for n in itertools.count())

    @settings(max_examples=12)
    @given(story=st.lists(moves, min_size=30, max_size=60), saved_at=st.integers(0, 29))
    def check(story, saved_at):
        run(rig.found(team := next(teams)))
        live = rig.bus.writer(team).projection
        for step, move in enumerate(story):
            state = run(rig.state(team))
            if step == saved_at:
                run(live.save(live.take_snapshot()))
                shutil.copytree(live.folder, tmp_path / team / "saved")
            who, command = command_for(move, state)
            with suppress(Refused):
                run(rig.write(command, Caller(who, state.agents[who].role if who in state.agents else who), team))
        state = run(rig.state(team))
        for start in ("saved", "nothing"):
            rebuilt = Projection(live.reader, tmp_path / team / start)
            run(rebuilt.load())
            assert rules.digest(rebuilt.state) == rules.digest(state)
            for term in ("zero", "ada", "message.stored", *range(state.seq)):
                assert rebuilt.index.find(term) == live.index.find(term)
            rebuilt.index.close()
        for name, inbox in state.inboxes.items():
            assert streamed(rig, run, f"sisobus:{{{team}}}:inbox:{name}") == list(map(id_of, inbox.mail.values()))

    check()
