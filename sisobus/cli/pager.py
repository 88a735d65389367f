import click

from sisobus.cli.common import Group, client, show, table
from sisobus.domain.pager.commands import PagerStatus, ShowPager, TryPager


@click.group(cls=Group)
def pager() -> None:
    """Check how you are paged. Start the hub with SISOBUS_PAGER_URL or SISOBUS_PAGER_COMMAND to set that."""


def _describe(found: PagerStatus) -> str:
    return table(
        [
            ("pager", " and ".join(found.channels) or "off"),
            ("last page", f"{found.last_sent.astimezone():%F %T}" if found.last_sent else "none"),
            *[
                ("owed", f"{one.id} of {one.team}, since {one.at.astimezone():%F %T}. {one.trouble or ''}")
                for one in found.owed
            ],
        ]
    )


@pager.command()
def status() -> None:
    """Show which pagers are set, and the pages that they have not taken yet."""
    found = client().call(ShowPager())
    show(found, lambda: _describe(found))


@pager.command()
def test() -> int:
    """Send a test page. Exits with 1 unless every pager took it."""
    tries = client().call_once(TryPager())
    show(tries, lambda: table((one.channel, one.trouble or "took the page") for one in tries))
    return int(any(one.trouble for one in tries))
