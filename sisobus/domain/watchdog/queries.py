"""An agent's health, from what the log says and, where there is one, the verdict on its latest vitals."""

from datetime import datetime

from sisobus.domain.agents.state import Agent
from sisobus.domain.clock import seconds_until
from sisobus.domain.gates.standing import is_held
from sisobus.domain.messages.queries import unread
from sisobus.domain.restores.holds import is_on_hold
from sisobus.domain.state import State
from sisobus.domain.turns.words import AT_A_DIALOG
from sisobus.domain.watchdog.charts import Verdict
from sisobus.domain.watchdog.state import Condition


def _by_the_log(agent: Agent, state: State) -> tuple[Condition | None, str]:
    if agent.state in ("pulling", "starting", "closing"):
        return None, "it pulls its inbox, and has no pane" if agent.state == "pulling" else f"it is {agent.state}"
    if agent.state != "running":
        return ("gone", "its program is not running") if agent.state == "gone" else ("parked", "it has no process")
    turns, watch = state.turns[agent.name], state.watchdog.of(agent.name)
    if watch.wedged or watch.loop:
        return "wedged", "it was last seen to take no input"
    if turns.snag == AT_A_DIALOG:
        return "blocked", "it was last seen at a dialog"
    if watch.ping in unread(state, agent.name):
        return "stale", "it has not used its ping"
    if turns.answering or turns.handover:
        return "viable", "it is at work on its mail"
    if turns.rest_until:
        return "rate_limited", "its last turn died on a rate limit or an API error"
    return "idle", "no turn that mail began is open"


def condition_of(agent: Agent, state: State, verdict: Verdict | None = None) -> tuple[Condition | None, list[str]]:
    if verdict and agent.state == "running":
        return verdict.condition, verdict.evidence
    condition, evidence = _by_the_log(agent, state)
    return condition, [evidence]


def _in(seconds: float) -> str:
    return f"in {seconds:.0f} s" if seconds else "now"


def action_on(agent: Agent, condition: Condition | None, state: State, now: datetime) -> str:
    name, watch = agent.name, state.watchdog.of(agent.name)
    if watch.loop:
        return f"not restarted after {watch.failures} failures in a row; `sisobus restart {name} --now` tries again"
    if is_on_hold(state, name) and (watch.comeback or watch.plan or condition in ("parked", "stale", "wedged")):
        return "nothing is done until `sisobus release`"
    if watch.comeback:
        left = seconds_until(watch.comeback, now, watch.backoff)
        when = "when its pause or stop ends" if is_held(state, name) else _in(left)
        return f"to be restarted {when}" + f", after failure {watch.failures} in a row" * bool(watch.failures)
    if watch.wedged:
        return f"not restarted, since {watch.wedged}"
    if watch.plan:
        return f"to be restarted once it {'is at rest' if watch.plan.ready else 'has made a checkpoint'}"
    if condition == "stale" and watch.ping in unread(state, name):
        return "pinged once"
    if condition == "rate_limited" and state.turns[name].rest_until:
        return f"to be woken again {_in(state.turns[name].rest_left(now))}"
    return {"parked": "mail resumes it", "wedged": "left alone while nothing waits for it"}.get(condition or "", "")
