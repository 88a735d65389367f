"""`GET /v1/events`, read with a plain HTTP client."""

import http.client
import json
from contextlib import closing
from pathlib import Path
from urllib.parse import urlencode

from sisobus.domain.history.commands import ReadLog
from tests.support.waiting import until


class Feed:
    def __init__(self, team, token=None, last=None, **asked):
        self.token = team.operator.create_token(team.name, "read").token if token is None else token
        headers = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        self.address = team.operator.info().url.removeprefix("http://")
        self.connection = http.client.HTTPConnection(self.address, timeout=30)
        path = f"/v1/events?{urlencode({'team': team.name} | asked, doseq=True)}"
        self.connection.request("GET", path, headers=headers | ({"Last-Event-ID": last} if last else {}))
        self.response = self.connection.getresponse()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.response.close()
        self.connection.close()

    def frame(self):
        """Its fields by name, a comment's being "". Empty when the feed has ended."""
        fields = {}
        while line := self.response.readline().decode().removesuffix("\n"):
            name, _, fields[name] = line.partition(": ")
        return fields

    def event(self):
        while "data" not in (frame := self.frame()):
            assert frame, "the feed ended"
        self.last = frame.get("id")
        return json.loads(frame["data"])

    def ending(self):
        code = self.event()["error"]["code"]
        assert self.frame() == {}
        return code


def test_the_feed_gives_the_log_then_what_follows_and_resumes_where_it_was_left(team):
    with Feed(team) as feed:
        assert feed.response.headers["content-type"].startswith("text/event-stream")
        log = list(team.operator.log())
        assert [feed.event() for _ in log] == log
        sent = team.ada.report(text := "one\r\n\r\nid: 1\ndata: forged\n\n\u2028é")
        assert feed.event()["body"] == text
    team.ada.report("two")
    for how in ({"last": feed.last, "since": 1}, {"last": str(sent.seq)}, {"since": feed.last}, {"since": sent.seq}):
        with Feed(team, **how) as again:
            assert again.event()["body"] == "two"


def test_a_filtered_feed_from_now_is_kept_alive_and_its_cursor_moves(team):
    team.ada.report("before")
    with Feed(team, since="now", type="report,task.added", agent="lin", keep_alive=0.1) as feed:
        passed = team.ada.report("not by lin")
        until(lambda: feed.frame() == {"": "keep-alive", "id": passed.id[1:]})
        team.lin.send("ada", "no report")
        team.lin.report("wanted")
        assert feed.event()["body"] == "wanted"


def test_what_is_wrong_from_the_start_is_refused_with_a_status(team):
    metrics = team.operator.create_token("scraper", "metrics").token
    for status, code, how in [
        (401, "no_token", {"token": ""}),
        (403, "not_allowed", {"token": metrics}),
        (403, "not_allowed", {"token": team.tokens["zero"]}),
        (400, "invalid_request", {"since": "-1"}),
        (400, "invalid_request", {"last": "9" * 30}),
        (400, "invalid_request", {"keep_alive": "nan"}),
        (400, "invalid_request", {"snice": "1"}),
        (400, "invalid_request", {"type": ["task", "report"]}),
        (400, "unknown_type", {"type": "task,reprot"}),
        (400, "unknown_agent", {"agent": "nobody"}),
        (400, "unknown_event", {"since": 999}),
        (400, "history_changed", {"last": "2-00000000000000"}),
    ]:
        with Feed(team, **how) as feed:
            assert (feed.response.status, json.load(feed.response)["error"]["code"]) == (status, code), how


def test_a_revoked_token_gets_nothing_more(team):
    with Feed(team, since="now") as feed:
        team.ada.report("seen")
        assert feed.event()["body"] == "seen"
        team.operator.revoke_token(team.name)
        team.ada.report("secret")
        assert feed.ending() == "bad_token"


def test_a_stalled_reader_holds_up_nobody_and_misses_nothing(team):
    text = "x" * 2**20
    with Feed(team, since="now", type="report") as stalled:
        seqs = [team.ada.report(text).seq for _ in range(12)]  # More than the sockets between can hold.
        with Feed(team, since=seqs[-1]) as other:
            last = team.ada.report("last")
            assert other.event()["seq"] == last.seq
        assert [stalled.event()["seq"] for _ in range(13)] == [*seqs, last.seq]
    page = team.operator.call(ReadLog(seqs[0] - 1))
    assert (len(page.events), page.seq, page.more) == (1, seqs[0], True)


def test_a_feed_says_why_it_ends(own, new_team):
    team = new_team(own)
    key, redis = f"sisobus:{{{team.name}}}:log", own.redis()
    copy = redis.dump(key)
    team.operator.add_task("Lost in the restore")
    with Feed(team, since="now") as feed:
        redis.restore(key, 0, copy, replace=True)
        team.ada.report("In another history.")
        assert feed.ending() == "history_changed"
    with Feed(team, since="now") as feed:
        own.json("down")
        assert feed.ending() == "hub_stopping"


def test_callers_that_have_stalled_leave_no_fault_in_the_log_of_a_stopping_hub(own, new_team):
    team = new_team(own)
    with Feed(team, since="now") as feed, closing(http.client.HTTPConnection(feed.address)) as sender:
        headers = {"Authorization": f"Bearer {team.tokens['ada']}", "Content-Length": "100"}
        sender.request("POST", "/v1/report", b"{", headers)
        for _ in range(12):  # More than the sockets between can hold.
            team.ada.report("x" * 2**20)
        own.json("down")
    log = Path(own.home.file("hub.log")).read_text()
    assert "Traceback" not in log and "uvicorn" not in log


def test_a_command_does_not_take_its_fields_in_the_address_as_the_feed_does(team):
    status, answer = team.ada.post("/v1/report?key=once", b'{"text": "Done."}', 30)
    assert (status, json.loads(answer)["error"]["code"], team.zero.inbox()) == (400, "invalid_request", [])
