"""The real programs that the tests run. `python -m tests.support.tools` fetches them into `.cache/`."""

import asyncio
import compileall
import os
import shutil
import subprocess
import sys
from pathlib import Path

import kingfisher_sdk
import pytest

from sisobus.config import programs

ROOT = Path(__file__).resolve().parents[2]
CACHE = ROOT / ".cache"
RULES = CACHE / "kingfisher"
"""Its compiled rules, on which each scratch HOME would otherwise spend three seconds."""
# Their channels and screens are not documented interfaces, so the versions that those were seen in are pinned.
HARNESSES = {
    "claude": ("@anthropic-ai/claude-code@2.1.358", "@anthropic-ai/claude-code-*/claude"),
    "codex": ("@openai/codex@0.177.4", "@openai/codex/bin/codex.js"),
    "pi": ("@mariozechner/pi-coding-agent@0.73.1", "@mariozechner/pi-coding-agent/dist/cli.js"),
}

SERVICES = {
    "wrangler": "wrangler@4.173.1",
    "camofox-browser": "@askjo/camofox-browser@1.17.0",
}
"""For `make test-services`."""

OUTER_ENV = dict(os.environ)
"""The environment as it was before the tests cleaned it. Only package installs get it."""


def need(found, reason):
    if not found:
        (pytest.fail if OUTER_ENV.get("REQUIRE_ALL_TOOLS") else pytest.skip)(reason)
    return found


def conda(package):
    path = CACHE / package / "bin" / package
    return str(path) if path.exists() else None


def redis_7():
    path = shutil.which("redis-server", path=OUTER_ENV["PATH"])
    version = subprocess.run([path, "--version"], capture_output=True, text=True).stdout if path else ""
    return path if version.startswith("Redis server v=7.") else None


def server():
    return conda("valkey-server") or shutil.which("valkey-server") or shutil.which("redis-server")


def tmux():
    return shutil.which("tmux") or conda("tmux")


def harness(name):
    """Our own install, never one from PATH."""
    return next(CACHE.glob(f"npm/node_modules/{HARNESSES[name][1]}"), None)


def service(name):
    """Our own install. It needs the folder of `node()` on PATH."""
    path = CACHE / "services/node_modules/.bin" / name
    return path if path.exists() else None


def chromium():
    return shutil.which("chromium", path=OUTER_ENV["PATH"]) or shutil.which("google-chrome", path=OUTER_ENV["PATH"])


def node():
    """conda-forge's, since pi needs a newer one than some systems have."""
    path = CACHE / "nodejs/bin/node"
    return path if path.exists() else None


def clean_env(home):
    """A scratch HOME, and nothing of the caller's but the way to the programs."""
    folders = [Path(sys.executable).parent, *[Path(found).parent for found in (server(), tmux()) if found]]
    path = ":".join(map(str, [*folders, "/usr/bin", "/bin"]))
    return {"HOME": str(home), "LANG": "C.UTF-8", "PATH": path, "KF_RULE_CACHE_DIR": str(RULES)}


def install_env(home):
    """The clean environment, and what an installer needs to reach its registry."""
    wanted = ("PIP_", "SSL_", "REQUESTS_CA", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")
    return clean_env(home) | {name: value for name, value in OUTER_ENV.items() if name.upper().startswith(wanted)}


def fetch(wanted):
    # A sandbox cannot write bytecode, and would compile the whole product for each command.
    for package in ("sisobus", "workers", "tests/support"):
        compileall.compile_dir(ROOT / package, quiet=1)
    CACHE.mkdir(exist_ok=True)
    kingfisher_sdk.Rules(cache_dir=RULES)
    packages = ["valkey-server", "tmux", *["docker-compose"] * ("services" in wanted)]
    for package, found in (*[(package, conda(package)) for package in packages], ("nodejs", node())):
        if not found:
            print(f"Installing conda-forge's {package} into {CACHE / package}")
            try:
                asyncio.run(programs.install(package, str(CACHE / package), str(CACHE / "conda")))
            except Exception as error:  # noqa: BLE001 - the tests that need it say so
                print(f"Could not install {package}: {error!r}")
    if "harnesses" in wanted and not all(map(harness, HARNESSES)):
        npm_install("npm", [package for package, _ in HARNESSES.values()])
    if "services" in wanted and not all(map(service, SERVICES)):
        npm_install("services", SERVICES.values())


def npm_install(folder, packages):
    if node():
        print(f"Installing {', '.join(packages)} into {CACHE / folder}")
        env = OUTER_ENV | {"PATH": f"{node().parent}:{OUTER_ENV['PATH']}"}
        subprocess.run(
            ["npm", "install", "--silent", "--ignore-scripts", "--prefix", CACHE / folder, *packages], env=env
        )


if __name__ == "__main__":
    fetch(sys.argv[1:])
