"""Screenshots as the evidence of a handoff."""

from collections.abc import Sequence
from contextlib import suppress

from sisobus.domain.browser.commands import Screenshot
from sisobus.domain.browser.events import ScreenshotTaken, screenshot_mark, screenshot_path
from sisobus.domain.errors import Refused
from sisobus.domain.ids import id_of
from sisobus.domain.messages.decide import cited
from sisobus.domain.names import quoted
from sisobus.domain.registry import Context
from sisobus.domain.state import State


def cited_screenshot(id: str, state: State, context: Context) -> ScreenshotTaken:
    with suppress(Refused):
        if isinstance(event := cited(id, state, context), ScreenshotTaken):
            return event
    raise Refused(
        "unknown_screenshot",
        f"The team has no screenshot {quoted(id)}. Give the whole id, as `sisobus browse screenshot` printed it.",
    )


def described(taken: ScreenshotTaken, folder: str, state: State, context: Context) -> Screenshot:
    return Screenshot(id_of(taken), context.text(state, taken.seq), taken.sha256, screenshot_path(folder, taken.sha256))


def check_required(shots: Sequence[ScreenshotTaken], briefed: int | None, state: State, context: Context) -> None:
    """Work that no brief began has no known start, so there a screenshot counts unless a handoff has had it."""
    agent, browser = state.agents[context.caller.name], state.manifest.browser
    if agent.role != "owner" or not (browser and browser.require_screenshot):
        return
    own = [shot for shot in shots if shot.actor == agent.name and shot.seq > (briefed or agent.added)]
    if not any(briefed or not context.marked.get(screenshot_mark(id_of(shot))) for shot in own):
        raise Refused(
            "screenshot_required",
            "This team's handoffs need a screenshot that you took for this job. Show the result with `sisobus browse "
            "open URL`, run `sisobus browse screenshot`, and give its id to `sisobus handoff --screenshot ID`.",
        )
