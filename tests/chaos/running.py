"""For the tests that run the suite as a person would."""

import json
import subprocess
import sys

from tests.chaos.machine import libfaketime
from tests.support import tools


def run(folder, *words):
    """Its exit status, figures and violations."""
    tools.need(libfaketime(), "The fault suite needs libfaketime.")
    tools.need(tools.conda("valkey-server"), "The fault suite needs Valkey, which `make test-faults` fetches.")
    probe = "unshare -nmpuir --fork --mount-proc true && PATH=$PATH:/usr/sbin:/sbin ip -V"
    can_isolate = subprocess.run(probe, shell=True, capture_output=True).returncode == 0
    tools.need(can_isolate, "The fault suite needs user namespaces and iproute2.")
    command = [sys.executable, "-m", "tests.chaos", "--into", folder, *words]
    done = subprocess.run(command, cwd=tools.ROOT, capture_output=True, text=True)
    assert (folder / "report.json").exists(), done.stderr
    report = json.loads((folder / "report.json").read_text())
    return done.returncode, report["figures"], report["violations"]
