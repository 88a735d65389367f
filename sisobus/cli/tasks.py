import os
from typing import get_args

import click

from sisobus.cli.common import (
    Group,
    TextCommand,
    absolute,
    client,
    confidence_option,
    indented,
    key_option,
    read_text,
    show,
    table,
)
from sisobus.domain.leases.state import Lease
from sisobus.domain.tasks.commands import TaskView, Wave
from sisobus.domain.tasks.state import TaskStatus

_id = click.argument("id")
_reason = click.argument("reason")
_repository = click.option("--repository", metavar="NAME", help="Give it a worktree in this one of the manifest's.")


def _board(tasks: list[TaskView]) -> str:
    keyed = any(t.plane for t in tasks)
    rows = [
        (t.id, *[t.plane] * keyed, t.status, t.assignee, t.title + (f" ({t.note})" if t.note else "")) for t in tasks
    ]
    return table([("ID", *["PLANE"] * keyed, "STATUS", "ASSIGNEE", "TITLE"), *rows])


def _show(one: TaskView) -> None:
    whom = f" ({one.assignee})" if one.assignee else ""
    show(one, lambda: f"{one.id} {one.status}{whom}: {one.title}" + (f" ({one.note})" if one.note else ""))


@click.group(cls=Group)
def task() -> None:
    """Add, dispatch and finish tasks."""


@task.command(cls=TextCommand)
@click.argument("title")
@click.option("--description", default="", metavar="TEXT", help="What its owner needs to know; - for standard input.")
@click.option("--after", multiple=True, metavar="ID", help="It is blocked until that task is completed.")
@click.option("--label", "labels", multiple=True)
@click.option("--intent", metavar="ID", help="The operator's words that asked for it.")
@click.option("--passage", metavar="TEXT", help="The part of those words that it is for, if they ask for more.")
@click.option("--tracker", metavar="KEY", help="The tracker's item that did, such as LABS-13. The task takes it on.")
@click.option("--issue", metavar="URL", help="The issue that did.")
@click.option("--domain", metavar="NAME", help="A wave gives it to this domain's owner.")
@_repository
@click.option("--member", metavar="NAME", help="A wave gives it to this member or agent.")
@key_option
def add(
    title: str,
    description: str,
    after: tuple[str, ...],
    labels: tuple[str, ...],
    intent: str | None,
    passage: str | None,
    tracker: str | None,
    issue: str | None,
    domain: str | None,
    repository: str | None,
    member: str | None,
    key: str | None,
) -> None:
    """Add a task. An agent must cite an intent, a tracker item or an issue."""
    words = read_text(title), read_text(description)
    _show(
        client().add_task(*words, after, labels, intent, tracker, issue, domain, repository, member, passage, key=key)
    )


@task.command("list")
@click.option("--status", type=click.Choice(get_args(TaskStatus)))
@click.option("--label")
@click.option(
    "--ended", type=click.IntRange(0), default=100, show_default=True, metavar="N", help="The last N of those."
)
def list_tasks(status: TaskStatus | None, label: str | None, ended: int) -> None:
    """List the open tasks, and those that ended last."""
    found = client().list_tasks(status, label, ended)
    show(found, lambda: _board(found) if found else "No tasks.")


@task.command("show")
@_id
def show_task(id: str) -> None:
    """Show all of one task."""
    one = client().task(id)
    facts = {
        name: getattr(one, name)
        for name in ("assignee", "intent", "plane", "tracker", "issue", "domain", "repository", "note")
    }
    facts |= {"after": ", ".join(one.after), "labels": ", ".join(one.labels), "": one.description}
    lines = [indented(f"{name}: {fact}" if name else f"\n{fact}") for name, fact in facts.items() if fact]
    show(one, lambda: "\n".join([f"{one.id} {one.status}: {one.title}", *lines]))


@task.command()
@_id
@key_option
def claim(id: str, key: str | None) -> None:
    """Take a ready task. Of several who ask at once, one gets it."""
    _show(client().claim_task(id, key=key))


@task.command()
@_id
@click.argument("name")
@confidence_option
@key_option
def assign(id: str, name: str, confidence: float | None, key: str | None) -> None:
    """Brief an agent, member or domain's owner on a task, or keep it for them until both are ready."""
    _show(client().assign_task(id, name, confidence, key=key))


def _describe_wave(sent: Wave) -> str:
    lines = [f"{one.task} went to {one.agent}, as {one.job}." for one in sent.dispatched]
    return "\n".join([*lines, *[f"{id} waits: {why}" for id, why in sent.waiting.items()]]) or "No task is ready."


