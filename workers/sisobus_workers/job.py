"""What one job has in hand: the work that the hub says is owed, and the means to record attempts at it."""

import math
import time
from pathlib import Path

from sisobus.domain.agents.state import Agent, Launch
from sisobus.domain.effects.work import Begin, Begun, Fail, Work
from sisobus_workers.panes.host import PaneHost
from sisobus_workers.site import Site


class Job:
    def __init__(self, site: Site, team: str, work: Work) -> None:
        self.site, self.team, self.work, self.ref = site, team, work, work.ref
        self.bus = site.bus(team)
        self.pause: float | None = None
        """Set it when nothing can change for a while, so that the next job comes no sooner."""
        self._attempt = work.attempt.seq if work.attempt else None

    @property
    def agent(self) -> Agent:
        assert self.work.agent is not None
        return self.work.agent

    @property
    def launch(self) -> Launch:
        assert self.agent.launch is not None
        return self.agent.launch

    @property
    def host(self) -> PaneHost:
        return self.site.host(self.launch.place)

    @property
    def tag(self) -> str:
        return self.site.tag(self.team, self.agent.name, self.agent.life_id)

    @property
    def every_life(self) -> str:
        return self.site.tag(self.team, self.agent.name, "")

    @property
    def memo(self) -> Path:
        """A file in which one job can leave a word for the next. It need not outlast the machine."""
        return Path(self.site.home.file("locks", self.team, f"{self.ref.agent}.memo"))

    def age_of_memo(self, word: str) -> float | None:
        """In seconds, if that is what it says. One that a clock going back has put in the future is old."""
        if not self.memo.exists() or self.memo.read_text() != word:
            return None
        age = time.time() - self.memo.stat().st_mtime
        return age if age >= 0 else math.inf

    def begin(self, mark: str = "", only_urgent: bool = False) -> Begun:
        begun = self.bus.call(Begin(self.ref, mark, only_urgent))
        self._attempt = begun.attempt
        return begun

    def fail(self, reason: str, maybe_sent: bool = True) -> None:
        self.bus.call(Fail(self.ref, self._attempt, reason, maybe_sent))

    def begin_or_take_over(self) -> Begun | None:
        """For work that is safe to repeat. An attempt whose worker died counts as failed, so repeats are bounded."""
        if self.work.attempt and not self.work.attempt.failed:
            self.fail("The worker stopped in the middle of the attempt.")
            return None
        return self.begin()
