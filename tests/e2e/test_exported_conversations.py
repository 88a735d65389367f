"""The real CLIs, on a mock model: an export has the conversation of an agent that no person ever typed to."""

import pytest

from tests.support import fake_secrets


@pytest.mark.parametrize("harness", ["claude", "codex", "pi"])
def test_an_agents_conversation_is_exported_without_its_secrets(box, harness):
    # Mail is stored as it was sent, and the next test in this sandbox may search the log for its own secret.
    secret = next(sample.secret for sample in fake_secrets.samples(2) if sample.secret.startswith("ghp_"))
    box.spawn()
    box.reaches(box.send(f"Push with {secret} please."), "received")
    box.stop()
    box.json("export", out := f"/box/export-{box.team}")
    assert box.run("grep", "-rlF", "Push with [redacted github-pat]", f"{out}/conversations/agents/zero").stdout
    assert not box.run("grep", "-rl", secret[:16], out, f"/box/data/teams/{box.team}").stdout
