"""Guarded typing into a known harness. Each key is sent only after a look at the screen."""

import re
import time
from collections.abc import Callable

from sisobus_workers.harnesses.base import Harness
from sisobus_workers.harnesses.screens import LABEL
from sisobus_workers.seat import Seat

PAINT_SECONDS = 0.25
"""A harness that takes longer to show a key is left to the next job."""


def obstacle(harness: Harness, seat: Seat) -> str | None:
    if not seat.takes_keys():
        return "someone is scrolling its pane, or another program has its terminal"
    box = harness.box(seat)
    if box is None:
        return "its screen is not recognised"
    return "its input box holds a draft" if box else None


def shows(box: str | None, text: str) -> bool:
    """Whether a box holds this text and nothing else. Of a long paste it shows only a count."""
    if not box or not box.strip():
        return False
    if LABEL.sub("", box).strip():
        # A box wraps its lines, and a tall one scrolls to their end.
        return "".join(text.split()).endswith(shown := "".join(box.split())) and "[sisobusend" in shown
    counts = [int(count) for count in re.findall(r"(\d+)\s+(?:lines|chars)", box)]
    # A host may paste a huge text in pieces, and harnesses differ on whether a last line counts.
    return sum(counts) == len(text) or 0 <= sum(counts) - text.count("\n") <= len(counts)


def holds_only(box: str | None, ids: list[str]) -> bool:
    """Whether a box holds whole envelopes of this mail, and nothing around them."""
    ours = "|".join(map(re.escape, ids))
    return bool(ids and re.fullmatch(rf"\[sisobus(?:{ours}).*\[sisobusend(?:{ours})\]", "".join((box or "").split())))


def paste(harness: Harness, seat: Seat, text: str) -> bool:
    """False if the box does not show it yet."""
    seat.host.paste(seat.pane, text.encode())
    return _soon(lambda: shows(harness.box(seat), text))


def submit(harness: Harness, seat: Seat, text: str) -> bool:
    """False if the box has not let go of it yet."""
    if not (seat.takes_keys() and shows(harness.box(seat), text)):
        return False
    seat.host.press(seat.pane, "Enter")
    return _soon(lambda: harness.box(seat) == "")


def _soon(test: Callable[[], bool]) -> bool:
    deadline = time.monotonic() + PAINT_SECONDS
    while not test():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.02)
    return True
