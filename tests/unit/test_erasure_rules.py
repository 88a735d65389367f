import json
from datetime import timedelta

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sisobus.domain.archive import cuts, erased
from sisobus.domain.archive.decide import is_due
from sisobus.domain.archive.state import Segment
from sisobus.domain.companion.events import PaperImported
from sisobus.domain.gates.commands import Decide
from sisobus.domain.gates.holds import words_of
from sisobus.domain.intents.commands import AddIntent
from sisobus.domain.jobs.commands import Brief, Tick
from sisobus.domain.messages.commands import Send
from sisobus.domain.search.texts import text_of
from sisobus.domain.state import State
from sisobus.domain.tasks.events import TaskReleased
from sisobus.store import sweeping
from tests.support.world import ARM_JOB, World

SECRET = "zq81hunter2xk44"


def blank(world, event):
    world.records[event.seq - 1] = event, erased.WHOLE


def test_an_erased_schedule_is_skipped_and_its_sender_told():
    world = World()
    blank(world, world.do("ada", Brief("lin", ARM_JOB, at=world.now + timedelta(hours=1)))[0])
    world.later(3600)
    world.do("operator", Tick())
    assert world.mail("lin") == [] and "was erased" in world.mail("ada")[0]


def test_an_erased_held_command_can_be_shown_and_denied_but_not_carried_out():
    world = World()
    blank(world, asked := world.do("ada", Brief("lin", ARM_JOB, confidence=0.6))[0])
    assert words_of(asked.request, world.body(asked)) == "[erased by the operator]"
    assert world.refusal("zero", Decide("A1")).code == "erased"
    assert not world.do("zero", Decide("A1", deny=True))[0].approved


def test_an_erased_import_is_indexed_as_erased():
    paper = PaperImported(origin="o", kind="brief", written_at=World().now)
    assert text_of(paper, erased.WHOLE).words == "[erased by the operator]"


def test_a_work_orders_quotation_of_several_lines_is_found():
    world = World()
    said = world.do("operator", AddIntent(f"Log in.  \n\nThe password:\n  {SECRET}"))[-1]
    world.brief("ada", task=world.task(intent=said.id))
    order, body = world.records[-1]
    cut, _ = cuts.cut_for(order, b"{}", body, cuts.wanted_in(said, world.body(said), []))
    assert SECRET.encode() in body and SECRET.encode() not in cuts.after_cut(cut, b"{}", body)[1]


@pytest.mark.parametrize("given", ['pä"ß\n雪-1234', '\ufeffpä"ß\r\n雪-1234\r\n'])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize("written", [str, json.dumps, lambda text: msgspec.json.encode(text).decode()])
def test_a_secret_is_found_whatever_its_line_ends_and_escapes(given, line_end, written):
    body = written(f'<pä"ß{line_end}雪-1234>').encode()
    cut, _ = cuts.cut_for(TaskReleased("T1"), b"{}", body, cuts.wanted_as_given(given))
    assert cuts.after_cut(cut, b"{}", body)[1].strip(b'"').replace(b"*", b"") == b"<[erased]>"


def test_a_short_body_is_looked_for_only_in_its_twins():
    world = World()
    first, second = (world.do("ada", Send("zero", "go ahead"))[0] for _ in range(2))
    assert cuts.wanted_in(first, "go ahead", []).sure == () and not cuts.is_twin(first, second)
    assert cuts.is_twin(first, msgspec.structs.replace(second, origin=f"m{first.seq}-{first.commit}"))


@pytest.mark.parametrize(
    ("event", "fixed"),
    [
        (TaskReleased("T1", reason=f'a "[{{" {SECRET}'), set()),
        (TaskReleased(SECRET, reason='"reason":'), {"task"}),
        (TaskReleased("T1", reason=SECRET, key=SECRET), {"key"}),
    ],
)
def test_only_fields_that_the_fold_merely_carries_are_cut(event, fixed):
    text = msgspec.json.encode(event)
    cut, kept = cuts.cut_for(event, text, b"", cuts.wanted_as_given(SECRET))
    after = msgspec.json.decode(cuts.after_cut(cut, text, b"")[0] if cut else text, type=TaskReleased)
    assert kept == fixed and SECRET not in after.reason and (after.task, after.key) == (event.task, event.key)


@settings(max_examples=50)
@given(st.text(), st.text('aé"\\\n雪 ', min_size=8).map(lambda text: f"<{text}>"), st.text())
def test_a_cut_leaves_text_and_json_readable_and_can_be_repeated(before, secret, after):
    event, wanted = TaskReleased("T1"), cuts.wanted_as_given(secret)
    for body, read in (
        ((text := before + secret + after).encode(), bytes.decode),
        (msgspec.json.encode(text), msgspec.json.decode),
    ):
        cut, _ = cuts.cut_for(event, b"{}", body, wanted)
        once = cuts.after_cut(cut, b"{}", body)
        assert secret not in read(once[1]) and cuts.after_cut(cut, *once) == once


def test_a_secret_across_two_chunks_of_a_file_is_found_and_overwritten(tmp_path, monkeypatch):
    monkeypatch.setattr(sweeping, "CHUNK_BYTES", 20)
    for lead in range(45):
        (path := tmp_path / "log").write_text(f"{'.' * lead}{SECRET}, more")
        assert sweeping.holds(path, [SECRET.encode()])
        sweeping.overwrite(path, [SECRET.encode()])
        assert path.read_text() == f"{'.' * lead}[erased]*******, more"


def test_the_more_files_there_are_the_more_events_wait_for_the_next():
    state = State("labs", seq=1200)
    assert is_due(state, 1001, 100) and not is_due(state, 1002, 100)
    state.archive.files = (Segment(1, 1, "", 0, ""),) * 10
    assert not is_due(state, 1001, 100)
