"""The peers' virtualenv, which is apart from the project's."""

import json
import subprocess
import sys
import tempfile
from importlib import metadata

from tests.support import tools

PINS = {"cli-agent-orchestrator": "2.5.4", "hcom": "0.7.31", "eventsourcing": "9.5.6", "ccusage": "20.0.24"}


def ccusage(venv):
    return next(venv.glob("node_modules/@ccusage/*/bin/ccusage"), None)


def version(venv, package):
    if package == "ccusage":
        return ccusage(venv) and json.loads((ccusage(venv).parents[1] / "package.json").read_text())["version"]
    folders = [str(folder) for folder in venv.glob("lib/python*/site-packages")]
    return next((found.version for found in metadata.distributions(name=package, path=folders)), None)


def lack(venv, package):
    """Why this peer cannot be run, if it cannot."""
    found = version(venv, package)
    return None if found == PINS[package] else f"{venv} needs {package} {PINS[package]} and has {found or 'none'}"


def install(venv, packages):
    """One at a time, so that a peer with no build for this machine does not hold back the others."""
    python = venv / "bin" / "python"
    for pin in [f"{package}=={PINS[package]}" for package in sorted(packages) if not version(venv, package)]:
        print(f"Installing {pin} into {venv}", file=sys.stderr)
        with tempfile.TemporaryDirectory() as home:
            how = {"env": tools.install_env(home), "stdout": sys.stderr}
            if pin.startswith("ccusage"):
                npm = ["npm", "install", "--silent", "--ignore-scripts", "--prefix", venv, pin.replace("==", "@")]
                subprocess.run(npm, env=tools.OUTER_ENV, stdout=sys.stderr)
                if program := ccusage(venv):
                    program.chmod(0o755)
            elif python.exists() or subprocess.run([sys.executable, "-m", "venv", venv], **how).returncode == 0:
                subprocess.run([python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", pin], **how)
