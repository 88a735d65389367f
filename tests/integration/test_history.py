import json
import os
import pty
import shutil
from contextlib import suppress
from pathlib import Path

import pytest

from sisobus import Refused
from sisobus.domain.history.commands import ReadLog
from sisobus.store import snapshots
from tests.support.waiting import until
from tests.support.world import ARM_JOB


def test_the_log_filters_by_seq_type_and_agent_across_pages(team):
    start = team.seq()
    team.ada.send_many([("zero" if n % 3 else "lin", str(n)) for n in range(3000)])
    report = team.lin.report("Done.")

    def bodies(**filters):
        return [event["body"] for event in team.operator.log(start, **filters)]

    assert bodies() == [*map(str, range(3000)), "Done."]
    assert bodies(agent="lin") == [*map(str, range(0, 3000, 3)), "Done."]
    assert bodies(agent="lin", type="message") == [*map(str, range(0, 3000, 3))]
    [line] = team.run("log", "--type", "report", "--agent", "ada", "--json").stdout.splitlines()
    assert (json.loads(line)["id"], json.loads(line)["type"]) == (report.id, "report.published")
    assert "Did you mean 'report'?" in team.refusal("log", "--type", "reprot")["message"]


def test_follow_prints_events_as_they_are_stored(team):
    team.ada.report("Old.")
    with team.site.start("log", "--team", team.name, "--type", "report", "--follow", "--json") as follower:
        try:
            assert json.loads(follower.stdout.readline())["body"] == "Old."
            team.ada.send("zero", "Not a report.")
            team.ada.report("New.")
            assert json.loads(follower.stdout.readline())["body"] == "New."
        finally:
            follower.kill()


def test_a_cursor_from_another_history_is_refused(team):
    with pytest.raises(Refused, match="restored or replaced"):
        team.operator.call(ReadLog(since=2, commit="0123456789abcd"))


def test_state_at_a_seq_or_a_time_is_the_state_as_it_was(team):
    stored = team.ada.report("Done.")
    then = team.json("state")
    team.zero.ack(stored.id)
    assert then["inboxes"]["zero"] == [stored.id] and team.json("state")["inboxes"]["zero"] == []
    assert team.json("state", "--at", str(stored.seq)) == then
    assert team.json("state", "--at", team.operator.why(stored.seq)[0]["at"]) == then
    assert team.json("state", "--at", "2001-01-01")["agents"] == []
    assert team.refusal("state", "--at", "999")["code"] == "unknown_event"
    assert team.refusal("state", "--at", "noon", exit=2)["code"] == "usage"


def test_why_follows_a_handoff_back_to_the_operators_words(team):
    intent = team.json("intent", "add", "I want a login page.")
    team.json("brief", "ada", "Ship it.", "--intent", intent["id"], token=team.tokens["zero"])
    team.ada.brief("lin", ARM_JOB)
    handoff = team.json("handoff", "Written.", token=team.tokens["lin"])
    chain = team.json("why", str(handoff["seq"]))
    assert [event["type"].partition(".")[0] for event in chain] == ["handoff", "brief", "brief", "intent"]
    assert chain[-1]["body"] == "I want a login page."
    assert team.json("why", handoff["id"]) == chain


def test_replay_shows_a_progress_bar_on_a_terminal(team):
    ours, theirs = pty.openpty()
    process = team.site.start("replay", "--team", team.name, stderr=theirs, env={"TERM": "xterm"})
    os.close(theirs)
    drawn = b""
    with suppress(OSError):
        while chunk := os.read(ours, 4096):
            drawn += chunk
    os.close(ours)
    assert b"It equals the hub's." in process.communicate()[0]
    assert b"Replaying" in drawn and b"%d/%d" % (team.seq(), team.seq()) in drawn


@pytest.mark.parametrize("crash", [False, True], ids=["hub running", "all killed"])
def test_with_every_key_but_the_logs_deleted_replay_rebuilds_all_and_delivers_nothing_again(own, new_team, crash):
    team = new_team(own)
    zero = team.stand_in("zero")
    first = team.ada.report("Acked.", key="k")
    unacked = team.ada.report("Typed, never acked.")
    team.ada.send_many([("lin", str(n)) for n in range(2500)])
    until(lambda: team.ada.message(unacked.id).status == "sent")
    team.operator.ack(first.id)
    redis = own.redis()

    def everything():
        streams = {key: redis.xrange(key) for key in redis.keys("sisobus:*:inbox:*")}
        return team.json("state"), team.operator.inbox("zero"), team.lin.inbox(), streams

    before = everything()
    redis.delete(*[key for key in redis.keys("*") if not key.endswith(b":log")])
    if crash:
        own.kill()
    shutil.rmtree(own.home.file("derived"))

    assert team.json("replay") == {"events": before[0]["seq"], "digest": before[0]["digest"], "matched": True}
    assert everything() == before
    assert team.ada.report("Acked.", key="k") == first
    last = team.ada.report("After.")
    until(lambda: last.id in zero.ids())
    assert zero.ids() == [first.id, unacked.id, last.id]


def test_replay_finds_and_replaces_a_wrong_projection(battered, new_team):
    team = new_team(battered)
    stored = team.ada.report("Precious.")
    true = team.operator.state().digest
    battered.json("down")
    path = Path(battered.home.file("derived", team.name, "snapshot"))
    state = snapshots.load(path)
    state.inboxes["zero"].mail.clear()
    path.write_bytes(snapshots.encode(state))
    assert team.json("inbox", "zero") == []
    assert team.json("replay") == {"events": stored.seq, "digest": true, "matched": False}
    assert [mail.id for mail in team.zero.inbox()] == [stored.id]


def test_replay_reports_a_flipped_byte_that_a_snapshot_had_hidden(own, new_team):
    team = new_team(own)
    stored = team.ada.report("Precious.")
    team.zero.ack(stored.id)
    own.json("down")
    [aof] = Path(own.home.file("redis")).rglob("*.incr.aof")
    aof.write_bytes(aof.read_bytes().replace(b"Precious.", b"Prebious."))
    error = team.refusal("replay")
    assert error["code"] == "log_damaged" and f"at event {stored.seq}: its body" in error["message"]
