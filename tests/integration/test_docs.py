import re
import subprocess
import sys

from sisobus.domain.catalogue import EVENT_TYPES
from tests.support.tools import ROOT


def test_the_readmes_session_runs_as_written(own):
    blocks = dict(re.findall(r"```(sh|python) session\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL))
    how = {"env": own.env, "cwd": own.folder, "text": True}
    printed = subprocess.check_output(["sh", "-ec", blocks["sh"]], **how)
    assert "report from ada to zero\n  Login page is live." in printed and "It equals the hub's." in printed
    assert subprocess.check_output([sys.executable, "-c", blocks["python"]], **how) == "ada Login page is live.\n"
    assert own.json("close", "--all") == {"names": ["zero", "ada"], "bounced": 0}


def test_the_manuals_team_session_runs_as_written(shared):
    session = re.search(r"```sh team\n(.*?)```", (ROOT / "docs/teams.md").read_text(), re.DOTALL)[1]
    env = shared.env | {"SISOBUS_TEAM": "shop"}
    printed = subprocess.check_output(["sh", "-ec", session], env=env, cwd=shared.folder, text=True)
    assert "> I want a cart." in printed and "T1 completed by ada" in printed


def test_the_manuals_intent_session_runs_as_written(team):
    session = re.search(r"```sh intents\n(.*?)```", (ROOT / "docs/intents.md").read_text(), re.DOTALL)[1]
    env = team.site.env | {"SISOBUS_TEAM": team.name}
    printed = subprocess.check_output(["sh", "-ec", session], env=env, cwd=team.site.folder, text=True)
    assert "No task is for:\n  and fix the login." in printed and "  The login works again." in printed


def test_the_manual_lists_every_event_type():
    listed = set(re.findall(r"`([a-z]+\.[a-z_]+)`", (ROOT / "docs/events.md").read_text()))
    assert listed == set(EVENT_TYPES)


def test_the_manuals_manifest_applies(team, tmp_path):
    (tmp_path / "team.yaml").write_text(
        re.search(r"```yaml\n(.*?)```", (ROOT / "docs/manifest.md").read_text(), re.DOTALL)[1].replace(
            "~/code/shop", "."
        )
    )
    (tmp_path / "ways.md").write_text("Measure twice.")
    team.json("team", "apply", tmp_path / "team.yaml")
    [entry] = team.operator.log(type="team.configured")
    assert (entry["body"], list(entry["manifest"]["models"])) == ("Measure twice.", ["deep", "qwen"])


def test_every_link_leads_somewhere():
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        for path, heading in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name} links to {path}"
            if heading:
                headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
                assert heading in [title.lower().replace(" ", "-") for title in headings], f"{page.name}: #{heading}"
