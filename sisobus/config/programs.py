"""Finding the Redis server and tmux, and installing conda-forge's builds where they are missing."""

import re
import shutil
import subprocess
from collections.abc import Callable

from sisobus.config.home import Home
from sisobus.domain.errors import Refused

# For each conda-forge package: the programs that will do, how they print their version, and the oldest.
_PROGRAMS = {
    "valkey-server": (("valkey-server", "redis-server"), "--version", (7, 0)),
    "tmux": (("tmux",), "-V", (3, 2)),
}
INSTALL_SECONDS = 240


def find(package: str, home: Home, remembered: str | None = None) -> str | None:
    names, flag, oldest = _PROGRAMS[package]
    for candidate in (remembered, *names, home.file("tools", package, "bin", package)):
        if candidate and (path := shutil.which(candidate)):
            printed = subprocess.run([path, flag], capture_output=True, text=True, timeout=10).stdout
            if (version := re.search(r"(\d+)\.(\d+)", printed)) and tuple(map(int, version.groups())) >= oldest:
                return path
    return None


async def provide(package: str, home: Home, remembered: str | None, say: Callable[[str], None]) -> str:
    if found := find(package, home, remembered):
        return found
    prefix = home.file("tools", package)
    names, _, oldest = _PROGRAMS[package]
    wanted = f"{' or '.join(names)} {oldest[0]}.{oldest[1]} or later"
    say(f"No {wanted} is on PATH. Installing conda-forge's {package} into {prefix}.")
    try:
        await install(package, prefix, home.file("tools", "cache"))
    except Exception as error:  # The installer's errors share no base class.
        raise Refused(
            "program_missing",
            f"Could not install {package} ({error!r}). That needs a way to conda.anaconda.org. Without one, put "
            f"{wanted} on PATH, from your system's packages for instance, and try again.",
        ) from error
    return f"{prefix}/bin/{package}"


async def install(package: str, prefix: str, cache: str) -> None:
    import asyncio
    from pathlib import Path

    import rattler

    async with asyncio.timeout(INSTALL_SECONDS):
        records = await rattler.solve(
            ["conda-forge"],
            [package],
            gateway=rattler.Gateway(cache_dir=Path(cache, "index")),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix, cache_dir=Path(cache, "packages"), show_progress=False)
