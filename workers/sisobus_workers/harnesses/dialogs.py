"""The dialogs that a harness may put up before it is ready."""

import time
from pathlib import Path

from sisobus.domain.agents.state import Launch
from sisobus_workers.harnesses.base import CannotStart, Dialog
from sisobus_workers.harnesses.screens import find_box
from sisobus_workers.seat import Seat

STABLE_SECONDS = 0.3
"""For its first 160 ms, Claude Code's trust dialog takes a key and then snaps back to "No, exit"."""
SELECTED = ("\u276f", "\u203a")


def answer(seat: Seat, known: tuple[Dialog, ...], launch: Launch) -> bool:
    """Take one step in the dialog that is up, if any. The next job sees what that did."""
    screen = seat.screen() if known else ""
    dialog = next((dialog for dialog in known if dialog.title in screen), None)
    # A resumed conversation may merely quote a dialog, and then has an input box under it.
    if dialog is None or find_box(screen, ""):
        return False
    time.sleep(STABLE_SECONDS)
    if seat.screen() != screen:
        return True
    folder = Path(launch.cwd).resolve()
    if dialog.accept is None or not any(folder.is_relative_to(Path(named).resolve()) for named in launch.trusted):
        raise CannotStart(dialog.refusal.format(folder=launch.cwd))
    rows = [row.strip() for row in screen.split("\n")]
    selected = max((at for at, row in enumerate(rows) if row.startswith(SELECTED)), default=None)
    wanted = max((at for at, row in enumerate(rows) if row.endswith(dialog.accept)), default=None)
    if selected is not None and wanted is not None:
        seat.host.press(seat.pane, "Enter" if selected == wanted else "Down" if selected < wanted else "Up")
    return True


def trust(title: str, accept: str) -> Dialog:
    refusal = (
        "It asks whether to trust {folder}. To say yes, the operator can name the folder with --cwd, "
        "or list it under `folders` in team.yaml."
    )
    return Dialog(title, refusal, accept)


def for_a_person(footer: str, program: str) -> Dialog:
    """Any other question, such as a review of hooks. Its answer would change the user's own settings."""
    return Dialog(
        footer, f"It asks a question that sisobus does not answer. Run `{program}` in {{folder}} once, and answer it."
    )
