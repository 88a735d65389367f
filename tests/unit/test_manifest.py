import re

import pytest

from sisobus import Refused, kit
from sisobus.config.manifest import TeamFiles
from sisobus.domain.teams.commands import AddTemplate, ApplyManifest
from sisobus.domain.teams.state import Manifest, Persona
from tests.support.world import World, manifest

QWEN = "models:\n  qwen: {harness: codex, model: qwen3, url: 'http://gpu:8000/v1', key_variable: POOL_KEY}\n"
TESTER = "---\nmay: [run]\nmodel: reasoning\n---\nYou test, {{name}}.\n"


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("host: tmux\nunatended: true", "line 2: unatended: there is no such key. Did you mean 'unattended'?"),
        (
            "models:\n  a:\n    harness: vim",
            "line 3: models.a.harness: it must be 'claude', 'codex', 'pi' or 'command'",
        ),
        ("models:\n  a: {harness: pi, model: b, url: 'http://c'}", "line 2: models.a: a pool needs `harness: codex`"),
        (QWEN.replace("gpu", "me:hunter2@gpu"), "no password"),
        (QWEN.replace("POOL_KEY", "sk-hunter2"), "not the key itself"),
        ("unattended: false\nunattended: true", "line 2: unattended is given twice"),
        ("park_after_minutes: off", "line 1: park_after_minutes: it must be a number"),
        ("folders:\n\t- a", "line 2: this is not YAML"),
        ("\n", "the file is empty"),
        ("user: 2020-13-45", "put it in quotes"),
        (QWEN.replace("v1", "vé"), "in ASCII"),
        (QWEN.replace("POOL", "SISOBUS"), "the bus's own"),
        (
            "repositories:\n  shop:\n    pth: a",
            "line 3: repositories.shop.pth: there is no such key. Did you mean 'path'?",
        ),
        ("limits:\n  agent: 3", "line 2: limits.agent: there is no such key. Did you mean 'agents'?"),
        (
            f"{QWEN}domains:\n  web:\n    model: qwn",
            "line 5: domains.web.model: there is no model 'qwn'. Did you mean 'qwen'",
        ),
        ("domains:\n  Web Shop: {}", "line 2: domains.Web Shop: it names an agent"),
        ("templates:\n  qa: [auditer]", "line 2: templates.qa: there is no persona 'auditer'. Did you mean 'auditor'?"),
        (
            "\nhuman_only: [sisobus acept]",
            "line 2: human_only: there is no such action as 'sisobus acept'. Did you mean",
        ),
        (
            "skills:\n  owners: [a.md]",
            "line 2: skills.owners: it must be 'zero', 'owner' or 'arm'. Did you mean 'owner'?",
        ),
        ("personas:\n  qa: absent.md", "line 2: personas.qa: Cannot read /srv/absent.md"),
        (
            "repositories:\n  a: {path: a, protected: [../b]}",
            "line 2: repositories.a.protected: each must be a path inside",
        ),
        ("- a list", "the file: it must be lines of `key: value`"),
    ],
)
def test_a_faulty_manifest_is_refused_with_its_line_and_never_its_secret(text, says):
    with pytest.raises(Refused) as refusal:
        manifest(text)
    assert says in str(refusal.value) and "hunter2" not in str(refusal.value)


@pytest.mark.parametrize("slug", ["labs", "007", "no"])
def test_the_starter_says_nothing_until_its_comments_are_taken_out(slug, tmp_path):
    texts, path = kit.starter(slug), str(tmp_path / "team.yaml")
    files = TeamFiles(texts["team.yaml"], path, texts)
    assert (files.said.team, files.manifest(None)) == (slug, Manifest(source=path))
    for name in ("skills/release.md", "kit/skills/arm.md"):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text("Words.")
    whole = re.sub(r"(?m)^# (?!A sisobus)", "", texts["team.yaml"]).replace("~/code/kit ", "kit ")
    assert manifest(whole, path=path).repositories["shop"].protected == ("migrations", ".github")


@pytest.mark.parametrize(
    "saved", [TESTER, "\ufeff" + TESTER.replace("\n", "\r\n"), "\n" + TESTER.replace("[run]", "run")]
)
def test_a_persona_is_read_however_it_was_saved(saved, tmp_path):
    (tmp_path / "tester.md").write_bytes(saved.encode())
    found = manifest("personas: {tester: tester.md}\ntemplates: {qa: [tester]}", path=str(tmp_path / "team.yaml"))
    assert found.personas == {"tester": Persona(("run",), "reasoning")}
    assert kit.contract("labs", World().state.agents["ada"], "tester", found).endswith("\n\nYou test, ada.")


@pytest.mark.parametrize(
    ("saved", "says"),
    [
        (b"You test.", "line 1: may: start the file with"),
        (b"---\nmay: [run, eddit]\n---\nYou test.", "line 2: may.1: it must be .* Did you mean 'edit'"),
        (TESTER.encode("utf-16"), "not UTF-8"),
        (b"---\nmay: []\n---\n", "needs some words"),
    ],
)
def test_a_faulty_persona_is_refused_with_its_cause(saved, says, tmp_path):
    (tmp_path / "tester.md").write_bytes(saved)
    with pytest.raises(Refused, match=says):
        manifest("personas: {tester: tester.md}", path=str(tmp_path / "team.yaml"))


def test_applying_records_what_changed_and_nothing_if_nothing_did():
    world = World("project: Shop")
    assert world.apply("project: Shop\nlimits: {agents: 3}")[0].changed == ("limits",)
    assert world.apply("project: Shop\nlimits: {agents: 3}") == []


def test_a_persona_that_the_team_has_cannot_be_taken_out():
    world = World()
    world.do("operator", ApplyManifest(Manifest(personas={"qa": Persona(())}, templates={"qa": ("qa",)})))
    world.do("operator", AddTemplate("qa"))
    assert "its persona must stay" in world.refusal("operator", ApplyManifest(Manifest())).message
