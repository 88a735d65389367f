"""The commonest first stumble: the harness starts, but cannot reach its model."""

import pytest


@pytest.mark.parametrize("harness", ["claude"])
def test_status_and_doctor_lead_from_a_missing_key_to_a_working_agent(box):
    variables = box.team_env.read_text()
    box.team_env.write_text("".join(line for line in variables.splitlines(True) if "ANTHROPIC_API_KEY" not in line))
    box.spawn()
    box.send("Hello.")
    box.until(lambda: "Getting errors from their model: zero." in box.run("sisobus", "status").stdout)
    assert "Not logged in" in box.run("sisobus", "health").stdout
    [check] = [one for one in box.json("doctor")["checks"] if one["name"] == f"team {box.team}"]
    assert check["status"] == "warn" and f"/box/data/teams/{box.team}/env" in check["detail"]

    box.team_env.write_text(variables)
    box.json("restart", "zero", "--now")
    box.send("Hello again.")
    box.until(lambda: box.heard("Hello again."), 90)
