import asyncio
import gzip
import itertools
import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

from sisobus.config.settings import Settings
from sisobus.domain import rules
from sisobus.domain.archive.commands import Erase
from sisobus.domain.catalogue import EVENT_TYPES, UPGRADES
from sisobus.domain.errors import Damaged, NotNow, Refused
from sisobus.domain.state import State
from sisobus.hub import archiver
from sisobus.hub.archiver import Archiver
from sisobus.hub.bus import THE_OPERATOR
from sisobus.hub.eraser import Eraser
from sisobus.store import archiving, segments
from sisobus.store.connection import Store
from sisobus.store.reader import Reader
from sisobus.store.replacing import replace, summed
from tests.support import traces

LOG = "sisobus:{labs}:log"
SECRET = "zq81hunter2xk44"
TEXTS = [f'Message {number}: "é"\n\0' + "x" * (number % 7 * 300) for number in range(250)]


@pytest.fixture(autouse=True)
def _small_files(monkeypatch):
    monkeypatch.setattr(archiving, "FILE_EVENTS", 100)
    monkeypatch.setattr(segments, "BLOCK_BYTES", 16 << 10)


@pytest.fixture
def rig(rig, run):
    rig.store.archive = rig.home.file("archive")
    run(rig.send(*TEXTS, key="first"))
    return rig


def archive(rig, keep=0):
    return Archiver(rig.bus, rig.bus.writer("labs")).run(keep)


def eraser(rig):
    mirrors = SimpleNamespace(of=lambda team, kind: SimpleNamespace(task=None))
    return Eraser(SimpleNamespace(bus=rig.bus, settings=Settings(), mirrors=mirrors))


def erase(rig, seq, **how):
    return eraser(rig).erase(Erase(seq, **how), rig.bus.writer("labs"), THE_OPERATOR, "operator")


def files(folder):
    return sorted(Path(folder).glob("labs-*/*"))


async def stored(reader, upto=None):
    return [one async for page in reader.entries(0, upto or await reader.last_seq()) for one in page]


async def replays(rig):
    reader, state = Reader(rig.store, "labs"), State("labs")
    async for page in reader.pages(0, await reader.last_seq()):
        rules.fold(state, (event for event, _ in page))
    return rules.digest(state) == rules.digest(await rig.state())


async def killed_at(rig, step, work):
    """Stop the work as a dead hub does, just before that call to Redis, and start another hub."""
    calls, call, reached = itertools.count(), rig.store.call, asyncio.Event()

    async def until_then(*words):
        counts = words[0] in ("EVAL", "BGREWRITEAOF", "GET") and "'XRANGE', KEYS[1]" not in str(words[1:2])
        if counts and (reached.is_set() or next(calls) == step):
            reached.set()
            await asyncio.Future()
        return await call(*words)

    rig.store.call = until_then
    tasks = [asyncio.ensure_future(work), asyncio.ensure_future(reached.wait())]
    await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    for task in tasks:
        task.cancel()
    await asyncio.wait(tasks)
    await rig.bus.close()
    rig.store.call = call
    await rig.start()
    if not tasks[0].cancelled():
        tasks[0].result()
    return tasks[0].cancelled()


def test_archived_events_read_as_before_in_any_order_and_keep_their_keys(rig, run):
    before = run(stored(Reader(rig.store, "labs")))
    assert run(archive(rig, keep=20)) == len(before) - 20
    assert run(rig.store.call("XLEN", LOG)) == 20 + len(files(rig.store.archive)) == 23
    run(rig.stop())
    rig.forget()
    run(rig.start())
    reader, seqs = rig.bus.writer("labs").reader, [250, 3, 101, 100, 3, 240, 17]
    assert run(stored(reader, len(before))) == before
    assert [body for _, body in run(reader.get(seqs))] == [before[seq - 1][1] for seq in seqs]
    assert 1 < len(page := run(reader.first_of(range(228, 250), 9000))) < 22
    assert [event.seq for event, _ in page] == list(range(228, 228 + len(page)))
    assert run(rig.send(*TEXTS, key="first"))[0].seq == 3
    first = json.loads(gzip.decompress(files(rig.store.archive)[0].read_bytes()).splitlines()[2])
    assert (first["event"]["seq"], first["body"]) == (3, TEXTS[0])


