"""A thread of the slow worker, so it costs no process and never stands before a delivery.

How far it has read is only in its memory. After any trouble it reads again from the start, and the hub drops
what it already has.
"""

import logging
import time
from contextlib import suppress
from functools import cache

from sisobus.client.session import Session
from sisobus.config.processes import has_ended
from sisobus.domain.errors import NotNow, SisobusError, Unauthenticated
from sisobus.domain.usage.commands import AskForLook, Lead, NextRound, RecordTrouble, TeamLeads
from sisobus.transcripts.prices import PriceList
from sisobus_workers.following.conversation import Conversation
from sisobus_workers.following.layouts import Layout
from sisobus_workers.site import Site

logger = logging.getLogger(__name__)

HUB_SECONDS = 30
RETRY_SECONDS = 5
PATIENCE = 3
"""Failures in a row before the operator is told."""
PARKED = 200
"""Conversations that have ended and are still remembered, so that a resume need not read them again."""


class Follower:
    def __init__(self, site: Site) -> None:
        self._site, self._prices, self._bus = site, PriceList(), cache(self._connect)
        self._conversations: dict[tuple[str, int, str], Conversation] = {}
        self._troubles: dict[tuple[str, str], tuple[float, int]] = {}

    def _connect(self, team: str | None) -> Session:
        return Session(team, self._site.setup.token, home=self._site.home.path, timeout=HUB_SECONDS, autostart=False)

    def run(self) -> None:
        while True:
            try:
                due = self._bus(None).call_once(NextRound(self._site.setup.host))
            except Exception as error:
                if not isinstance(error, (NotNow, Unauthenticated)):
                    logger.exception("Could not ask which transcripts to follow")
                time.sleep(0.5)
                continue
            for slug, agent, pid in due.lives:
                if has_ended(pid):
                    with suppress(SisobusError):
                        self._bus(slug).call_once(AskForLook(agent))
            leads = [(team, lead) for team in due.teams for lead in team.leads]
            for team, lead in leads:
                self._try(team, lead, due.awaited)
            for key in list(self._conversations)[: -len(leads) - PARKED]:
                del self._conversations[key]

    def _try(self, team: TeamLeads, lead: Lead, awaited: bool) -> None:
        retry_at, failures = self._troubles.get(name := (team.team, lead.id), (0, 0))
        if time.monotonic() < retry_at:
            return
        trouble = ""
        try:
            self._follow(team, lead, awaited)
            self._troubles.pop(name, None)
        except Exception as error:
            self._troubles[name] = time.monotonic() + min(0.25 * 2 ** min(failures, 8), RETRY_SECONDS), failures + 1
            if not failures:
                logger.exception("Could not follow the transcript of %s/%s", team.team, lead.agent)
            if failures < PATIENCE:
                return
            trouble = str(error) or repr(error)
        if bool(trouble) != bool(lead.followed.trouble):
            with suppress(SisobusError):
                self._bus(team.team).call(RecordTrouble(lead.id, trouble))

    def _follow(self, team: TeamLeads, lead: Lead, awaited: bool) -> None:
        key, bus = (team.team, team.loads, lead.id), self._bus(team.team)
        conversation = self._conversations.pop(key, None)  # It goes back only if all of this succeeds.
        conversation = conversation or Conversation(bus, Layout(self._site, team.team, lead), self._prices)
        conversation.catch_up(lead, team, awaited or lead.ended)
        if lead.ended:
            conversation.finish(lead)
        self._conversations[key] = conversation
