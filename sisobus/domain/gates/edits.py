"""Which files an agent may change. The pre-tool hook asks before each edit, and `accept` asks again."""

import posixpath
from collections.abc import Sequence
from datetime import datetime

from sisobus.domain.agents.roster import jobs_of, lineage, works_for
from sisobus.domain.errors import Denied
from sisobus.domain.gates.standing import check_ability
from sisobus.domain.jobs.state import Job
from sisobus.domain.leases.decide import is_under, leased, of_others
from sisobus.domain.names import some
from sisobus.domain.paths import canonical, covers, folder_of, inside, repository_of
from sisobus.domain.state import State

SCRATCH = ("/tmp", "/var/tmp", "/private/tmp", "/private/var/folders")
"""Anyone may write a brief or a note there."""


def _check_files(name: str, jobs: list[Job], paths: Sequence[str], state: State) -> None:
    if jobs and all(job.order.critique for job in jobs):
        raise Denied("outside_files", f"{name} was asked for a critique, and changes no file. Say what should change.")
    if not jobs or not all(job.order.files or job.order.critique for job in jobs):
        return
    allowed, folder = [], folder_of(name, state)
    for job in jobs:
        workspace = state.workspaces.get(job.order.held or "")
        allowed += [canonical(pattern, workspace.path if workspace else folder, state) for pattern in job.order.files]
    if outside := [path for path in paths if not any(covers(pattern, path) for pattern in allowed)]:
        listed = some(pattern for job in jobs for pattern in job.order.files)
        raise Denied(
            "outside_files",
            f"{some(outside)} is outside the FILES of {name}'s job: {listed}. Leave it as it was, and report the need.",
        )


def check_edits(name: str, paths: Sequence[str], state: State, now: datetime, job: Job | None = None) -> None:
    """Of canonical paths. With `job`, only its FILES count."""
    if not paths:
        return
    check_ability(name, "edit", state)
    line = works_for(name, state)
    jobs = {above: jobs_of(above, state) for above in line}
    for above in line:
        _check_files(above, [job] if job and above == name else jobs[above], paths, state)
    tasks = {one.order.task for own in jobs.values() for one in own if one.order.task}
    planned = [
        pattern
        for plan in state.gates.granted.values()
        if plan.by in line or plan.task in tasks
        for pattern in plan.paths
    ]
    leases = of_others(name, state, now)
    if job:  # The work of its arms is in there too.
        leases = [lease for lease in leases if not is_under(lease.agent, name, state)]
    for path in paths:
        if lease := next((lease for lease in leases if covers(lease.path, path)), None):
            raise leased(path, lease)
        if (repository := repository_of(path, state)) is None:
            continue
        if repository.read_only:
            raise Denied("read_only", f"{path} is in a read-only repository. Leave it as it is, and report the need.")
        protected = any(covers(f"{repository.path}/{pattern}", path) for pattern in repository.protected)
        if protected and not any(covers(pattern, path) for pattern in planned):
            raise Denied(
                "protected_path",
                f"{path} is protected. Ask first, with `sisobus plan TEXT --path {path}`, and wait for the verdict.",
            )


def check_edit(name: str, path: str, state: State, now: datetime) -> None:
    """Of one file, by its real path, so that it also matters which checkout that is in."""
    line, folder = lineage(name, state), folder_of(name, state)
    path = posixpath.normpath(posixpath.join(folder or "/", path))
    own = [
        one
        for task, one in state.workspaces.items()
        if task in state.board.open and state.board.open[task].assignee in line
    ]
    holder = next((one for one in state.workspaces.values() if inside(one.path, path)), None)
    if holder not in own and (holder or any(inside(one.repository.path, path) for one in own)):
        advice = f"Work in {own[0].path}: only what is there can land." if own else "Leave it to its owner."
        raise Denied("other_checkout", f"{path} is not in a workspace of yours. {advice}")
    kept = holder or repository_of(path, state) or (folder and inside(folder, path))
    kept = kept or any(covers(lease.path, path) for lease in state.leases)
    if kept or not any(inside(scratch, path) for scratch in SCRATCH):
        check_edits(name, [canonical(path, folder, state)], state, now)
