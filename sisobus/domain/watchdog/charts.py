"""From a run of vitals to a verdict. Charts are only in the hub's memory, so a new hub begins by suspecting nobody."""

from msgspec import Struct

from sisobus.domain.teams.state import Periods
from sisobus.domain.watchdog.commands import Vitals
from sisobus.domain.watchdog.state import Condition

LOOKS = 3
"""No period is over before this many looks agree, however far apart they were."""
SPINNING = 3
"""An agent of which only the screen moves gets this many times as long before it is stale."""
DIALOG_SECONDS = 30


class Run(Struct, frozen=True):
    """For how long something has been seen to hold."""

    seconds: float = 0
    looks: int = 1

    def then(self, holds: bool, seconds: float) -> "Run":
        return Run(self.seconds + seconds, self.looks + 1) if holds else Run()

    def has_lasted(self, seconds: float, looks: int = LOOKS) -> bool:
        return 0 < seconds <= self.seconds and self.looks >= looks

    def __str__(self) -> str:
        return f"{self.seconds:.0f} s" if self.seconds < 120 else f"{self.seconds / 60:.0f} min"


class Chart(Struct, frozen=True):
    vitals: Vitals
    same: Run = Run()
    """Its sight, transcript and tool call."""
    still: Run = Run()
    """Those, and its screen."""
    deaf: Run = Run()
    """Still, and taking no input."""


class Verdict(Struct, frozen=True):
    condition: Condition
    evidence: list[str]
    lasting: bool = False
    """It has held for long enough to act on."""


def advance(chart: Chart | None, vitals: Vitals, seconds: float, periods: Periods) -> Chart:
    if chart is None:
        return Chart(vitals)
    # A longer gap means that the machine slept or the hub stood still, and then the agent may have too.
    seconds, last = max(0, min(seconds, 2 * periods.check_seconds)), chart.vitals
    same = (last.sight, last.progress, last.call) == (vitals.sight, vitals.progress, vitals.call)
    still = same and last.screen == vitals.screen
    return Chart(
        vitals,
        chart.same.then(same, seconds),
        chart.still.then(still, seconds),
        chart.deaf.then(still and bool(last.deaf and vitals.deaf), seconds),
    )


def judge(chart: Chart, periods: Periods, dialog_seconds: float, is_program: bool) -> Verdict:
    vitals, stale = chart.vitals, periods.stale_minutes * 60
    asides = [vitals.deaf, "someone is looking at its pane" * vitals.watched]
    work = [f"its call of {vitals.call} has not returned" * bool(vitals.call), vitals.process]

    def verdict(condition: Condition, *evidence: str, lasting: bool = False) -> Verdict:
        return Verdict(condition, [line for line in (*evidence, *asides) if line], lasting)

    # A script reads nothing while it waits for its child, and that is how it should be.
    if chart.deaf.has_lasted(periods.wedged_minutes * 60) and not (is_program and vitals.process):
        return verdict("wedged", f"it has taken no input and shown no change for {chart.deaf}", *work, lasting=True)
    if vitals.sight == "blocked":
        lasting = chart.same.has_lasted(dialog_seconds, looks=2)
        return verdict("blocked", "a dialog is open", vitals.detail, lasting=lasting)
    if vitals.sight == "failed":
        return verdict("rate_limited", "its last turn died on a rate limit or an API error", vitals.detail)
    if vitals.sight == "idle" and not (is_program and vitals.process):
        return verdict("idle", "it is asleep" if is_program else "its last turn has ended", vitals.process)
    if any(work):
        return verdict("viable", *work, f"it has been quiet for {chart.same}" * (chart.same.looks > 1))
    if vitals.retrying:
        return verdict("rate_limited", "its screen says that it is trying a request again")
    if chart.still.has_lasted(stale) or (vitals.deaf and vitals.sight == "unknown"):
        # A ping could not reach one that is deaf, and would itself be the waiting mail for which that is restarted.
        return verdict(
            "stale", f"nothing has changed for {chart.still}, and no tool is running", lasting=not vitals.deaf
        )
    if chart.same.has_lasted(SPINNING * stale):
        return verdict(
            "stale", f"only its screen has changed for {chart.same}, and no tool is running", lasting=not vitals.deaf
        )
    quiet = f"it has made no progress for {chart.same}" * (chart.same.looks > 1)
    return verdict("viable", "it is running" if is_program else "it is in a turn", vitals.detail, quiet)
