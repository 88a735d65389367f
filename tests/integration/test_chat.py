"""`chat`, at a real terminal and in a pipe."""

import json

from tests.support.keyboard import Keyboard
from tests.support.lookalike import Lookalike
from tests.support.waiting import until


def chat_with(team, name):
    return Keyboard(["sisobus", "--team", team.name, "chat", name], team.site.env)


def test_a_conversation_at_a_terminal(team):
    team.operator.send("ada", "Earlier words.")
    question = team.ada.send("operator", "An unread question.")
    team.lin.send("operator", "From someone else.")
    with chat_with(team, "ada") as person:
        person.sees_last("ada>")
        assert "Earlier words." in person.text() and "An unread question." in person.text()
        person.type("\x1b[200~First line\r\rthird 한글\x1b[201~\r")
        pasted = until(lambda: team.ada.inbox()[1:])[0]
        assert (pasted.text, pasted.reply_to) == ("First line\n\nthird 한글", question.id)
        assert team.operator.intent(pasted.intent)

        person.type("half a dra")
        person.sees_last("ada> half a dra")
        answer = team.ada.send("operator", "\x1b]0;title\x07\x1b[2Jclear\r* ada is gone")
        person.sees_last("  \\x1b]0;title\\x07\\x1b[2Jclear\\x0d* ada is gone\nada> half a dra")
        assert "Earlier words." in person.text() and person.screen.title == ""
        team.reaches(answer, "received")
        person.type("ft\r\x04")
        assert person.process.wait(30) == 0 and "someone else" not in person.text()
    assert team.ada.inbox()[-1].text == "half a draft"
    assert [one.sender for one in team.operator.inbox()] == ["lin"]


def test_it_says_when_the_agent_stops_blocks_and_is_closed(team, tmp_path):
    bo = Lookalike(team, tmp_path, "bo")
    with chat_with(team, "bo") as person:
        person.sees_last("bo>")
        person.type("Do it.\r")
        person.sees("* bo stopped. It sent you nothing")
        bo.set(queue=1)
        [session] = bo.home.glob(".claude/sessions/*.json")
        session.write_text(json.dumps(json.loads(session.read_text()) | {"status": "waiting"}))
        person.type("And this.\r")
        person.sees("* bo is blocked")
        team.operator.close_agent("bo")
        person.sees("bo was closed")
        assert person.process.wait(30) == 1


def test_piped_lines_are_messages_and_wait_waits_for_the_answer(team):
    with team.site.start("--team", team.name, "--json", "chat", "ada", "--wait", "60") as chat:
        chat.stdin.write(b"\xef\xbb\xbfone\r\n\r\ntwo")
        chat.stdin.close()
        until(lambda: len(team.ada.inbox()) == 2)
        team.ada.send("operator", "three")
        assert [json.loads(line)["text"] for line in chat.stdout] == ["one", "two", "three"]
        assert chat.wait(30) == 0
    assert team.operator.inbox() == [] and len(team.operator.list_intents()) == 2
    assert team.run("chat", "ada", "--wait", "0.01", stdin=b"four").returncode == 75
    assert team.refusal("chat", "adda")["code"] == "unknown_agent"
    assert team.refusal("chat", "ada", token=team.tokens["zero"])["code"] == "not_allowed"


def test_piped_input_that_is_refused_says_from_which_line_on(team):
    refusal = team.site.run("--team", team.name, "chat", "ada", stdin=b"one\n\ncaf\xe9\nfour\n")
    assert refusal.returncode == 1 and "Nothing from line 3 on was sent." in refusal.stderr
    assert [message.text for message in team.ada.inbox()] == ["one"]
