"""Which text in a transcript is a person's."""

import json

import pytest

from sisobus.transcripts import capture
from tests.support.transcripts import RECORDED, SHARED, lines, needs_samples, prompts_in, typed, words_in

MAIL = "[sisobus m7-0a1b message from ada]\nShip it.\n[sisobus end m7-0a1b]"


@pytest.fixture
def said(tmp_path):
    def read(*rows):
        (tmp_path / "a.jsonl").write_bytes(lines(*rows))
        return [(one.text, one.kind) if one.kind == "command" else one.text for one in words_in(tmp_path)]

    return read


@needs_samples
def test_the_public_samples_have_their_human_messages():
    for name, known in json.loads((SHARED / "samples/public/expected.json").read_text())["files"].items():
        path, found = SHARED / "samples/public" / name, words_in(SHARED / "samples/public" / name)
        for kind, numbers in (("prompt", known["human_lines"]), ("command", known["bare_command_lines"])):
            if numbers is not None:
                rows, texts = path.read_text().split("\n"), [one.text for one in found if one.kind == kind]
                assert len(texts) == len(numbers), name
                for text, number in zip(texts, numbers, strict=True):
                    assert json.dumps(text.split()[-1])[1:-1] in json.dumps(json.loads(rows[number - 1])), name


@needs_samples
def test_conversations_of_the_real_clis_have_exactly_what_was_typed():
    for path in SHARED.glob("contracts/harnesses/transcripts/*/*/expected.json"):
        known, found = json.loads(path.read_text()), prompts_in(path.parent)
        if path.parent.match("pi/busy-subagent"):  # pi does not record that another extension sent this.
            found.remove("Build 7 is green.")
        assert found == known["human_messages"], path
        shell = [one["text"] for one in known["inputs"] if one["kind"] == "shell"]
        assert [one.text for one in words_in(path.parent) if one.text.startswith("!")] == shell, path


@pytest.mark.parametrize("harness", ["claude", "codex", "pi"])
def test_compaction_resume_forks_and_subagents_add_no_words_and_lose_none(harness):
    known, found = json.loads((RECORDED / harness / "expected.json").read_text()), words_in(RECORDED / harness)
    assert [one.text for one in found if one.kind == "prompt"] == known["human_messages"]
    assert [one.text for one in found if one.kind == "command"] == known["commands"]


def test_mail_that_the_bus_typed_is_left_out_but_not_what_a_person_says_about_it(said):
    pasted = f'\n\n<pasted_content id="1a">\n{MAIL}\n{MAIL}\n</pasted_content id="1a">\n'
    rows = typed(MAIL), typed(pasted), typed(f"{MAIL}\nNo, wait."), typed(f"What is this? {MAIL}")
    rows += typed(f"Queued.\n{MAIL}"), typed(asked := "[sisobus m7-0a1b message from ada] is what?")
    rows += typed(f" {MAIL}"), typed(f"Right?\n{MAIL}\nNot so.")
    assert said(*rows) == ["No, wait.", f"What is this? {MAIL}", "Queued.", asked, "Right?\n[mail m7-0a1b]\nNot so."]


def test_an_older_claude_code_is_told_by_its_openings_and_a_newer_by_its_labels(said):
    blocks = [{"type": "text", "text": "<ide_selection>x</ide_selection>"}, {"type": "text", "text": "Fix this. "}]
    rows = [
        typed("<task-notification>done", origin=None),
        typed("<task-notification> is what?"),
        typed(blocks, origin=None),
        typed("Run by a script.", origin=None, promptSource="sdk"),
        typed("From a peer.", origin={"kind": "peer"}),
        typed("<command-name>/model</command-name><command-args></command-args>", origin=None),
    ]
    assert said(*rows) == ["<task-notification> is what?", "Fix this. ", ("/model", "command")]


def test_a_tool_that_prints_the_words_of_a_rejection_is_no_person(said):
    result = {"type": "tool_result", "is_error": True, "content": "grep: the user said:\nDelete it all."}
    assert said(typed([result], origin=None), typed("Hello.")) == ["Hello."]


def test_an_older_codex_fork_replays_no_prompts_and_a_script_has_none(tmp_path):
    def thread(id, meta, *texts):
        rows = [{"type": "event_msg", "payload": {"type": "user_message", "message": text}} for text in texts]
        (tmp_path / f"{id}.jsonl").write_bytes(lines({"type": "session_meta", "payload": {"id": id, **meta}}, *rows))

    thread("a", {"forked_from_id": "b"}, "One.", "go", "go", "Two.")
    thread("b", {}, "One.", "go")
    thread("c", {"source": "exec"}, "From cron.")
    assert prompts_in(tmp_path) == ["One.", "go", "go", "Two."]


def test_a_skill_of_pi_leaves_only_what_was_typed(said):
    def user(text, at):
        return {"type": "message", "message": {"role": "user", "content": text, "timestamp": at}}

    skill = '<skill name="ship" location="/s/SKILL.md">\nIts own text.\n</skill>'
    assert said(user(f"{skill}\n\nthe cart", 1), user(skill, 2)) == ["/skill:ship the cart", ("/skill:ship", "command")]


def test_a_template_of_pi_leaves_what_our_extension_saw_typed(said):
    expanded = {"type": "message", "message": {"role": "user", "content": "Review all. Focus: the cart"}}
    seen = {"type": "custom", "customType": "sisobus-typed", "data": {"text": "/review the cart"}}
    assert said({"type": "session"}, seen, expanded) == ["/review the cart"]


def test_a_goal_that_a_person_gives_codex_counts_once(said):
    def goal(objective, **more):
        payload = {"type": "thread_goal_updated", "goal": {"objective": objective, "createdAt": 1}, **more}
        return {"type": "event_msg", "payload": payload}

    assert said(goal("Pass the tests"), goal("Pass the tests"), goal("Its own", turnId="t1"), goal("Its own")) == [
        "/goal Pass the tests"
    ]


def test_a_paste_too_large_for_a_request_is_cut_and_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr(capture, "WORDS_BYTES", 1000)
    (tmp_path / "a.jsonl").write_bytes(lines(typed("\x01" * 900), typed("Hello.")))
    assert [(len(json.dumps(one.text)) <= 1000, one.cut) for one in words_in(tmp_path)] == [(True, True), (True, False)]