def test_a_reader_and_senders_go_on_through_a_trim_and_a_swap(rig, run):
    async def story():
        pages = Reader(rig.store, "labs").pages(0, 252)
        seen = await anext(pages)
        for work in (archive(rig, keep=100), erase(rig, 20), erase(rig, 240), archive(rig)):
            task = asyncio.ensure_future(work)
            while not task.done():
                sent.append(f"Meanwhile {len(sent)}")
                await rig.send(sent[-1])
            await task
            seen += await anext(pages, [])
        return [event.seq for event, _ in seen + [record async for page in pages for record in page]]

    sent = []
    assert run(story()) == list(range(1, 253))
    assert [text for text in run(rig.texts()) if text.startswith("Meanwhile")] == sent
    assert run(replays(rig))


def test_a_kill_at_any_step_loses_nothing_and_the_next_run_finishes(rig, run):
    texts = list(TEXTS)
    for step in itertools.count():
        was_killed = run(killed_at(rig, step, archive(rig)))
        assert run(rig.texts()) == texts
        run(archive(rig))
        state = run(rig.state())
        assert [path.name for path in files(rig.store.archive)] == [one.name for one in state.archive.files]
        assert run(rig.store.call("XLEN", LOG)) <= 3
        if not was_killed:
            break
        run(rig.send(*TEXTS[:120]))
        texts += TEXTS[:120]
    assert step > 4


def test_an_archived_event_of_an_older_version_is_converted(rig, run, monkeypatch):
    run(archive(rig))
    monkeypatch.setattr(EVENT_TYPES["team.founded"], "version", 2)
    monkeypatch.setitem(UPGRADES, ("team.founded", 1), lambda old: old | {"team": "converted"})

    async def teams():
        return [event.team async for page in Reader(rig.store, "labs").pages(0, 1) for event, _ in page]

    assert run(teams()) == ["converted"]


def _flip(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 3] ^= 1
    path.write_bytes(content)


HARMS = {
    "is missing": lambda path, other: path.unlink(),
    "is cut short": lambda path, other: path.write_bytes(path.read_bytes()[:-30]),
    "is damaged after byte": lambda path, other: _flip(path),
    "is not the file whose checksum": lambda path, other: shutil.copyfile(other, path),
}


def test_a_harmed_file_is_damage_until_its_entries_are_put_back(rig, run):
    good = run(stored(Reader(rig.store, "labs")))
    run(archive(rig))
    other, path, _ = files(rig.store.archive)
    for what, harm in HARMS.items():
        path.chmod(0o600)
        harm(path, other)
        reader = Reader(rig.store, "labs")
        with pytest.raises(Damaged, match=f"{path.name}.* {what}.*SISOBUS_ARCHIVE") as raised:
            run(stored(reader))
        assert 100 < raised.value.seq <= 200
        assert run(reader.get([5, 201]))[0][1] == TEXTS[2].encode()
        entries = dict(enumerate(good[100:200], 101))
        with pytest.raises(Refused, match="another history"):
            run(replace(reader, rig.bus.shared.holder, entries | {150: summed(good[149][0], b"Other")}))
        run(replace(reader, rig.bus.shared.holder, entries))
        assert run(stored(reader, len(good))) == good


