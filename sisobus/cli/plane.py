import click

from sisobus.cli.common import Group, client, key_option, seconds_option, show
from sisobus.domain.names import some
from sisobus.domain.plane.commands import PlaneStatus


@click.group(cls=Group)
def plane() -> None:
    """Intents and tasks as work items in Plane. `tracker` in team.yaml names the project."""


@plane.command()
@click.argument("ids", metavar="INTENT...", nargs=-1, required=True)
@seconds_option("--wait", 5, "For their keys. The items are made after that too.")
@key_option
def add(ids: tuple[str, ...], wait: float, key: str | None) -> None:
    """Make intents work items, with the label `intent`. Tasks that cite one share its item."""
    picked = client().pick_intents(ids, wait, key=key)
    later = "will get its item when Plane takes it. `sisobus plane status` says how that stands."
    show(
        picked, lambda: "\n".join(f"{one.id} {f'is {one.plane}: {one.url}' if one.plane else later}" for one in picked)
    )


@plane.command()
@click.argument("item", metavar="KEY")
@click.option("--domain", metavar="NAME", help="A wave gives it to this domain's owner.")
@click.option("--repository", metavar="NAME", help="It gets a workspace in this one.")
@click.option("--member", metavar="NAME", help="A wave gives it to this member or agent.")
@key_option
def take(item: str, domain: str | None, repository: str | None, member: str | None, key: str | None) -> None:
    """Add a task for an existing work item, such as LABS-13, with its title and description."""
    task = client().take_item(item, domain, repository, member, key=key)
    show(task, lambda: f"{task.plane} is {task.id}: {task.title}")


def _describe(found: PlaneStatus) -> str:
    lines = [
        f"Project {found.project} at {found.url}. Items followed: {found.items:,}. Owed: {found.owed:,}.",
        found.trouble,
        found.rest_seconds and f"Plane's rate limit is used up. The sync goes on in {found.rest_seconds} s.",
        found.dead_letters and f"Given up: {found.dead_letters}. See `sisobus dead-letters`; `plane sync` tries again.",
        found.gone and f"Deleted or archived: {some(found.gone)}",
        found.twins and f"Found as twins: {some(found.twins)}",
    ]
    return "\n".join(line for line in lines if isinstance(line, str))


@plane.command()
@seconds_option("--wait", 120, "The sync goes on after that.")
@key_option
def sync(wait: float, key: str | None) -> None:
    """Read every item now, try again what was given up, and wait until nothing is owed. It also runs by itself."""
    found = client().sync_plane(wait, key=key)
    show(found, lambda: _describe(found))


@plane.command()
def status() -> None:
    """Show what is followed, what is owed, and why Plane cannot be used if that is so."""
    found = client().plane_status()
    show(found, lambda: _describe(found))
