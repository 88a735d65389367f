"""Installs of camofox for tests: a stand-in, and the real server with Chromium in the place of Camoufox."""

import json
import shlex
import sys
from contextlib import suppress
from pathlib import Path

from sisobus.browser.folder import Folder
from tests.support import tools

HERE = Path(__file__).parent


def _script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


def stand_in(folder, version="1.17.0", node="v22.0.0", fault=""):
    """Laid out as npm does it. Its `node` runs Python, and the requests go to `traffic.jsonl` in `folder`."""
    program = _script(folder / "bin/camofox-browser", "exit 1")
    (folder / "package.json").write_text(json.dumps({"name": "@askjo/camofox-browser", "version": version}))
    run = shlex.join([sys.executable, "-I", "-S", str(HERE / "server.py"), str(folder / "traffic.jsonl"), fault])
    _script(folder / "bin/node", f'[ "$1" = --version ] && echo {node} || exec {run}')
    return program


def real(folder, chromium=None):
    """Its folder must be on the PATH that the team is made with."""
    tools.need(tools.node(), "conda-forge's Node is not installed")
    flags = ["--import", f"{HERE / 'chromium.mjs'}"] if chromium else []
    node = shlex.join(["env", f"CHROMIUM={chromium}", str(tools.node()), *flags])
    _script(folder / "bin/node", f'exec {node} "$@"')
    program = folder / "bin/camofox-browser"
    program.symlink_to(tools.need(tools.service("camofox-browser"), "camofox is not installed"))
    return program


def give_browser(team, program=None, **settings):
    """Its Camoufox is a file with no bundle around it. The real server then gives up before it downloads anything."""
    executable = _script(team.site.folder / f"{team.name}-camoufox/camoufox-bin", "exit 1")
    Path(team.site.home.team_env(team.name)).write_text(f"CAMOUFOX_EXECUTABLE={executable}\n")
    team.apply(f"browser: {json.dumps({'program': program and str(program), **settings})}")
    return Folder(team.site.home, team.name)


def traffic(program):
    path = program.parents[1] / "traffic.jsonl"
    return [json.loads(line) for line in path.read_text().split("\n")[:-1]] if path.exists() else []


def holds(site, *secrets):
    """The files of the installation, Redis's included, in which one of these stands."""
    found = []
    for path in Path(site.home.path).rglob("*"):
        with suppress(OSError):
            if path.is_file() and any(secret.encode() in path.read_bytes() for secret in secrets):
                found.append(path.name)
    return found


def asked(program, action):
    """What the stand-in was given, for each request whose path ends so."""
    return [one["given"] for one in traffic(program) if one["path"].endswith(action) and "status" not in one]


def doctor(team):
    checks = json.loads(team.site.run("--json", "doctor").stdout)["checks"]
    return next(check for check in checks if check["name"] == f"browser {team.name}")