def test_entries_are_put_back_into_gaps_and_plain_readers_keep_their_place(rig, run):
    reader, call = Reader(rig.store, "labs"), rig.store.call
    good = run(stored(reader))
    run(call("XGROUP", "CREATE", LOG, "mine", 0))
    run(call("XREADGROUP", "GROUP", "mine", "me", "COUNT", 5, "STREAMS", LOG, ">"))
    run(call("XDEL", LOG, 1, 90, 91, 252))
    run(replace(reader, rig.bus.shared.holder, {seq: good[seq - 1] for seq in (1, 90, 91)}))
    with pytest.raises(Damaged, match="event 252"):
        run(stored(reader))
    with pytest.raises(NotNow, match="Another hub"):
        run(replace(reader, "a hub that lost its lease", {252: good[251]}))
    run(replace(reader, rig.bus.shared.holder, {252: good[251]}))
    assert run(stored(reader)) == good
    assert (run(call("XPENDING", LOG, "mine"))[0], run(call("TTL", LOG))) == (5, -1)
    assert run(call("XREADGROUP", "GROUP", "mine", "me", "COUNT", 1, "STREAMS", LOG, ">"))[0][1][0][0] == b"6-0"


def test_events_that_someone_else_trimmed_are_a_gap(rig, run):
    run(archive(rig, keep=100))
    run(rig.store.call("XTRIM", LOG, "MINID", 200))
    with pytest.raises(Damaged, match="event 153: it is missing"):
        run(stored(Reader(rig.store, "labs")))
    with pytest.raises(Damaged):
        run(archive(rig))


def test_the_archive_follows_its_setting_and_is_read_where_it_was(rig, run, tmp_path):
    run(archive(rig))
    for folder in (None, str(tmp_path / "shared")):
        elsewhere = Store(rig.store.url, folder)
        assert len(run(stored(Reader(elsewhere, "labs")))) == 255
        run(elsewhere.close())
    run(rig.stop())
    rig.store.archive = folder
    run(rig.start())
    assert run(Archiver(rig.bus, rig.bus.writer("labs")).is_due(1000))
    run(archive(rig, keep=1000))
    assert (len(files(folder)), files(rig.home.file("archive"))) == (3, [])
    assert run(rig.texts()) == TEXTS


def test_nothing_is_trimmed_when_the_folder_cannot_be_written(rig, run):
    Path(rig.store.archive).write_text("A file")
    with pytest.raises(NotNow, match="cannot be written"):
        run(archive(rig))
    assert run(rig.store.call("XLEN", LOG)) == 252


def test_a_log_of_few_large_events_is_archived_by_its_bytes(rig, run, monkeypatch):
    monkeypatch.setattr(archiver, "KEEP_BYTES", 4 << 20)
    monkeypatch.setattr(archiving, "FILE_BYTES", 1 << 20)
    mine = Archiver(rig.bus, rig.bus.writer("labs"))
    assert not run(mine.is_due(1000))
    run(rig.send(*["y" * 200_000] * 30))
    assert run(mine.is_due(1000)) and run(mine.run(1000))
    assert run(archiving.memory_of(rig.bus.writer("labs").reader)) <= 2 << 20
    assert run(rig.texts()) == TEXTS + ["y" * 200_000] * 30


def test_an_erasure_that_is_killed_at_any_step_is_finished_by_the_next_hub(rig, run):
    for step in itertools.count(1):
        secret = f"{SECRET}{step:03}"
        [first] = run(rig.send(f"The password is {secret}."))
        run(archive(rig))
        run(rig.send(f"You wrote: The password is {secret}. Why?"))
        (rig.server.folder / "torn-tail-1").write_text(f"The password is {secret}.\r\nThe password is {secret[:-1]}")
        was_killed = run(killed_at(rig, step, erase(rig, first.seq)))
        run(eraser(rig).finish())
        assert traces.in_files(SECRET, rig.home.path) == []
        assert (run(rig.state()).archive.erasing, run(rig.store.call("KEYS", "*:copy"))) == ({}, [])
        texts = run(rig.texts())
        assert texts.count("[erased by the operator]") == step == sum("wrote: [erased]**" in one for one in texts)
        if not was_killed:
            break
    assert step > 6 and run(replays(rig))