@task.command()
@click.option("--model", help="For new plain owners. Default: their domain's, or the reasoning model.")
@confidence_option
@key_option
def wave(model: str | None, confidence: float | None, key: str | None) -> None:
    """Dispatch every ready task, up to the limit of agents."""
    bus = client()
    sent = bus.wave(model, "" if bus.afar else os.getcwd(), confidence, key=key)
    show(sent, lambda: _describe_wave(sent))


@task.command()
@_id
@key_option
def done(id: str, key: str | None) -> None:
    """Complete a task. One that came with a brief ends by `handoff` and `accept`."""
    _show(client().finish_task(id, key=key))


@task.command(cls=TextCommand)
@_id
@_reason
@key_option
def block(id: str, reason: str, key: str | None) -> None:
    """Say that a task cannot go on, and why."""
    _show(client().block_task(id, read_text(reason), key=key))


@task.command(cls=TextCommand)
@_id
@_reason
@key_option
def fail(id: str, reason: str, key: str | None) -> None:
    """Say that a task could not be done."""
    _show(client().fail_task(id, read_text(reason), key=key))


@task.command()
@_id
@key_option
def reopen(id: str, key: str | None) -> None:
    """Take up a blocked or failed task again."""
    _show(client().reopen_task(id, key=key))


@task.command()
@_id
@key_option
def release(id: str, key: str | None) -> None:
    """Put a task back for others."""
    _show(client().release_task(id, key=key))


@task.command(cls=TextCommand)
@_id
@_reason
@key_option
def drop(id: str, reason: str, key: str | None) -> None:
    """Dissolve a task that is not wanted any more."""
    _show(client().drop_task(id, read_text(reason), key=key))


@task.command()
@_id
@click.argument("earlier", metavar="[EARLIER...]", nargs=-1)
@key_option
def after(id: str, earlier: tuple[str, ...], key: str | None) -> None:
    """Make a task come after these, and no others."""
    _show(client().reorder_task(id, earlier, key=key))


@task.command("import")
@click.argument("github", metavar="[OWNER/REPO]", required=False)
@click.option("--label", "labels", multiple=True, help="Only issues that have it.")
@click.option(
    "--limit", type=click.IntRange(1, 1000), default=100, show_default=True, metavar="N", help="The newest N."
)
@_repository
@key_option
def import_issues(
    github: str | None, labels: tuple[str, ...], limit: int, repository: str | None, key: str | None
) -> None:
    """Add a task for each open GitHub issue that has none, through `gh`. The manifest's `labels` say for whom."""
    from sisobus.cli.github import open_issues

    issues = open_issues(github, labels, limit)
    added = client().import_tasks(issues, repository, key=key)
    more = " There may be more: raise --limit." if len(issues) == limit else ""
    show(added, lambda: f"{_board(added)}\n" * bool(added) + f"Added {len(added)} of {len(issues)} issues.{more}")


@click.group(cls=Group)
def lease() -> None:
    """Keep other agents out of files for a while."""


def _leases(found: list[Lease]) -> str:
    return table((one.agent, f"until {one.until.astimezone():%F %H:%M}", one.path) for one in found) or "No leases."


@lease.command()
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@click.option("--minutes", type=click.FloatRange(0, 1440, min_open=True), default=60, show_default=True)
@key_option
def take(paths: tuple[str, ...], minutes: float, key: str | None) -> None:
    """Lease files, folders or quoted patterns: all of them or none. Taking one again renews it."""
    taken = client().take_lease(absolute(paths), minutes, key=key)
    show(taken, lambda: _leases(taken))


@lease.command("release")
@click.argument("paths", metavar="[PATH...]", nargs=-1)
@click.option("--of", metavar="NAME", help="An agent under you.")
@key_option
def release_leases(paths: tuple[str, ...], of: str | None, key: str | None) -> None:
    """Give up these leases, or all."""
    freed = client().release_lease(absolute(paths), of, key=key)
    show(freed, lambda: f"Released {len(freed)}.")


@lease.command("list")
def list_leases() -> None:
    """List those that hold now."""
    found = client().list_leases()
    show(found, lambda: _leases(found))


@click.group(cls=Group)
def workspace() -> None:
    """List tasks' worktrees, and clean up those that were kept."""


@workspace.command("list")
def list_workspaces() -> None:
    """List them."""
    found = client().list_workspaces()
    rows = [(w.task, w.state, w.branch, w.commit and w.commit[:12], w.gate, f"{w.path} {w.note}") for w in found]
    show(
        found,
        lambda: table([("TASK", "STATE", "BRANCH", "COMMIT", "GATE", "PATH"), *rows]) if found else "No workspaces.",
    )


@workspace.command()
@key_option
def clean(key: str | None) -> None:
    """Remove each kept one that now holds no uncommitted or unmerged work."""
    tasks = client().clean_workspaces(key=key)
    show(tasks, lambda: f"Looking at {len(tasks)}. `sisobus workspace list` will show what is left.")
