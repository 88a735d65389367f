"""sisobus as a user gets it: installed outside the checkout."""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.support import sandbox, tools
from tests.support.waiting import until


def run(*words, env, cwd):
    done = subprocess.run(words, env=env, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def copy_source(source):
    """The working tree, so that a test sees changes that are not committed yet."""
    shutil.copytree(tools.ROOT, source, ignore=shutil.ignore_patterns(".git", ".venv", ".*cache", "__pycache__"))


@pytest.mark.timeout(280)
def test_the_demo_passes_from_a_wheel_and_from_a_git_url(tmp_path):
    env, source, bin = tools.install_env(tmp_path), tmp_path / "source", tmp_path / "venv/bin"
    copy_source(source)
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


def blocks(page):
    return dict(re.findall(r"```sh (\w+)\n(.*?)```", (tools.ROOT / page).read_text(), re.DOTALL))


@pytest.fixture
def newcomer(tmp_path):
    """Someone with the agent CLIs, two projects and an empty virtual environment, and with neither Redis nor tmux."""
    tools.need(sandbox.available(), "A real harness runs only in namespaces, and `unshare` cannot make them here")
    tools.fetch(["harnesses"])
    clis = {name: tools.need(tools.harness(name), f"{name} could not be installed") for name in ("claude", "codex")}
    absent = re.compile(r"tmux|redis|valkey|pi$|xdg-open|sensible-browser|(x-)?www-browser|chromium|google-chrome")
    system = {path.name: path for path in Path("/usr/bin").iterdir() if not absent.match(path.name)}
    box = sandbox.Sandbox(tmp_path, "")
    try:
        box.furnish(system | clis | {"node": tools.node()})
        home = box.box / "home"
        # In place of a login.
        settings = json.loads(sandbox.HOME_FILES[".claude/settings.json"]) | {"env": sandbox.MODEL_ENV}
        (home / ".claude/settings.json").write_text(json.dumps(settings))
        config = sandbox.HOME_FILES[".codex/config.toml"].replace("MOCK_KEY", "OPENAI_API_KEY")
        (home / ".codex/config.toml").write_text(config)
        shutil.rmtree(home / ".cache", ignore_errors=True)

        # What the first two commands would download.
        copy_source(source := box.box / "source")
        download = ("download", "--dest", box.box / "packages", "--constraint", "constraints.txt", ".", "hatchling")
        run(sys.executable, "-m", "pip", *download, env=tools.install_env(tmp_path), cwd=source)
        box.env = {"HOME": "/box/home", "LANG": "C.UTF-8", "PATH": "/box/venv/bin:/box/bin"}
        box.env |= {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": "/box/packages", "OPENAI_API_KEY": sandbox.KEY}
        fetched = " ".join(str((tools.CACHE / name).resolve()) for name in ("tmux", "valkey-server"))
        shell(
            box,
            f"""{sys.executable} -m venv /box/venv; git init -q ~/code/shop; git init -q ~/code/blog
            mkdir -p ~/.local/share/sisobus/tools; ln -s {fetched} ~/.local/share/sisobus/tools
            test $(id -u) != 0; test -z "$(command -v tmux redis-server valkey-server sisobus)"
            echo 10000 >/box/tokens""",
        )
        yield box
    finally:
        box.close()


def shell(box, script):
    """Through a shell, since the sandbox would run a bare `sisobus` from the checkout."""
    done = box.run("bash", "-o", "pipefail", "-ec", f"cd /box/source\n{script}")
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.timeout(500)
def test_three_commands_bring_a_report_in_two_minutes_and_the_first_day_goes_on_as_written(newcomer):
    box, day = newcomer, blocks("docs/quickstart.md")
    commands = [line.partition("#")[0].strip() for line in blocks("README.md")["first"].splitlines()]
    assert commands == day.pop("first").splitlines()
    install, make, chat = commands

    def follow(block):
        return shell(box, day.pop(block))

    def state():
        return json.loads(shell(box, "sisobus status --json"))["state"]

    began = time.monotonic()
    shell(box, install)
    installed = time.monotonic()
    assert "`sisobus chat zero --team shop`" in shell(box, make)
    assert list(box.box.glob("home/.cache/kingfisher/*/*")), "the first words would wait for the rules to compile"
    person = """echo 'please run: sisobus report "The cart is planned."'
        timeout 60 sh -c 'until grep -qs "zero (report)" /box/chat; do sleep 0.1; done'"""
    assert "zero (report)\n  The cart is planned." in shell(box, f"({person}) | {chat} | tee /box/chat")
    seconds = time.monotonic() - began
    print(f"A report after {seconds:.0f} s, {installed - began:.0f} s of them pip's, at load {os.getloadavg()[0]:.1f}")

    follow("second")
    until(lambda: any(one["key"] == f"Bearer {sandbox.KEY}" for one in box.requests() if "input" in one), 30)
    box.env["SISOBUS_TEAM"] = "shop"
    watched = follow("watch")
    assert "zero reports: The cart is planned." in watched and "/console?team=shop&code=" in watched

    follow("budget")
    until(lambda: state() == "over_budget", 60)
    assert re.search(r"warn +team shop +A budget is used up", shell(box, "sisobus doctor"))
    follow("raise")
    assert state() == "active"
    until(lambda: "What is left to do?" in json.dumps(box.requests()), 60)

    info = json.loads(shell(box, "sisobus info --json"))
    tmux = f"~/.local/share/sisobus/tools/tmux/bin/tmux -S {info['tmux_socket']}"
    services = " ".join(str(one["pid"]) for one in info["processes"])
    shell(box, f"kill -9 {services} $({tmux} list-panes -a -F '#{{pane_pid}} #{{pid}}')")
    recovered = follow("recover")
    assert "tmux went down" in recovered and "It equals the hub's." in recovered
    [*_, asked] = until(lambda: [one for one in map(json.dumps, box.requests()) if "Are you still there?" in one], 30)
    assert "The cart is planned." in asked

    assert "No agents are left running." in follow("export")
    assert "The cart is planned." in (box.box / "home/shop-team/DIGEST.md").read_text()
    assert not day
