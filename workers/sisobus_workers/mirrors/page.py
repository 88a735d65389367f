"""Rendering the team page into the data folder, from where the hub serves it."""

import time
from datetime import date

from sisobus.domain.mirrors import Reflected
from sisobus.pages import stored
from sisobus.pages.facts import gather
from sisobus.pages.team import team_page
from sisobus.transcripts.outgoing import redactor
from sisobus_workers.site import Site

READ_SECONDS = 60
SHORTEST_PAUSE = 1
PAUSE_PER_SECOND = 5
"""Less keeps a busy team's page fresher. More leaves more of the hub's time to sends."""


def reflect(site: Site, team: str, asked: bool) -> Reflected:
    began = time.monotonic()
    circumstances = stored.Circumstances.now(site.home, team)  # First, so that a change during the render shows.
    facts = gather(site.bus(team, READ_SECONDS), redactor(site.home, team))
    html = team_page(facts, date.fromisoformat(circumstances.day))
    stored.save(site.home, team, facts.status.seq, circumstances, html)
    return Reflected(pause=max(SHORTEST_PAUSE, PAUSE_PER_SECOND * (time.monotonic() - began)))
