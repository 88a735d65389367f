"""Against stand-ins, always with --manager, so that nothing is installed on the machine."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from sisobus.operations import vitals
from tests.support import manager_stand_in
from tests.support.installation import Installation
from tests.support.waiting import running, until


@pytest.fixture
def site(tmp_path):
    with Installation(tmp_path, "100% $HOME's \\\\%h", SISOBUS_DELIVERY_WORKERS="1") as site:
        (folder := tmp_path / "bin").mkdir()
        for name in ("systemctl", "loginctl", "launchctl", "crontab"):
            command = shlex.join([sys.executable, "-I", manager_stand_in.__file__, name])
            (folder / name).write_text(f'#!/bin/sh\nexec {command} "$@"\n')
            (folder / name).chmod(0o755)
        site.env["PATH"], site.user = f"{folder}:{site.env['PATH']}", Path(site.env["HOME"])
        try:
            yield site
        finally:
            site.run("down"), site.run("service", "uninstall")


def is_service(site):
    return vitals.is_service(psutil.Process(*site.pids("hub")))


def test_under_systemd_the_unit_takes_the_hub_over_and_the_tick_goes_through_systemd(site, new_team):
    site.env["SISOBUS_PAGER_COMMAND"] = "/bin/true a-secret"
    site.json("up")
    team = new_team(site)
    agent = team.stand_in("bo")
    assert site.refusal("service", "install", "--manager", "cron", token=team.tokens["ada"])["code"] == "not_allowed"
    found = site.json("service", "install", "--manager", "systemd-user")
    assert is_service(site) and "enable-linger" in found["troubles"][0] and "enable-linger" in site.run("doctor").stdout
    assert len(found["files"]) == 4 and not any("a-secret" in Path(file).read_text() for file in found["files"])
    (site.user / "may-linger").touch()
    assert site.json("service", "status")["troubles"] == []
    assert site.refusal("service", "install", "--manager", "cron")["code"] == "other_manager"

    # The panes' unit holds both tmux servers, and brings one back before any worker would.
    def server():
        return site.tmux("display-message", "-p", "#{pid}", socket=site.home.terminals_socket)

    first = until(server)
    site.tmux("kill-server", socket=site.home.terminals_socket)
    until(lambda: server() not in ("", first))

    site.kill("hub", "worker")
    assert site.json("tick")["did"] == ["systemd-user started the hub."] and is_service(site)

    site.json("down")
    assert site.run("service", "run").returncode == 0 and vitals.hub_process(site.home) is None
    site.json("up")
    assert "outside the service" in site.run("service", "status").stdout
    site.json("service", "install")
    site.json("service", "uninstall")
    assert (
        vitals.hub_answers(site.home, 10)
        and not is_service(site)
        and not any(map(Path.exists, map(Path, found["files"])))
    )
    team.operator.send("bo", "Still here?")
    until(lambda: agent.texts() == ["Still here?"])


def test_launchd_gets_both_agents(site):
    found = site.json("service", "install", "--manager", "launchd")
    assert is_service(site) and (len(found["files"]), found["troubles"]) == (2, [])
    [hub] = site.pids("hub")
    site.json("service", "uninstall")
    assert not running(hub) and not list(site.user.glob("Library/LaunchAgents/*"))


def test_cron_keeps_the_users_own_lines_and_its_line_revives_the_hub(site):
    theirs, table = b"MAILTO=me\n# caf\xe9\r\n\n5 * * * * backup", site.user / "crontab"
    table.write_bytes(theirs)
    (site.user / "unreadable").touch()
    assert site.refusal("service", "install", "--manager", "cron")["code"] == "manager_failed"
    (site.user / "unreadable").unlink()
    for _ in range(2):
        site.json("service", "install", "--manager", "cron")
    at_boot, each_minute = table.read_bytes().removeprefix(theirs + b"\n").decode().splitlines()
    line = each_minute.removeprefix("* * * * * ")
    assert at_boot == f"@reboot {line}"
    site.kill()
    # As Debian's cron reads it: a bare % ends the command, and a backslash goes before a % or another backslash.
    command = re.sub(r"\\([\\%])|%.*", lambda found: found[1] or "", line)
    subprocess.run(["/bin/sh", "-c", command], env={"HOME": str(site.user), "PATH": "/usr/bin:/bin"}, check=True)
    assert vitals.hub_answers(site.home, 10)
    site.json("service", "uninstall")
    assert table.read_bytes() == theirs + b"\n"
