from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from sisobus.client.sync import Client
from sisobus.domain.names import some
from sisobus.domain.restores.commands import ShowBackups, ShowHold, TakeCut
from sisobus.domain.teams.state import Manifest
from sisobus.operations.checks import Check, is_first_team

OLD = timedelta(days=7)
WORTH_KEEPING = 1000
"""Events. An installation that is only being tried out is not nagged."""


def check(bus: Client, manifest: Manifest) -> Iterator[Check]:
    if reason := bus.call(ShowHold()).reason:
        advice = f"See `sisobus release --team {bus.team} --dry-run`."
        yield Check(f"hold {bus.team}", "warn", f"It {reason}, and its effects are held. {advice}")
    if not is_first_team(bus):
        return
    found = bus.call(ShowBackups())
    if found.suspended:
        advice = "`sisobus release --token NAME` readmits one, and `sisobus token revoke NAME` ends it."
        yield Check("tokens", "warn", f"Suspended: {some(found.suspended)}. {advice}")
    events, last = sum(head.seq for head in bus.call(TakeCut()).heads.values() if head), found.last
    since = events - (last.events if last else 0)
    facts = f"The last is {last.file}, of {last.at.astimezone():%F %H:%M}." if last else "The log records none."
    if since > WORTH_KEEPING and (last is None or datetime.now(UTC) - last.at > OLD):
        yield Check("backup", "warn", f"{facts} {since:,} events may be in none. Run `sisobus backup FILE`.")
    else:
        yield Check("backup", "ok", facts)
