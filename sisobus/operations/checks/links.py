from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from sisobus.client.sync import Client
from sisobus.domain.links.commands import ListLinks
from sisobus.domain.teams.state import Manifest
from sisobus.operations.checks import Check, is_first_team

LONG_WAIT = timedelta(days=1)
"""A laptop that sleeps for a night is nothing to mend."""


def check(bus: Client, manifest: Manifest) -> Iterator[Check]:
    if not is_first_team(bus):
        return
    for link in bus.call(ListLinks()):
        name, facts = f"link {link.name}", f"{link.state}, with a backlog of {link.backlog:,}"
        if link.trouble:
            yield Check(name, "fail" if link.state == "refused" else "warn", f"{facts}. {link.trouble}")
        elif link.oldest and datetime.now(UTC) - link.oldest > LONG_WAIT:
            advice = f"Start the hub there, or give the mail up with `sisobus link remove {link.name}`."
            yield Check(name, "warn", f"{facts} since {link.oldest.astimezone():%F}. {advice}")
        elif link.last_contact is None and link.address is None:
            yield Check(name, "warn", "It has never called. Run `sisobus link add` on the other machine.")
        else:
            yield Check(name, "ok", facts)
