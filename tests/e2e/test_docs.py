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
    assert [own.json("close", name)["bounced"] for name in ("ada", "zero")] == [0, 0]


def test_the_manual_lists_every_event_type():
    listed = set(re.findall(r"`([a-z]+\.[a-z_]+)`", (ROOT / "docs/events.md").read_text()))
    assert listed == set(EVENT_TYPES)
