import plistlib
import re

import click
import pytest

from sisobus.cli.main import cli
from sisobus.domain.errors import Refused
from sisobus.operations import units
from tests.support.tools import ROOT

ODD = '/srv/100%h $HOME\'s <"x">'


def test_deploy_holds_what_service_install_writes():
    deploy = ROOT / "deploy"
    found = {
        str(path.relative_to(deploy)): path.read_text()
        for glob in ("systemd/*/*", "launchd/*")
        for path in deploy.glob(glob)
    }
    assert found == units.shipped(), "Run `python -m sisobus.operations.units deploy`."


def test_paths_stay_text():
    layout = units.Layout("sisobus", [f"{ODD}/python"], {"SISOBUS_HOME": ODD})
    job = plistlib.loads(units.launchd(layout)["local.sisobus.plist"].encode())
    assert (job["ProgramArguments"][0], job["EnvironmentVariables"]) == (f"{ODD}/python", layout.env)
    written = r"""/srv/100%%h $HOME's <\"x\">"""
    lines = f'Environment="SISOBUS_HOME={written}"\nExecStart=:/usr/bin/env "{written}/python" service run\n'
    assert lines in units.systemd(layout, system=False)["sisobus.service"]
    with pytest.raises(Refused, match="control character"):
        units.Layout("sisobus", ["/bin/sisobus"], {"SISOBUS_HOME": "/srv/a\nExecStartPre=/bin/false"})


def test_a_path_too_long_for_cron_is_left_out():
    [table] = units.cron(
        units.Layout("sisobus", ["/bin/sisobus"], {"SISOBUS_HOME": "/srv", "PATH": "/a" * 600})
    ).values()
    assert "SISOBUS_HOME=/srv /bin/sisobus tick" in table


def test_each_command_in_the_runbook_exists():
    pages = "".join((ROOT / f"docs/{name}.md").read_text() for name in ("runbook", "pager", "service"))
    for line in set(re.findall(r"`sisobus ([^`]+)`", pages)):
        command, words = cli, line.split()
        while isinstance(command, click.Group) and words and re.fullmatch("[a-z][a-z-]*", words[0]):
            command = command.get_command(click.Context(command), words.pop(0))
        assert command, line
        known = {name for parameter in command.params for name in parameter.opts}
        assert {word for word in words if word.startswith("--")} <= known, line
