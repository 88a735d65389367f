"""What one job has in hand: the work that the hub says is owed, and the means to record attempts at it."""

from sisobus.client.session import Session
from sisobus.config.home import Home
from sisobus.domain.agents.state import Agent, Launch
from sisobus.domain.effects.work import Begin, Begun, Fail, Work
from sisobus.domain.ids import life_tag
from sisobus_workers.panes.tmux import Tmux


class Job:
    def __init__(self, bus: Session, tmux: Tmux, installation: str, team: str, work: Work) -> None:
        self.bus, self.tmux, self.team, self.work, self.ref = bus, tmux, team, work, work.ref
        self.home: Home = bus.home
        self.tag = life_tag(installation, team, work.ref.agent, work.ref.life)
        self.every_life = life_tag(installation, team, work.ref.agent, "")
        self._attempt = work.attempt.seq if work.attempt else None

    @property
    def agent(self) -> Agent:
        assert self.work.agent is not None
        return self.work.agent

    @property
    def launch(self) -> Launch:
        assert self.agent.launch is not None
        return self.agent.launch

    def begin(self, mark: str = "") -> Begun:
        begun = self.bus.call(Begin(self.ref, mark))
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
