"""The real CLIs, on a mock model: words and cost are followed, and limits act."""

import json

import pytest

from tests.support import fake_secrets


@pytest.mark.parametrize("harness", ["claude", "codex", "pi"])
def test_typed_words_and_cost_are_followed_across_conversations_until_a_limit_acts(box, harness):
    def ledger():
        return [one for one in box.json("intent", "list") if one["kind"] == "prompt"]

    def requests():
        return sum(one["requests"] for one in box.json("cost")["models"].values())

    box.spawn()
    box.reaches(box.send("Mail from ada."), "received")
    box.stop()
    secret = next(sample.secret for sample in fake_secrets.samples(1) if sample.secret.startswith("ghp_"))
    box.type(f"Add a cart with {secret} now")
    box.until(lambda: box.heard("Add a cart"))
    [cart] = box.until(ledger)
    assert (cart["text"], cart["source"]) == ("Add a cart with [redacted github-pat] now", harness)
    assert harness == "codex" or box.heard(f"it is intent {cart['id']}") == 1
    box.stop()
    box.type("/clear" if harness == "claude" else "/new")

    def is_cleared():
        if "Use current Git worktree" in (screen := box.screen()):  # Codex asks where.
            box.keys("Enter")
        return "Add a cart" not in screen and "Use current" not in screen

    box.until(is_cleared)
    (box.box / "tokens").write_text("3000")
    box.type("Fix the login")
    box.until(lambda: box.json("status")["resident_tokens"] == 3000)
    box.stop()
    assert [one["session"] == cart["session"] for one in ledger()] == [True, False]
    assert requests() == len(box.requests()) == 3
    folder = {"claude": ".claude/projects", "codex": ".codex/sessions", "pi": ".pi/agent/sessions"}[harness]
    assert box.json("cost")["models"] == box.json("cost", f"/box/home/{folder}")["models"]
    box.json("history", "import", f"/box/home/{folder}")
    assert not box.run("grep", "-rl", secret[:16], "/box/data").stdout

    box.apply(json.dumps({"budgets": {"zero": 0.0001}}))
    box.until(lambda: box.state() == "parked")
    kept = box.send("Wake up.", "--urgent")
    assert (box.status(kept), len(box.requests())) == ("stored", 3)
    box.json("budget", "raise", "5", "--agent", "zero")
    box.reaches(kept, "received")
    box.until(lambda: box.heard("Wake up."))
    assert box.heard("Fix the login") and len(ledger()) == 2


@pytest.mark.parametrize("harness", ["claude"])
def test_past_its_context_limit_agent_zero_saves_its_state_and_comes_back_fresh(box):
    (box.box / "tokens").write_text("160000")
    box.spawn()
    box.send("The old conversation.")
    box.until(lambda: box.heard("past the limit of 150,000"))
    box.json("checkpoint", "We sell hats.", SISOBUS_TOKEN=box.json("agent", "token", "zero")["token"])
    box.until(lambda: box.heard("You were restarted"))
    assert not box.heard("The old conversation.")
    assert "We sell hats." in box.json("orient")["sections"]["Your checkpoint"]


@pytest.mark.parametrize("harness", ["claude", "pi"])
def test_a_conversation_that_begins_and_ends_while_the_hub_is_down_is_read_afterwards(box, harness):
    def say(text, gone):
        box.keys("-l", text)
        box.until(lambda: text in box.tmux("capture-pane", "-pt", box.pane))
        box.keys("Enter")
        box.until(gone)

    def trail():
        return box.run("sh", "-c", f"grep -l {session} /box/data/run/*.trail | xargs -r cat").stdout.count("session_id")

    session, fresh = box.spawn()["session"], "/clear" if harness == "claude" else "/new"
    box.json("down")
    say(fresh, lambda: trail() == 2)
    say("In the middle", lambda: "Noted." in box.tmux("capture-pane", "-pt", box.pane))
    say(fresh, lambda: trail() == 3)
    box.json("up")
    box.until(lambda: [one["text"] for one in box.json("intent", "list", "--missed")] == ["In the middle"])
    assert [one["requests"] for one in box.json("cost")["models"].values()] == [1]


@pytest.mark.parametrize("harness", ["codex"])
def test_codex_is_followed_into_an_edited_prompt_and_a_subagent(box):
    box.spawn("--", "--enable", "multi_agent_v2")
    for text in ("The first", "The second"):
        box.type(text)
        box.until(lambda text=text: box.heard(text))
        box.stop()
    box.keys("Escape")
    box.shows("esc again")
    box.keys("Escape")
    box.shows("rewind")
    box.keys("Enter")
    box.until(lambda: box.screen().count("Noted.") == 1)
    box.type(", edited")
    box.until(lambda: box.heard("The second, edited"))
    box.stop()
    box.reaches(
        box.send('please call: collaboration.spawn_agent {"message": "Count.", "task_name": "sub"}'), "received"
    )
    box.until(lambda: box.json("cost")["models"]["mock-gpt"]["requests"] == len(box.requests()) >= 6)
    assert [one["text"] for one in box.json("intent", "list")] == ["The first", "The second", "The second, edited"]
