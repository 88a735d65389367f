"""Screens as the three harnesses draw them, cut down to what matters."""

import pytest

from sisobus_workers.harnesses import HARNESSES
from sisobus_workers.harnesses.typing import shows

RULE, DIM, PLAIN, CURSOR = "─" * 40, "\x1b[2m", "\x1b[0m", "\x1b[7m"
CLAUDE, CODEX = "\u276f\xa0", "\u203a "
MAIL = "[sisobus m1-ab report from ada]\nIt is live.\n[sisobus end m1-ab]"


class Showing:
    def __init__(self, *rows):
        self.rows = rows

    def screen(self, styled=False):
        return "\n".join(self.rows)


def boxed(*rows, above=()):
    return Showing(*above, f"{RULE} labs-zero ─", *rows, RULE, "  a footer", "")


@pytest.mark.parametrize(
    ("harness", "screen", "box"),
    [
        ("claude", boxed(f"{CLAUDE}{CURSOR} {PLAIN}", above=["\u276f an earlier prompt"]), ""),
        ("claude", boxed(f"{CLAUDE}{CURSOR}P{PLAIN}{DIM}ress up to edit queued messages{PLAIN}"), ""),
        ("claude", boxed(f"{CLAUDE}{CURSOR}y{PLAIN}"), "y"),
        ("claude", boxed(f"{CLAUDE}/mo{DIM}del{PLAIN}"), "/model"),
        ("claude", boxed(f"{CLAUDE}{DIM}[Pasted text #1 +9 lines]{PLAIN}"), "[Pasted text #1 +9 lines]"),
        ("claude", boxed(CLAUDE, ""), "\n"),
        ("claude", boxed("! ls"), None),
        ("claude", boxed(CLAUDE, above=[RULE, " Anything at all?"]), None),
        ("claude", boxed(CLAUDE, above=[" \u276f 1. Yes", " tab to amend · esc to cancel"]), None),
        ("claude", boxed(CLAUDE, above=["  \u276f npm test", "✻ Cooked for 0s"]), ""),
        ("claude", Showing(RULE, CLAUDE, RULE, *["  a status line"] * 6), ""),
        ("codex", boxed(f"{CODEX}{DIM}Ask Codex to do anything{PLAIN}"), ""),
        ("codex", boxed(f"{CODEX}Ask Codex to do anything"), "Ask Codex to do anything"),
        ("codex", Showing("Would you like to run this?", f"{CODEX}1. Yes, proceed (y)"), None),
        ("pi", boxed(f"{CURSOR} {PLAIN}"), ""),
        ("pi", Showing(RULE, "", RULE, *["a menu under it"] * 13), None),
        ("pi", Showing("$ "), None),
    ],
)
def test_what_the_box_holds(harness, screen, box):
    assert HARNESSES[harness].box(screen) == box


@pytest.mark.parametrize(
    ("box", "ours"),
    [
        (MAIL.replace("\n", "\n  "), True),
        ("live.\n[sisobus end\n  m1-ab]", True),
        ("[Pasted text #7 +2 lines]", True),
        ("[paste #1 +3 lines]", True),
        (f"[Pasted Content {len(MAIL)} chars]", True),
        ("[Pasted text #7 +40 lines]", False),
        ("[Pasted text #7 +2 lines] and my words", False),
        (f"my words {MAIL}", False),
        (f"{MAIL} my words", False),
        ("]", False),
        ("", False),
    ],
)
def test_enter_is_pressed_only_on_our_own_paste(box, ours):
    assert shows(box, MAIL) == ours
