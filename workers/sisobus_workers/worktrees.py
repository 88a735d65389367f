"""One step in a workspace, as a program of its own: a gate may run for minutes, and outlive the worker.

It takes the workspace as JSON, and prints a `StepResult`. Each step looks before it acts, so it can be run again.
"""

import os
import signal
import subprocess
import sys
import tempfile

import msgspec

from sisobus.domain.effects.work import StepResult
from sisobus.domain.names import some
from sisobus.domain.workspaces.state import Workspace

OUTPUT_BYTES = 8000


class Problem(Exception):
    def __init__(self, problem: str, output: str = "", head: str = "") -> None:
        self.result = StepResult(problem, output, head)


def _try_git(folder: str, *words: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(["git", "-C", folder, *words], capture_output=True, encoding="utf-8", errors="replace")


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
        values |= {"TASK": self.workspace.task, "REPOSITORY": self.home}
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

    def _uncommitted(self) -> str:
        rows = git(self.path, "status", "--porcelain", "-z", "--no-renames", "--untracked-files=normal").split("\0")
        return some(row[3:] for row in rows if row)

    def _is_merged(self, commit: str) -> bool:
        return works(self.home, "merge-base", "--is-ancestor", commit, self.base)

    def _commit(self, *words: str) -> None:
        known = works(self.path, "var", "GIT_COMMITTER_IDENT")
        git(self.path, *(() if known else ("-c", "user.name=sisobus", "-c", "user.email=sisobus@localhost")), *words)

    def _discard(self) -> None:
        """Git itself refuses if there is uncommitted work."""
        if works(self.home, "worktree", "remove", self.path) or not os.path.exists(self.path):
            if self._is_merged(self.branch):
                works(self.home, "branch", "-D", self.branch)
        else:
            git(self.home, "worktree", "remove", self.path)

    def create(self) -> StepResult:
        if os.path.realpath(git(self.home, "rev-parse", "--show-toplevel")) != os.path.realpath(self.home):
            raise Problem(f"{self.home} is not the top folder of a git repository. Correct its path in team.yaml.")
        self.base = self.base or git(self.home, "branch", "--show-current")
        if (
            not works(self.home, "rev-parse", "--verify", "--end-of-options", f"{self.base}^{{commit}}")
            or not self.base
        ):
            raise Problem(
                f"{self.home} has no branch {self.base!r} with a commit. Make one, or set `base` in team.yaml."
            )
        if os.path.exists(self.path):  # A try that was cut short, perhaps in the middle of the script.
            self._head()
            self._discard()
        os.makedirs(os.path.dirname(self.path), exist_ok=True)
        if script := self.workspace.repository.worktree:
            self._run("worktree script", script, self.home)
        elif works(self.home, "rev-parse", "--verify", f"refs/heads/{self.branch}"):
            git(self.home, "worktree", "add", self.path, self.branch)
        else:
            git(self.home, "worktree", "add", "--no-track", "-b", self.branch, self.path, self.base)
        return StepResult(head=self._head(), base=self.base)

    def inspect(self) -> StepResult:
        self._head()
        if (left := self._uncommitted()) and self.workspace.acceptance and self.workspace.acceptance.commit:
            git(self.path, "add", "--all")
            self._commit("commit", "--message", f"Finish {self.workspace.task}")
        elif left:
            raise Problem(f"The workspace has uncommitted changes: {left}. To take them too, accept with --commit.")
        changed = git(self.path, "diff", "--name-only", "--no-renames", "-z", f"{self.base}...HEAD", "--")
        return StepResult(head=self._head(), files=tuple(filter(None, changed.split("\0"))))

    def _check_unchanged(self, *allowed: str) -> None:
        if self.workspace.commit not in (self._head(), *allowed):
            raise Problem("The branch has changed since it was checked. Accept it again.")

    def gate(self) -> StepResult:
        merged = _try_git(self.path, "rev-list", "--parents", "-1", "HEAD").stdout.split()[1:]
        self._check_unchanged(*(merged[:1] if self.again and len(merged) == 2 else ()))
        try:
            self._commit("merge", "--no-edit", "--ff", self.base)
        except Problem as problem:
            works(self.path, "merge", "--abort")
            raise Problem(
                f"It conflicts with {self.base}. Merge that into the branch.", problem.result.output
            ) from problem
        head, command = self._head(), self.workspace.repository.gate
        return StepResult(head=head, output=self._run("gate", command, self.path, head) if command else "")

    def land(self) -> StepResult:
        head, command = self.workspace.commit or "", self.workspace.repository.land
        if self.again and self._is_merged(head):
            return StepResult(head=head)
        self._check_unchanged()
        if command and self.again:
            raise Problem("The landing command was cut short. See whether it landed, then accept again or `task done`.")
        if command:
            return StepResult(head=head, output=self._run("landing command", command, self.path, head))
        git(self.home, "rev-parse", "--verify", f"refs/heads/{self.base}")
        if checkout := git(self.home, "for-each-ref", "--format=%(worktreepath)", f"refs/heads/{self.base}"):
            return StepResult(head=head, output=git(checkout, "merge", "--ff-only", head)[-OUTPUT_BYTES:])
        return StepResult(head=head, output=git(self.home, "fetch", ".", f"{head}:refs/heads/{self.base}"))

    def remove(self) -> StepResult:
        if os.path.exists(self.path):
            head = self._head()
            if left := self._uncommitted():
                raise Problem(f"It has uncommitted changes: {left}.")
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
    sys.stdout.buffer.write(msgspec.json.encode(result))


if __name__ == "__main__":
    main()
