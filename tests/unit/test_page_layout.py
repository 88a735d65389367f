"""The chart's geometry, long and marked text, and the seal on a render."""

from datetime import date, timedelta

import pytest

from sisobus.domain.usage.spend import Figures
from sisobus.pages.chart import HEIGHT, MOST_BARS, chart
from sisobus.pages.edition import is_untouched_render, seal
from sisobus.pages.prose import MOST_CHARACTERS, prose

TODAY = date(2027, 3, 10)


def days(*rows):
    return {str(TODAY - timedelta(ago)): Figures(1, 1, 0, 0, usd, 1, unpriced) for ago, usd, unpriced in rows}


def test_bars_are_to_scale_and_a_day_without_use_leaves_a_gap():
    drawn = chart(days((3, 10, 0), (1, 40, 0), (0, 20, 0)), TODAY, 30)
    assert [(bar.label, bar.height) for bar in drawn.bars] == [("Mar 7", 37.5), ("Mar 9", 150), ("Mar 10", 75)]
    first, second, third = (bar.x for bar in drawn.bars)
    assert second - first == pytest.approx(2 * (third - second), abs=0.05)
    assert (drawn.lines[-1], drawn.budget) == ((HEIGHT, "$40"), 112.5)


def test_unpriced_use_is_never_an_amount():
    drawn = chart(days((1, None, 2), (0, None, 2)), TODAY, 200)
    assert ([(bar.amount, bar.unpriced) for bar in drawn.bars], drawn.lines) == ([("unpriced", True)] * 2, [])
    assert chart(days((0, 3, 1)), TODAY, 200).bars[0].amount == "$3.00 + unpriced"


@pytest.mark.parametrize("span", [45, 46, 315, 316, 4000])
def test_a_long_history_is_summed_into_few_bars_and_loses_nothing(span):
    drawn = chart(days(*[(ago, 1, 0) for ago in range(span)]), TODAY, 200)
    assert len(drawn.bars) <= MOST_BARS and sum(float(bar.amount[1:]) for bar in drawn.bars) == span
    assert all(0 <= bar.x <= 100 - drawn.bar_width and 0 < bar.height <= HEIGHT for bar in drawn.bars)


def test_a_passage_is_shown_only_where_the_redacted_text_has_it():
    assert prose("Do a. Do b. Do c.", ["Do b."]).pieces == ["Do a. ", "Do b.", " Do c."]
    assert prose("Use [redacted secret] now", ["half-of-it now"]).pieces == ["Use [redacted secret] now"]


def test_a_long_text_is_folded_at_what_was_missed_and_says_what_it_leaves_out():
    assert prose("Done. " * 100 + "Not this.", ["Not this."]).preview == "Not this.\u2026"
    endless = prose("x" * (MOST_CHARACTERS + 7))
    assert (len(endless.preview), endless.left_out) == (281, 7)


def test_a_render_is_known_after_a_checkout_but_not_after_an_edit():
    _, page = seal(b'<meta name="sisobus-team-page" content="">\n<p>Words</p>\n')
    assert is_untouched_render(page) and is_untouched_render(b"\xef\xbb\xbf" + page.replace(b"\n", b"\r\n"))
    assert not is_untouched_render(page.replace(b"Words", b"Mine")) and not is_untouched_render(b"<p>Words</p>")
