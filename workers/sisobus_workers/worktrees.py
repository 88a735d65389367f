"""One step in a workspace, as a program of its own: a gate may run for minutes, and outlive the worker.

It takes the workspace as JSON, and prints a `StepResult`. Each step looks before it acts, so it can be run again.
"""

import json
import os
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress

import msgspec

from sisobus.domain.effects.work import StepResult
from sisobus.domain.names import some
from sisobus.domain.workspaces.state import Workspace

OUTPUT_BYTES = 8000


class Problem(Exception):
    def __init__(self, problem: str, output: str = "", head: str = "") -> None:
        self.result = StepResult(problem, output, head)


def _try_git(folder: str, *words: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        ["git", "-C", folder, *words], capture_output=True, encoding="utf-8", errors="surrogateescape"
    )


def git(folder: str, *words: str) -> str:
    done = _try_git(folder, *words)
    if done.returncode:
        raise Problem(
            f"`git {' '.join(words)}` failed in {folder}.", (done.stdout + done.stderr)[-OUTPUT_BYTES:].strip()
        )
    return done.stdout.removesuffix("\n")


def works(folder: str, *words: str) -> bool:
    return _try_git(folder, *words).returncode == 0


class Worktree:
    def __init__(self, workspace: Workspace, again: bool) -> None:
        self.workspace, self.again = workspace, again
        self.path, self.branch, self.home = workspace.path, workspace.branch, workspace.repository.path
        self.base = workspace.base or workspace.repository.base or ""

    def _run(self, what: str, command: str, folder: str, head: str = "") -> str:
        """The manifest's own words are the command. Everything else reaches it as a variable."""
        minutes = self.workspace.repository.minutes
        values = {"WORKSPACE": self.path, "BRANCH": self.branch, "BASE": self.base, "COMMIT": head}
        values |= {"START": self._tip(), "TASK": self.workspace.task, "REPOSITORY": self.home}
        env = os.environ | {f"SISOBUS_{name}": value for name, value in values.items()}
        with tempfile.TemporaryFile() as log:
            shell = subprocess.Popen(command, shell=True, cwd=folder, env=env, stdout=log, stderr=log, process_group=0)
            try:
                trouble = shell.wait(minutes * 60 or None) and f"exited with status {shell.returncode}"
            except subprocess.TimeoutExpired:
                os.killpg(shell.pid, signal.SIGKILL)
                trouble = f"was ended after {minutes:g} minutes"
            log.seek(max(0, log.seek(0, os.SEEK_END) - OUTPUT_BYTES))
            output = log.read().decode(errors="replace").strip()
        if trouble:
            raise Problem(f"The {what}, `{command}`, {trouble}.", output, head)
        return output

    def _head(self) -> str:
        if _try_git(self.path, "symbolic-ref", "-q", "HEAD").stdout.strip() != f"refs/heads/{self.branch}":
            raise Problem(f"{self.path} is not a worktree on its branch, {self.branch}.")
        return git(self.path, "rev-parse", "HEAD")

    def _status(self) -> tuple[list[str], list[str]]:
        """The tracked files that have changed, and the untracked ones."""
        rows = git(self.path, "status", "--porcelain", "-z", "--no-renames", "--untracked-files=all").split("\0")
        return [row[3:] for row in rows if row and row[0] != "?"], [row[3:] for row in rows if row[:1] == "?"]

    def _uncommitted(self) -> list[str]:
        return [path for paths in self._status() for path in paths]

    def _set_leftovers_aside(self) -> str:
        """All was committed before the gate, so they are most likely its own. In case one is not, none is deleted."""
        untracked, aside = self._status()[1], f"{self.path}.left/{time.time_ns()}"
        for path in untracked:
            os.makedirs(os.path.dirname(target := os.path.join(aside, path.rstrip("/"))), exist_ok=True)
            os.rename(os.path.join(self.path, path), target)
        return f"\nFiles that the gate left, such as {untracked[0]!r}, are now in {aside}." if untracked else ""

    def _remote_base(self) -> str | None:
        """A landing command may push, and leave the local base behind."""
        if not self.workspace.repository.land:
            return None
        names = (f"{self.base}@{{upstream}}", f"refs/remotes/origin/{self.base}", f"refs/remotes/{self.base}")
        found = (_try_git(self.home, "rev-parse", "--verify", "-q", "--symbolic-full-name", name) for name in names)
        return next((one.stdout.strip() for one in found if one.stdout.startswith("refs/remotes/")), None)

    def _fetch(self) -> None:
        if remote := self._remote_base():
            with suppress(Problem):  # Offline, the last fetch will do. A push would then fail and say so.
                self._run("fetch", f"git fetch --quiet {shlex.quote(remote.split('/')[2])}", self.home)

    def _tip(self) -> str:
        """A push must not take along what the operator has committed on the base, and has not pushed."""
        remote, pushes = self._remote_base(), "push" in (self.workspace.repository.land or "")
        behind = remote and (pushes or not works(self.home, "merge-base", "--is-ancestor", remote, self.base))
        return remote.removeprefix("refs/remotes/") if remote and behind else self.base

    def _is_merged(self, commit: str) -> bool:
        return any(works(self.home, "merge-base", "--is-ancestor", commit, tip) for tip in {self.base, self._tip()})

    def _commit(self, *words: str) -> None:
        known = works(self.path, "var", "GIT_COMMITTER_IDENT")
        git(self.path, *(() if known else ("-c", "user.name=sisobus", "-c", "user.email=sisobus@localhost")), *words)

    def _discard(self) -> None:
        """Git itself refuses if there is uncommitted work."""
        if os.path.exists(self.path):
            git(self.home, "worktree", "remove", self.path)
        else:
            works(self.home, "worktree", "remove", self.path)
        if self._is_merged(self.branch):
            works(self.home, "branch", "-D", self.branch)

    def _add(self) -> None:
        self._discard()
        os.makedirs(os.path.dirname(self.path), exist_ok=True)
        if works(self.home, "rev-parse", "--verify", f"refs/heads/{self.branch}"):
            git(self.home, "worktree", "add", self.path, self.branch)
        elif script := self.workspace.repository.worktree:
            self._run("worktree script", script, self.home)
        else:
            git(self.home, "worktree", "add", "--no-track", "-b", self.branch, self.path, self._tip())

    def create(self) -> StepResult:
        if self.workspace.base and os.path.exists(self.path):
            return StepResult(head=self.workspace.commit or "", base=self.base, start=self._tip())
        if os.path.realpath(git(self.home, "rev-parse", "--show-toplevel")) != os.path.realpath(self.home):
            raise Problem(f"{self.home} is not the top folder of a git repository. Correct its path in team.yaml.")
        self.base = self.base or git(self.home, "branch", "--show-current")
        if not (self.base and works(self.home, "rev-parse", "--verify", f"{self.base}^{{commit}}")):
            raise Problem(
                f"{self.home} has no branch {self.base!r} with a commit. Make one, or set `base` in team.yaml."
            )
        if os.path.exists(self.path):
            self._head()  # Only our own is made anew: a try that was cut short, perhaps in the middle of the script.
        self._fetch()
        self._add()
        return StepResult(head=self._head(), base=self.base, start=self._tip())

    def inspect(self) -> StepResult:
        asked = self.workspace.acceptance
        assert asked is not None
        if not os.path.exists(self.path):
            self._add()
        head, left = self._head(), self._uncommitted()
        if conflicts := self._conflicts():
            raise Problem(f"A merge is unfinished in {conflicts}. Resolve that and commit it.")
        late = int(git(self.path, "log", "-1", "--no-show-signature", "--format=%ct")) > asked.handed_at.timestamp()
        if left and asked.message:
            git(self.path, "add", "--all")
            self._commit("commit", "--message", asked.message)
        elif left:
            raise Problem(
                f"The workspace has uncommitted changes: {some(left)}. To take them too, accept with --commit."
            )
        elif late and not (asked.message or head == self.workspace.commit or self._is_merged(head)):
            raise Problem(f"{head[:12]} was committed after the handoff. To take it too, accept with --commit.")
        self._fetch()
        changed = git(self.path, "diff", "--name-only", "--no-renames", "-z", f"{self._tip()}...HEAD", "--")
        return StepResult(head=self._head(), files=tuple(filter(None, changed.split("\0"))))

    def _check_unchanged(self, *allowed: str) -> None:
        if self.workspace.commit not in (self._head(), *allowed):
            raise Problem("The branch has changed since it was checked. Accept it again.")

    def _conflicts(self) -> str:
        return some(git(self.path, "diff", "--name-only", "--diff-filter=U").splitlines())

    def _merge_base_in(self) -> None:
        try:
            self._commit("merge", "--no-edit", "--ff", self._tip())
        except Problem as problem:
            conflicts = self._conflicts()
            works(self.path, "merge", "--abort")
            if conflicts:
                raise Problem(f"It conflicts with {self._tip()} in {conflicts}. Merge that in.") from problem
            raise

    def gate(self) -> StepResult:
        parents = _try_git(self.path, "rev-list", "--parents", "-1", "HEAD").stdout.split()[1:]
        self._check_unchanged(*(parents[:1] if self.again and len(parents) == 2 else ()))
        self._merge_base_in()
        head, command = self._head(), self.workspace.repository.gate
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(self._set_leftovers_aside() or 1))  # It is called off.
        try:
            output = self._run("gate", command, self.path, head) if command else ""
            if changed := self._status()[0]:
                advice = "so it has not passed what would land. Accept with --commit to take that."
                raise Problem(f"The gate changed {some(changed)}, {advice}", output)
        except Problem as problem:
            return StepResult(problem.result.problem, problem.result.output + self._set_leftovers_aside(), head)
        return StepResult(head=head, output=output)

    def land(self) -> StepResult:
        try:
            result = self._land()
        except Problem as problem:
            result = problem.result
        # Only now, since a landing command may publish what the gate has built.
        return msgspec.structs.replace(result, output=result.output + self._set_leftovers_aside())

    def _land(self) -> StepResult:
        head, command = self.workspace.commit or "", self.workspace.repository.land
        if self.again:
            self._fetch()
            if self._is_merged(head):
                return StepResult(head=head)
        self._check_unchanged()
        if command and self.again:
            raise Problem("The landing command was cut short. See whether it landed, then accept again or `task done`.")
        if command:
            return StepResult(head=head, output=self._run("landing command", command, self.path, head))
        git(self.home, "rev-parse", "--verify", f"refs/heads/{self.base}")
        if checkout := git(self.home, "for-each-ref", "--format=%(worktreepath)", f"refs/heads/{self.base}"):
            output = git(checkout, "merge", "--ff-only", "--no-overwrite-ignore", "--no-autostash", head)
            return StepResult(head=head, output=output[-OUTPUT_BYTES:])
        return StepResult(head=head, output=git(self.home, "fetch", ".", f"{head}:refs/heads/{self.base}"))

    def remove(self) -> StepResult:
        if os.path.exists(self.path):
            head = self._head()
            if left := self._uncommitted():
                raise Problem(f"It has uncommitted changes: {some(left)}.")
            # A landing that squashes leaves the branch unmerged. Then the folder can go, and the branch stays.
            if not (self._is_merged(head) or (self.workspace.landed and head == self.workspace.commit)):
                raise Problem(f"Its branch, {self.branch}, has commits that are not in {self.base}.")
        self._discard()
        return StepResult()


def main() -> None:
    workspace = msgspec.json.decode(sys.argv[1], type=Workspace)
    try:
        result = getattr(Worktree(workspace, again=sys.argv[2] == "again"), workspace.step or "")()
    except Problem as problem:
        result = problem.result
    except OSError as error:
        result = StepResult(f"{error}. Check that git is on PATH, and that the folders are there.")
    # A file's name need not be UTF-8.
    sys.stdout.buffer.write(json.dumps(msgspec.to_builtins(result), ensure_ascii=False).encode(errors="replace"))


if __name__ == "__main__":
    main()
