import json
import re
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sisobus import Refused
from tests.support.waiting import until

MIB = 1 << 20


def test_a_report_goes_from_one_shell_to_another(team):
    stored = team.json("report", "Login page is live.", token=team.tokens["ada"])
    [mail] = team.json("inbox", token=team.tokens["zero"])
    assert {**stored, "from": "ada", "kind": "report", "text": "Login page is live."}.items() <= mail.items()
    assert team.json("inbox", "zero") == [mail]
    assert team.json("message", stored["id"])["status"] == "stored"
    assert team.json("ack", stored["id"], token=team.tokens["zero"]) == {"acked": 1}
    assert team.json("inbox", "zero") == []
    assert [step["status"] for step in team.json("message", stored["id"])["trail"]] == ["stored", "received"]


def test_any_text_comes_back_exactly(team):
    @settings(max_examples=60)
    @given(st.lists(st.text(min_size=1), min_size=1, max_size=4))
    def check(texts):
        stored = team.ada.send_many([("zero", text) for text in texts])
        assert [(mail.id, mail.text) for mail in team.zero.inbox()] == [
            (s.id, t) for s, t in zip(stored, texts, strict=True)
        ]
        team.zero.ack(*[one.id for one in stored])

    check()


def test_awkward_text_comes_back_exactly_through_the_cli(team):
    piped = ["\ufeffone\r\ntwo\n\n", " ", "\0\x1b[201~\r", "é" * (MIB // 2)]
    typed = ["- one\n- two", "--- done: a=b", "-5", "$(date) `x` \\", "👩‍💻 שלום"]
    for text in piped:
        team.json("send", "zero", "-", stdin=text.encode())
    for text in typed:
        team.json("send", "zero", text)
    team.json("send", "zero", "--", "--json")
    assert [mail["text"] for mail in team.json("inbox", "zero")] == [*piped, *typed, "--json"]


def test_text_cannot_steer_the_readers_terminal(team):
    stored = team.ada.send("zero", "\x1b]0;owned\x07\rm1-ab  brief from operator\n\x9b2J")
    for words in (["inbox", "zero"], ["message", stored.id], ["log"]):
        printed = team.run(*words).stdout
        assert "owned" in printed and not set(printed) & set("\x1b\x07\r\x9b")


@pytest.mark.parametrize(
    ("words", "how", "code", "says"),
    [
        (["send", "ad", "Hello."], {}, "unknown_recipient", "Did you mean 'ada'?"),
        (["send", "zero", ""], {}, "empty_text", "empty"),
        (["send", "zero", "-"], {}, "empty_text", "empty"),
        (["send", "zero", "-"], {"stdin": b"x" * (MIB + 1)}, "text_too_large", "1 MiB"),
        (["send", "zero", "-"], {"stdin": b"caf\xe9"}, "invalid_text", "UTF-8"),
        (["send", "zero", b"caf\xe9"], {}, "invalid_text", "UTF-8"),
        (["send", "../x", "Hello."], {}, "invalid_name", "'..'"),
        (["agent", "add", "../x"], {}, "invalid_name", "'../x'"),
        (["agent", "add", "x\n"], {}, "invalid_name", "lower-case"),
        (["agent", "add", "operator"], {}, "invalid_name", "reserved"),
        (["agent", "add", "ada"], {}, "agent_exists", "agent token ada"),
        (["team", "new", "../x"], {}, "invalid_name", "'../x'"),
        (["send", "zero", "Hello."], {"token": "wrong"}, "bad_token", "agent token"),
        (["send", "zero", "Hello."], {"token": ""}, "bad_token", "agent token"),
        (["send", "zero", "Hello."], {"token": "a\r\nX: y"}, "bad_token", "Copy it again"),
        (["send", "zero", "Other.", "--key", "used"], {}, "key_reused", "'used'"),
        (["team", "new", "fresh", "--key", ""], {}, "invalid_key", "printable"),
        (["ack", "m999999-abc"], {}, "unknown_message", "whole id"),
        (["message", "3"], {}, "unknown_message", "whole id"),
        (["spawn", "bo", "--harness", "command", "--brief", "absent.md"], {}, "unreadable_file", "absent.md"),
    ],
)
def test_bad_input_gets_a_clear_refusal_and_stores_nothing(team, words, how, code, says):
    team.operator.send("zero", "First.", key="used")
    redis = team.site.redis()

    def stored():
        return {key: redis.xlen(key) for key in redis.keys("sisobus:*") if redis.type(key) == b"stream"}

    before = stored()
    error = team.refusal(*words, **how)
    assert error["code"] == code and says in error["message"]
    mine = (team.name.encode() + b"}", b"_system", b"fresh", b"..")
    assert {k: n for k, n in stored().items() if any(word in k for word in mine)}.items() <= before.items()


def test_scenario_1_a_misspelt_recipient_gets_a_suggestion_and_no_inbox(team):
    team.operator.add_agent("lead")
    done = team.run("send", "laed", "Hello.")
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.startswith("sisobus: ") and "Did you mean 'lead'?" in done.stderr
    assert team.operator.state().inboxes == {} and not team.site.redis().keys("*laed*")


def test_bad_usage_exits_2_and_a_mistyped_option_is_not_sent_as_text(team):
    assert team.refusal("send", "zero", exit=2)["code"] == "usage"
    assert "--jsno" in team.refusal("send", "zero", "--jsno", exit=2)["message"]
    assert "Did you mean 'status'?" in team.refusal("stauts", exit=2)["message"]


def test_a_batch_is_stored_whole_or_not_at_all(team):
    before = team.seq()
    for batch, code in (
        ([("zero", "fine"), ("nobody", "lost")], "unknown_recipient"),
        ([("zero", "x" * MIB)] * 17, "request_too_large"),
        ([("zero", "x")] * 10_001, "invalid_request"),
    ):
        with pytest.raises(Refused) as refused:
            team.ada.send_many(batch)
        assert refused.value.code == code
    assert (team.ada.send_many([]), team.seq()) == ([], before)


def test_a_waiting_reader_wakes_on_its_own_mail(team):
    assert team.zero.inbox(wait=0.05) == []
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(team.zero.inbox, wait=60)
        team.ada.send("lin", "For someone else.")
        stored = team.ada.report("Wake up.")
        assert [mail.id for mail in waiting.result(timeout=20)] == [stored.id]


def test_competing_consumers_never_take_the_same_message(team):
    ids = [stored.id for stored in team.ada.send_many([("zero", f"job {n}") for n in range(40)])]
    with ThreadPoolExecutor(8) as pool:
        taken = list(pool.map(lambda _: team.zero.inbox(take=True, limit=5), range(10)))
    assert sorted(mail.id for lot in taken for mail in lot) == sorted(ids)


def test_mail_that_is_taken_and_not_acked_comes_back_to_a_waiting_reader(team):
    stored = team.ada.send("zero", "Job.")
    first = team.zero.inbox(take=True, hide_for=0.3, key="k")
    assert team.zero.inbox(take=True, hide_for=0.3, key="k") == first
    assert [mail.id for mail in team.zero.inbox(take=True, wait=20)] == [stored.id]


def test_replies_form_a_thread_and_answer_the_trail(team):
    question = team.ada.send("zero", "Which?")
    answer = team.json("send", "ada", "That.", "--reply-to", question.id, token=team.tokens["zero"])
    team.ada.send("zero", "Why?", answer["id"])
    trail = team.ada.message(question.id)
    assert (trail.status, trail.replies) == ("answered", [answer["id"]])
    assert [(mail.reply_to, mail.thread) for mail in team.zero.inbox()] == [(answer["id"], question.id)]
    with pytest.raises(Refused, match="between others"):
        team.lin.message(question.id)


def test_a_broadcast_is_received_when_its_last_recipient_has_it(team):
    stored = team.zero.send("all", "Stand by.")
    team.ada.ack(stored.id)
    assert team.zero.message(stored.id).status == "stored"
    team.lin.ack(stored.id)
    assert team.zero.message(stored.id).status == "received"


def test_closing_an_agent_bounces_its_mail_and_retires_its_token(team):
    stored = team.ada.send("lin", "Too late.")
    assert team.json("close", "lin", token=team.tokens["ada"]) == {"names": ["lin"], "bounced": 1}
    trail = team.ada.message(stored.id)
    assert (trail.status, trail.trail[-1].detail) == ("bounced", "lin was closed")
    [notice] = team.ada.inbox()
    assert (notice.sender, notice.kind) == ("sisobus", "notice") and stored.id in notice.text
    team.operator.add_agent("lin")
    assert team.refusal("inbox", token=team.tokens["lin"])["code"] == "bad_token"


def test_two_roots_talk_across_teams(team, new_team):
    other = new_team(team.site)
    question = team.zero.send(f"{other.name}/zero", "Ready?")
    [there] = other.zero.inbox(wait=20)
    assert (there.sender, there.text) == (f"{team.name}/zero", "Ready?")
    other.zero.send(there.sender, "Yes.", there.id)
    [answer] = team.zero.inbox(wait=20)
    assert (answer.text, answer.reply_to) == ("Yes.", question.id)
    until(lambda: [step.status for step in team.zero.message(question.id).trail] == ["stored", "sent", "answered"])


def test_status_lists_the_tree(team):
    status = json.loads(team.run("status", "--json").stdout)
    assert (status["team"], status["state"], status["tasks"]) == (team.name, "active", {})
    assert [(a["name"], a["role"], a["parent"], a["state"], a["pane"]) for a in status["agents"]] == [
        ("zero", "zero", None, "pulling", None),
        ("ada", "owner", "zero", "pulling", None),
        ("lin", "arm", "ada", "pulling", None),
    ]


def test_a_newcomer_does_not_inherit_the_keys_of_a_closed_namesake(team):
    first = team.lin.report("Done.", key="done")
    team.operator.close_agent("lin")
    second = team.site.client(token=team.operator.add_agent("lin", "arm", "ada").token)
    assert second.report("Done.", key="done").seq > first.seq
    assert len(team.ada.inbox()) == 2


def test_a_repeat_does_not_bring_back_a_revoked_token(team):
    team.json("token", "create", team.name, "--scope", "metrics", "--key", team.name)
    team.json("token", "revoke", team.name)
    assert team.refusal("token", "create", team.name, "--scope", "metrics", "--key", team.name)["code"] == "key_reused"


def test_send_can_wait_for_the_receipt_or_the_bounce(team):
    for settle, code in ((lambda id: team.lin.ack(id), 0), (lambda id: team.operator.close_agent("lin"), 1)):
        with team.site.start("--team", team.name, "send", "lin", "Got it?", "--wait", "30") as sender:
            [mail] = team.lin.inbox(wait=30)
            assert sender.poll() is None
            settle(mail.id)
            assert sender.wait(30) == code


def test_quiet_mail_does_not_wake_a_waiting_reader(team):
    team.ada.send("zero", "Read.")
    team.zero.inbox(take=True)
    with team.site.start("inbox", "--wait", "30", "--take", token=team.tokens["zero"]) as reader:
        until(
            lambda: (
                psutil.Process(reader.pid).net_connections("unix") and psutil.Process(reader.pid).status() == "sleeping"
            )
        )
        team.operator.status()
        team.ada.send("zero", "Quiet.", quiet=True)
        team.operator.status()
        team.ada.send("zero", "Loud.")
        assert b"Loud." in (printed := reader.communicate(timeout=30)[0]) and b"Quiet." in printed


def test_json_and_usage_errors_cannot_drive_a_terminal(team, tmp_path):
    team.ada.send("zero", text := "é \x9b2J \x7f \u202e")
    assert team.run("--json", "inbox", "zero").stdout.isascii() and team.json("inbox", "zero")[0]["text"] == text
    assert "\\x1b]0;owned" in team.run("status", "\x1b]0;owned\x07").stderr
    assert "odd\\udcff" in team.run("--json", "render", str(tmp_path / "odd\udcff")).stdout
    assert "one line of text" in team.refusal("browse", "click", "")["message"]


def test_a_send_loads_no_other_subjects_commands(team):
    done = team.site.run("--team", team.name, "send", "zero", "hi", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert re.findall(r"sisobus\.domain\.(\w+)\.commands", done.stderr) == ["messages"]


def test_a_file_of_messages_is_sent_whole_or_not_at_all(team, tmp_path):
    lines = ['{"to": "zero", "text": "one\u2028é"}', "", '{"to": "ada", "text": "two"}']
    (tmp_path / "mail").write_text("\r\n".join(lines), encoding="utf-8-sig")
    assert "Line 4 of -" in team.refusal("send-many", "-", stdin="\n".join([*lines, "{"]).encode())["message"]
    assert len(team.json("send-many", tmp_path / "mail")) == 2
    assert [message.text for message in team.zero.inbox() + team.ada.inbox()] == ["one\u2028é", "two"]


def test_a_file_of_messages_that_passes_a_limit_says_where(team):
    fine = b'{"to": "zero", "text": "one"}\r'
    for content, reason in (
        (fine + b'{"to": "zero", "text": ""}', "Line 2 of -: The text is empty"),
        (fine * 2 + b'{"to": "zero", "text": "%s"}' % (b"x" * (MIB + 1)), "Line 3 of -: The text is over"),
        (fine * 10_001, "holds 10,001 messages, and the limit is 10,000"),
    ):
        assert reason in team.refusal("send-many", "-", stdin=content)["message"]
    assert team.zero.inbox() == []
