"""Issues, by way of the caller's own `gh` and its login."""

import subprocess
from collections.abc import Sequence

import msgspec

from sisobus.domain.errors import Refused
from sisobus.domain.tasks.commands import Issue


class _Label(msgspec.Struct):
    name: str


class _Issue(msgspec.Struct):
    number: int
    url: str
    title: str
    body: str | None = None
    labels: list[_Label] = []


def open_issues(repository: str | None, labels: Sequence[str], limit: int) -> list[Issue]:
    """Oldest first."""
    filters = [*([f"--repo={repository}"] if repository else []), *[f"--label={label}" for label in labels]]
    command = [
        "gh",
        "issue",
        "list",
        "--state=open",
        f"--limit={limit}",
        "--json=number,url,title,body,labels",
        *filters,
    ]
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=True)
        found = msgspec.json.decode(done.stdout, type=list[_Issue])
    except FileNotFoundError as error:
        raise Refused("no_gh", "GitHub's `gh` is not on PATH. Install it, and run `gh auth login`.") from error
    except subprocess.CalledProcessError as error:
        raise Refused(
            "gh_failed", f"`gh issue list` failed: {error.stderr.decode(errors='replace').strip()}"
        ) from error
    except msgspec.DecodeError as error:
        raise Refused(
            "gh_failed", f"`gh issue list` printed no list of issues ({error}). Check its version."
        ) from error
    found.sort(key=lambda issue: issue.number)
    return [Issue(one.url, one.title, one.body or "", [label.name for label in one.labels]) for one in found]
