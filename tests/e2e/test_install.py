"""sisobus as a user gets it: installed outside the checkout."""

import json
import shutil
import subprocess
import sys

import pytest

from tests.support import tools


def run(*words, env, cwd):
    done = subprocess.run(words, env=env, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.timeout(280)
def test_the_demo_passes_from_a_wheel_and_from_a_git_url(tmp_path):
    env, source, bin = tools.install_env(tmp_path), tmp_path / "source", tmp_path / "venv/bin"
    # A copy of the working tree, so that the test sees changes that are not committed yet.
    shutil.copytree(tools.ROOT, source, ignore=shutil.ignore_patterns(".git", ".venv", ".*cache", "__pycache__"))
    git = ("git", "-c", "user.name=test", "-c", "user.email=test@example.invalid")
    for words in (("init", "-q"), ("add", "-A"), ("commit", "-qm", "test")):
        run(*git, *words, env=env, cwd=source)
    run(sys.executable, "-m", "build", "--outdir", tmp_path / "dist", env=env, cwd=source)
    run(sys.executable, "-m", "venv", "--without-pip", "venv", env=env, cwd=tmp_path)
    pip = (sys.executable, "-m", "pip", "--python", bin / "python")

    for package in (*tmp_path.glob("dist/*.whl"), f"git+file://{source}"):
        install = ("install", "--no-compile", "--constraint", source / "constraints.txt")
        run(*pip, *install, package, env=env, cwd=tmp_path)
        scratch = tmp_path / "scratch"
        scratch.mkdir()
        plain = tools.clean_env(tmp_path) | {"TMPDIR": str(scratch), "SISOBUS_TOKEN": "not the demo's"}
        plain["PATH"] = plain["PATH"].partition(":")[2]
        result = json.loads(run(bin / "sisobus", "demo", "--json", env=plain, cwd=tmp_path))
        assert result["ok"] and "nothing was delivered twice" in result["checks"] and result["seconds"] < 30
        scratch.rmdir()  # Which fails unless the demo cleaned up.
        [installed] = tmp_path.glob("venv/lib/*/site-packages")
        assert not (installed / "workers").exists()
        for data in (
            "kit/skills/arm.md",
            "kit/starter/team.yaml",
            "pi_extension.ts",
            ".claude-plugin/plugin.json",
            "hooks/hooks.json",
        ):
            assert list(installed.glob(f"sisobus*/**/{data}")), data
        run(*pip, "uninstall", "--yes", "sisobus", env=env, cwd=tmp_path)
