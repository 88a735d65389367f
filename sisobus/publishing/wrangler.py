"""Running wrangler so that it sees only what it is given, and does not outlive its caller."""

import os
import re
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from sisobus.domain.errors import Refused
from sisobus.domain.teams.state import FrontPage
from sisobus.domain.text import start_of
from sisobus.publishing.account import ACCOUNT, API, TOKEN, Account
from sisobus.publishing.programs import NEEDS, find_wrangler
from sisobus.publishing.project import BAD_TOKEN, no_project, not_production
from sisobus.publishing.web import Setback

DEPLOY_SECONDS = 900
VERSION_SECONDS = 30
LOOK_SECONDS = 0.2


class _Record(msgspec.Struct):
    type: str
    url: str = ""
    environment: str = ""
    production_branch: str | None = None
    code: int | str | None = None
    message: str = ""


class _Run(msgspec.Struct):
    status: int
    said: str
    records: dict[str, _Record]


class Wrangler:
    def __init__(self, front_page: FrontPage, path: str, scratch: Path, clean: Callable[[str], str]) -> None:
        """`clean` redacts what it says."""
        self.program = find_wrangler(front_page, path)
        self._front_page, self._path, self._scratch, self._clean = front_page, path, scratch, clean

    def version(self) -> str:
        run = self._run(["--version"], {}, VERSION_SECONDS, lambda: None)
        if run.status:
            raise self._cannot_start(run.said)
        return self._short(run.said)

    def deploy(self, copy: Path, account: Account, tag: str, go_on: Callable[[], None]) -> str:
        """The address of the new deployment, which may not be live. `go_on` is asked often, and raises to stop it."""
        page = self._front_page
        words = ["pages", "deploy", str(copy), "--project-name", page.project, "--branch", page.branch]
        env = {TOKEN: account.token, ACCOUNT: account.id, API: account.api, "SISOBUS_LIFE": tag}
        run = self._run([*words, "--commit-dirty=true"], env, DEPLOY_SECONDS, go_on)
        if made := run.records.get("pages-deploy-detailed"):
            if made.environment != "production":
                raise not_production(page, made.production_branch or "")
            return made.url
        if failed := run.records.get("command-failed"):
            said = self._short(account.hide(failed.message))
            # After such a refusal it asks who it is, and may record the failure of that instead.
            if any(f"[code: {code}]" in run.said for code in BAD_TOKEN):
                raise account.rejected()
            if f'"{page.project}" does not exist' in said:
                raise no_project(page)
            if said.startswith("Deployment failed"):
                raise Refused("deploy_failed", f"Cloudflare turned the files down: {said}")
            raise Setback(f"wrangler failed: {said}" + (f" (code {failed.code})" if failed.code else ""))
        if run.records or run.status < 0 or run.status > 128:
            raise Setback(f"wrangler ended with status {run.status} before it had made a deployment.")
        raise self._cannot_start(account.hide(run.said))

    def _short(self, said: str) -> str:
        return start_of(" ".join(self._clean(re.sub(r"\x1b\[[0-9;]*m", "", said)).split()), 400)

    def _cannot_start(self, said: str) -> Refused:
        said = self._short(said.strip().partition("\n\n")[0]).rstrip(".") or "it says nothing"
        return Refused("wrangler_unusable", f"{self.program} does not run as it should: {said}. {NEEDS}")

    def _run(self, words: list[str], env: Mapping[str, str], seconds: float, go_on: Callable[[], None]) -> _Run:
        deadline = time.monotonic() + seconds
        with tempfile.TemporaryDirectory(dir=self._scratch, ignore_cleanup_errors=True) as name:
            home = Path(name)
            said, records = home / "said", home / "records"
            records.touch()
            with said.open("wb") as output, _bound_group() as group:
                process = subprocess.Popen(
                    [self.program, *words],
                    cwd=_empty_folder(home),
                    env={"PATH": self._path, **_settings(home, records), **env},
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    process_group=group,
                )
                try:
                    while process.poll() is None:
                        if time.monotonic() > deadline:
                            raise Setback(f"wrangler did not finish in {seconds} s. Check the network.")
                        go_on()
                        with suppress(subprocess.TimeoutExpired):
                            process.wait(LOOK_SECONDS)
                finally:
                    process.kill()
                    process.wait()
            return _Run(process.returncode, said.read_text("utf-8", "replace"), dict(_records(records)))


@contextmanager
def _bound_group() -> Iterator[int]:
    """A process group that is killed on leaving. If we die instead, its leader finds our pipe closed and kills it."""
    command = ["/bin/sh", "-c", "read line; kill -s KILL 0"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, env={}, process_group=0) as leader:
        try:
            yield leader.pid
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(leader.pid, signal.SIGKILL)


def _empty_folder(home: Path) -> Path:
    """wrangler looks for its configuration in every folder above, and these are found first."""
    (home / ".wrangler/deploy").mkdir(parents=True)
    (home / ".wrangler/deploy/config.json").write_text('{"configPath": "../../wrangler.json"}')
    (home / "wrangler.json").write_text("{}")
    (home / "empty").mkdir()
    return home / "empty"


def _settings(home: Path, records: Path) -> dict[str, str]:
    return {
        "HOME": str(home),
        "TMPDIR": str(home),
        "NO_COLOR": "1",
        "GIT_DIR": str(home / "none"),  # Or it would send the last commit message of a repository above.
        "WRANGLER_CACHE_DIR": str(home / "cache"),
        "WRANGLER_OUTPUT_FILE_PATH": str(records),
        "WRANGLER_SEND_METRICS": "false",
        "WRANGLER_SEND_ERROR_REPORTS": "false",
        "WRANGLER_HIDE_BANNER": "true",
    }


def _records(file: Path) -> Iterator[tuple[str, _Record]]:
    for line in file.read_bytes().splitlines():
        with suppress(msgspec.DecodeError):
            record = msgspec.json.decode(line, type=_Record)
            yield record.type, record
