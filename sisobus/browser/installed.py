"""Finding camofox, Node and Camoufox, and refusing a version that is not safe to start."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import msgspec
from msgspec import Struct

from sisobus.browser.folder import Settings
from sisobus.domain.errors import Refused

PACKAGE = "@askjo/camofox-browser"
OLDEST = "1.17.0"
OLDEST_NODE = 22
_INSTALL = f"With Node {OLDEST_NODE} or later, run `npm install -g {PACKAGE}@{OLDEST}`."


class Installed(Struct, frozen=True):
    node: str
    script: str
    version: str


class _Package(Struct):
    name: str
    version: str


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)[:3]]


def _version_of(script: Path) -> str:
    """From its package: an old one has no way to ask but to start it, on every interface."""
    try:
        package = msgspec.json.decode((script.parent.parent / "package.json").read_bytes(), type=_Package)
    except (OSError, msgspec.DecodeError):
        package = None
    if package is None or package.name != PACKAGE:
        raise Refused(
            "camofox_unknown",
            f"{script} is not a part of {PACKAGE}, so its version cannot be checked. If it is a wrapper, set "
            "`browser.program` in team.yaml to the package's own bin/camofox-browser.js.",
        )
    if _numbers(package.version) < _numbers(OLDEST):
        raise Refused(
            "camofox_too_old",
            f"{script} is camofox {package.version}, and sisobus needs {OLDEST} or later: old ones listen on every "
            f"interface, with no key. {_INSTALL}",
        )
    return package.version


def _node(path: str) -> str:
    if not (node := shutil.which("node", path=path)):
        raise Refused(
            "node_missing",
            f"camofox needs Node {OLDEST_NODE} or later, and `node` is neither beside it nor on the PATH that the "
            "team was made with. Install it in one of those places.",
        )
    version = subprocess.run([node, "--version"], env={"PATH": path}, capture_output=True, text=True).stdout.strip()
    if _numbers(version) < [OLDEST_NODE]:
        raise Refused(
            "node_too_old",
            f"camofox needs Node {OLDEST_NODE} or later, and {node} is {version or 'of no known version'}. Upgrade it.",
        )
    return node


def find(settings: Settings) -> Installed:
    if not (program := shutil.which(settings.program or "camofox-browser", path=settings.path)):
        raise Refused(
            "camofox_missing",
            f"`browser.program` is {settings.program}, which is no program. Correct it in team.yaml."
            if settings.program
            else f"camofox-browser is not on the PATH that the team was made with. {_INSTALL} "
            "If it is elsewhere, set `browser.program` in team.yaml.",
        )
    script = Path(program).resolve()
    version = _version_of(script)
    # The Node that it was installed with comes first: a version manager's may be on no PATH.
    prefix, installed_globally, _ = str(script).partition("/lib/node_modules/")
    beside = f"{prefix}/bin" if installed_globally else os.path.dirname(program)
    return Installed(_node(os.pathsep.join([beside, settings.path])), str(script), version)


def camoufox(settings: Settings, executable: str | None) -> dict[str, str]:
    """The variable that leads to the browser itself. Were it missing, camofox would start a download unasked."""
    if executable:
        if not (os.path.isabs(executable) and os.path.isfile(executable)):
            raise Refused(
                "camoufox_missing",
                f"CAMOUFOX_EXECUTABLE in the team's env file is {executable}, which is no file. Give its full path.",
            )
        return {"CAMOUFOX_EXECUTABLE": executable}
    download = os.path.join(settings.home, "Library/Caches" if sys.platform == "darwin" else ".cache", "camoufox")
    if not os.path.isfile(os.path.join(download, "version.json")):
        raise Refused(
            "camoufox_missing",
            f"Camoufox, the browser that camofox drives, is not in {download}. Download it with `npx camoufox-js "
            "fetch`, or set CAMOUFOX_EXECUTABLE in the team's env file.",
        )
    return {"CAMOUFOX_INSTALL_DIR": download}
