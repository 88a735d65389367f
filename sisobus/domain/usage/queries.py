"""Cost, grouped."""

from collections.abc import Iterable, Iterator, Sequence

from sisobus.domain.state import State
from sisobus.domain.usage.commands import Cost, Grouping
from sisobus.domain.usage.spend import Figures, Spend, total
from sisobus.domain.usage.stops import meter_of


def context_of(name: str, state: State) -> int | None:
    meter = meter_of(name, state)
    return meter.context if meter and (meter.session or meter.spend.requests) else None


def resident_tokens(state: State) -> int:
    return sum(context_of(name, state) or 0 for name, agent in state.agents.items() if agent.in_a_pane)


def _rows(by: Grouping, state: State, prefix: str) -> Iterator[tuple[str, Spend]]:
    usage = state.usage
    if by in ("model", "role", "team"):
        for role, models in usage.roles.items():
            yield from (({"model": model, "role": role}.get(by, state.team), spend) for model, spend in models.items())
    elif by == "day":
        yield from usage.days.items()
    else:
        table = {"agent": usage.agents, "task": usage.tasks}.get(by, usage.intents)
        yield from ((prefix + name, spend) for name, spend in table.items())


def _grouped(by: Grouping, states: Sequence[State], every: bool) -> dict[str, Spend]:
    groups: dict[str, Spend] = {}
    for state in states:
        for name, spend in _rows(by, state, f"{state.team}/" * every):
            groups.setdefault(name, Spend()).add(spend)
    return groups


def _figures(rows: Iterable[tuple[str, Spend]]) -> dict[str, Figures]:
    return {name: Figures.of(spend) for name, spend in rows}


def cost(by: Grouping, states: Sequence[State], today: str, every: bool = False) -> Cost:
    models, groups = _grouped("model", states, every), _grouped(by, states, every).items()
    return Cost(
        usd=total(models.values()).usd,
        models=_figures(sorted(models.items())),
        groups=_figures(sorted(groups) if by == "day" else sorted(groups, key=lambda row: -row[1].nanos)),
        today=Figures.of(total(state.usage.days.get(today, Spend()) for state in states)),
        skipped_records=sum(state.usage.skipped for state in states),
    )
