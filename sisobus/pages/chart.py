"""Cost over time, as bars. Places across are percentages and heights are pixels, so labels never scale."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import date, timedelta

from msgspec import Struct

from sisobus.domain.usage.spend import Figures, dollars

HEIGHT = 150
FEWEST_BARS = 14
MOST_BARS = 45
LABELS = 4


class Bar(Struct, frozen=True):
    label: str
    amount: str
    x: float
    height: float
    unpriced: bool
    is_latest: bool


class Chart(Struct, frozen=True):
    days_a_bar: int
    bars: list[Bar]
    """Only those in which anything was used."""
    bar_width: float
    lines: list[tuple[float, str]]
    """The height of each, and its amount."""
    labels: list[tuple[float, str]]
    budget: float | None
    """Its height, if it is on the scale."""
    height: int = HEIGHT


def _named(day: date, today: date) -> str:
    return f"{day:%b} {day.day}" + (f", {day.year}" if abs((today - day).days) > 300 else "")


def _step(most: float) -> float:
    """A round amount of which at most four reach `most`."""
    unit = 10.0 ** math.floor(math.log10(max(most / 4, 0.01)))
    return next(unit * factor for factor in (1, 2, 5, 10) if unit * factor * 4 >= most)


def _priced(days: Sequence[Figures]) -> float | None:
    amounts = [day.usd for day in days if day.usd is not None]
    return sum(amounts) if amounts else None


def chart(by_day: Mapping[str, Figures], today: date, day_budget: float) -> Chart | None:
    if not (days := {date.fromisoformat(day): figures for day, figures in by_day.items()}):
        return None
    last = max(today, *days)
    span = (last - min(days)).days + 1
    size = 1 if span <= MOST_BARS else 7 * math.ceil(span / 7 / MOST_BARS)
    count, periods = max(FEWEST_BARS, math.ceil(span / size)), defaultdict[int, list[Figures]](list)
    for day, figures in sorted(days.items()):
        periods[(last - day).days // size].append(figures)
    most = max(_priced(period) or 0 for period in periods.values())
    step, slot = _step(most), 100 / count
    steps = math.ceil(most / step)
    scale = HEIGHT / (steps * step) if steps else 0

    def ending(back: int, days_before: int = 0) -> str:
        return _named(last - timedelta(min(back * size + days_before, last.toordinal() - 1)), today)

    def bar(back: int, period: list[Figures]) -> Bar:
        usd, unpriced = _priced(period), sum(day.unpriced_tokens for day in period)
        return Bar(
            label=ending(back) if size == 1 else f"{ending(back, size - 1)} to {ending(back)}",
            amount=dollars(usd, unpriced),
            x=round((count - back - 0.85) * slot, 2),
            height=round(max(usd * scale, 1.5), 1) if usd else 0,
            unpriced=unpriced > 0,
            is_latest=back == 0,
        )

    return Chart(
        days_a_bar=size,
        bars=[bar(back, period) for back, period in periods.items()],
        bar_width=round(slot * 0.7, 2),
        lines=[(round(n * step * scale, 1), dollars(n * step).removesuffix(".00")) for n in range(1, steps + 1)],
        labels=[
            (round((count - back - 0.5) * slot, 2), ending(back)) for back in range(0, count, math.ceil(count / LABELS))
        ],
        budget=round(day_budget * scale, 1) if size == 1 and 0 < day_budget * scale <= HEIGHT else None,
    )
