from tests.support.keyboard import Keyboard


def test_a_chat_outlives_the_hub_and_does_not_undo_down(own, new_team):
    team = new_team(own)
    with Keyboard(["sisobus", "chat", "ada"], own.env) as person:
        person.sees_last("ada>")
        own.kill("hub")
        person.type("After the crash.\r")
        person.sees("  After the crash.")
        own.json("down")
        person.sees("stopped with `sisobus down`")
        person.type("While it is down.\r")
        own.json("up")
        person.sees("  While it is down.")
        team.ada.send("operator", "Got both.")
        person.sees("  Got both.")
        assert person.text().count("After the crash.") == 1
    assert [one.text for one in team.ada.inbox()] == ["After the crash.", "While it is down."]
