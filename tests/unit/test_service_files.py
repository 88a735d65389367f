import plistlib

import pytest

from sisobus.domain.errors import Refused
from sisobus.operations import units
from tests.support.tools import ROOT

ODD = "/srv/100%h $HOME's <\"x\">"


def test_deploy_holds_what_service_install_writes():
    deploy = ROOT / "deploy"
    found = {str(path.relative_to(deploy)): path.read_text() for glob in ("systemd/*/*", "launchd/*") for path in deploy.glob(glob)}
    assert found == units.shipped(), "Run `python -m sisobus.operations.units deploy`."


def test_paths_stay_text():
    layout = units.Layout("sisobus", [f"{ODD}/python"], {"SISOBUS_HOME": ODD})
    job = plistlib.loads(units.launchd(layout)["local.sisobus.plist"].encode())
    assert (job["ProgramArguments"][0], job["EnvironmentVariables"]) == (f"{ODD}/python", layout.env)
    written = r'''/srv/100%%h $HOME's <\"x\">'''
    lines = f'Environment="SISOBUS_HOME={written}"\nExecStart=:/usr/bin/env "{written}/python" service run\n'
    assert lines in units.systemd(layout, system=False)["sisobus.service"]
    with pytest.raises(Refused, match="control character"):
        units.Layout("sisobus", ["/bin/sisobus"], {"SISOBUS_HOME": "/srv/a\nExecStartPre=/bin/false"})


def test_a_path_too_long_for_cron_is_left_out():
    [table] = units.cron(units.Layout("sisobus", ["/bin/sisobus"], {"SISOBUS_HOME": "/srv", "PATH": "/a" * 600})).values()
    assert "SISOBUS_HOME=/srv /bin/sisobus tick" in table
