import os
import random
import re
from pathlib import Path

import pytest

from sisobus.domain import rules
from sisobus.domain.errors import Damaged
from sisobus.domain.messages.commands import Send
from sisobus.store import durability, salvage


def crash(rig, run):
    """End the server with no chance to tidy up, and lose the hub's own files."""
    rig.server.process.kill()
    run(rig.stop())
    rig.forget()


def flip(rig, text, offset=0):
    content = bytearray(rig.aof.read_bytes())
    content[content.index(text) + offset] ^= 1
    rig.aof.write_bytes(content)


def test_a_cut_anywhere_inside_an_append_loses_no_acknowledged_event(rig, run):
    chance, acknowledged = random.Random(1), []
    for round in range(16):
        run(rig.send(f"kept {round}"))
        start = rig.aof.stat().st_size
        run(rig.send(*[f"torn {round} {n}" for n in range(3)]))
        crash(rig, run)
        content = rig.aof.read_bytes()
        edges = [
            start + 1,
            start + len(b"*1\r\n$5\r\nMULTI\r\n"),
            content.rindex(b"*1\r\n$4\r\nEXEC"),
            len(content) - 1,
        ]
        cut = edges[round] if round < len(edges) else chance.randrange(start + 1, len(content))
        zeros = b"\0" * 300 * (round % 3 == 2)
        rig.aof.write_bytes(content[:cut] + zeros)

        run(rig.start())
        run(rig.send(f"after {round}"))
        crash(rig, run)
        run(rig.start())
        acknowledged += [f"kept {round}", f"after {round}"]
        assert run(rig.texts()) == acknowledged
        assert max(rig.server.folder.glob("torn-tail-*")).read_bytes() == content[start:cut] + zeros
    assert len(rig.notes) == 16 and "unfinished write" in rig.notes[0]


@pytest.mark.parametrize(
    ("was", "becomes"),
    [(b"$6\r\nmiddle", b"#6\r\nmiddle"), (b"$6\r\nmiddle", b"$99999\r\nmiddle"), (b"$6\r\nmiddle", b"\0" * 10)],
)
def test_damage_in_the_middle_of_the_file_is_never_repaired_away(rig, run, was, becomes):
    run(rig.send("middle"))
    run(rig.send("later"))
    crash(rig, run)
    rig.aof.write_bytes(damaged := rig.aof.read_bytes().replace(was, becomes))
    with pytest.raises(Damaged, match="changed nothing"):
        run(rig.start())
    assert rig.aof.read_bytes() == damaged


def test_a_salvage_loses_nothing_to_a_flipped_byte_anywhere_in_the_framing_of_an_append(rig, run):
    start = rig.aof.stat().st_size
    run(rig.send(forged := "middle\r\n*2\r\n$3\r\nDEL\r\n$18\r\nsisobus:{labs}:log\r\n"))
    end = rig.aof.stat().st_size
    run(rig.send("later"))
    crash(rig, run)
    sound, kept = rig.aof.read_bytes(), []
    salvage.sift(rig.server.folder, kept.append)
    event = sound.index(b'{"type"', start)
    content = [b"sisobus:{labs}:log", sound[event : sound.index(b"\r\n", event)], forged.encode()]
    content.append(re.search(rb"\w{8} \w{8}", sound[event:])[0])
    guarded = {sound.index(part, start) + n for part in content for n in range(len(part))}
    for at in sorted({*range(start, end)} - guarded):
        rig.aof.write_bytes(sound[:at] + bytes([sound[at] ^ 1]) + sound[at + 1 :])
        salvage.sift(rig.server.folder, (found := []).append)
        assert b"".join(found) == b"".join(kept), sound[at - 20 : at + 1]


@pytest.mark.parametrize(
    ("was", "becomes"), [(b"$6\r\nmiddle", b"$99999\r\nmiddle"), (b"log\r\n$3\r\n3-0", b"log\r\n$3\r\n7-0")]
)
def test_the_server_loads_what_is_salvaged_and_the_old_file_is_kept(rig, run, was, becomes):
    run(rig.send("middle"))
    run(rig.send("later"))
    run(rig.send("torn"))
    crash(rig, run)
    rig.aof.write_bytes(damaged := rig.aof.read_bytes().replace(was, becomes)[:-3])
    found = salvage.salvage(rig.server.folder)
    assert (found.reframed, found.unreadable, Path(found.kept_in, rig.aof.name).read_bytes()) == (1, 0, damaged)
    run(rig.start())
    run(rig.send("more"))
    crash(rig, run)
    run(rig.start())
    assert run(rig.texts()) == ["middle", "later", "more"]


