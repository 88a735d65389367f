"""The real Claude Code and Codex, on a mock model, use the bus through MCP with no set-up."""

import json

import pytest


@pytest.mark.parametrize("harness", ["claude", "codex"])
def test_it_reports_and_reads_its_inbox_unasked_and_is_asked_before_it_gives_up_work(box, harness):
    def calling(tool, **arguments):
        return f"please call: mcp__sisobus{'.' if harness == 'codex' else '__'}{tool} {json.dumps(arguments)}"

    box.spawn()
    assert box.stop(calling("report", text="All is well.")) == "idle"
    assert [(mail["from"], mail["text"]) for mail in box.json("inbox")] == [("zero", "All is well.")]

    # Mail that wakes nobody waits in the inbox, so only the tool can have shown it to the model.
    box.send("A quiet parcel.", "--quiet")
    box.type(calling("inbox"))
    box.until(lambda: box.heard("A quiet parcel."))
    assert box.stop() == "idle" and not box.heard("message from ada")

    task = box.json("task", "add", "Paint the shed")["id"]
    assert box.stop(calling("more", command="task_claim", arguments={"id": task})) == "idle"
    assert box.json("task", "show", task)["assignee"] == "zero"
    assert box.stop(calling("manage", command="task_release", arguments={"id": task})) == "blocked"
    assert "sb.labs" not in box.run("sh", "-c", "cat /proc/[0-9]*/cmdline").stdout