def test_what_a_salvage_cannot_read_shows_as_a_gap_or_as_a_doubt(rig, run):
    run(rig.found("ops"))
    start = rig.aof.stat().st_size
    run(rig.send("lost"))
    run(rig.write(Send("zero", "lost, and the last"), team="ops"))
    end = rig.aof.stat().st_size
    run(rig.send("later"))
    crash(rig, run)
    content = rig.aof.read_bytes()
    rig.aof.write_bytes(content[:start] + bytes(end - start) + content[end:])
    assert salvage.salvage(rig.server.folder).unreadable == end - start
    assert salvage.doubts(rig.server.folder, "ops") and not salvage.doubts(rig.server.folder, "labs")
    run(rig.start())
    with pytest.raises(Damaged, match="at event 3: it is missing"):
        run(rig.state())


@pytest.mark.parametrize(
    ("text", "offset", "said"),
    [(b"precious", 0, "its body does not match"), (b'"size":8', 7, "the event does not match")],
)
def test_a_flipped_byte_is_reported_and_stops_only_its_team(rig, run, text, offset, said):
    run(rig.send("precious"))
    run(rig.found("ops"))
    crash(rig, run)
    flip(rig, text, offset)
    run(rig.start())
    with pytest.raises(Damaged, match=f"team labs is damaged at event 3: {said}"):
        run(rig.send("more"))
    assert run(rig.state("ops")).seq == 2


@pytest.mark.parametrize("seq", [1, 4, 5])
def test_a_missing_event_is_reported_wherever_it_was(rig, run, seq):
    run(rig.send("a", "b", "c"))
    run(rig.store.call("XDEL", "sisobus:{labs}:log", f"{seq}-0"))
    with pytest.raises(Damaged, match=f"at event {seq}: it is missing"):
        run(rig.texts())
    with pytest.raises(Damaged, match=f"at event {seq}: it is missing"):
        run(rig.bus.writer("labs").reader.get([5, 4, 1]))


def test_a_deleted_log_is_not_taken_for_a_new_team(rig, run):
    run(rig.store.call("DEL", "sisobus:{labs}:log"))
    with pytest.raises(Damaged, match="the whole log is missing"):
        run(rig.send("a"))


@pytest.mark.parametrize("name", ["snapshot", "index.sqlite"])
def test_a_ruined_snapshot_or_index_is_rebuilt(rig, run, name):
    first = run(rig.send("a", key="k"))
    digest = rules.digest(run(rig.state()))
    run(rig.stop())
    with open(rig.home.file("derived", "labs", name), "r+b") as file:
        file.seek(60 if name == "snapshot" else 0)
        file.write(b"ruined")
    run(rig.start())
    assert (rules.digest(run(rig.state())), run(rig.send("a", key="k"))) == (digest, first)


def test_a_snapshot_of_another_history_is_not_used(rig, run, tmp_path):
    size = rig.aof.stat().st_size
    run(rig.send("in the lost history", key="k"))
    run(rig.stop())
    os.rename(rig.home.file("derived"), tmp_path / "lost")
    os.truncate(rig.aof, size)
    run(rig.start())
    [event] = run(rig.send("same seq"))
    crash(rig, run)
    os.rename(tmp_path / "lost", rig.home.file("derived"))
    run(rig.start())
    assert run(rig.state()).inboxes["zero"].mail == {3: event}
    assert run(rig.send("the key is free again", key="k"))[0].seq == 5
    assert [mail.kind for mail in run(rig.state()).inboxes["operator"].mail.values()] == ["notice"]


def test_the_embedded_server_is_durable_and_each_losing_setting_is_named(rig, run):
    assert run(durability.examine(rig.store)) == durability.Durability([], [])
    losing = {"appendfsync": "everysec", "maxmemory-policy": "allkeys-lru", "aof-load-truncated": "yes"}
    for name, value in losing.items():
        run(rig.store.call("CONFIG", "SET", name, value))
    assert [wrong.split()[0] for wrong in run(durability.examine(rig.store)).wrong] == list(losing)
