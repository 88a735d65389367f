"""Which events a reader of the log wants, and finding them in the history index."""

import re
from collections.abc import Sequence

from sisobus.domain.catalogue import EVENT_TYPES
from sisobus.domain.errors import Refused
from sisobus.domain.names import quoted, suggest
from sisobus.domain.state import State
from sisobus.store.index import Index
from sisobus.store.projection import Projection

PAGE_EVENTS = 256

_TYPES_CALLED = {
    called: [name for name in EVENT_TYPES if called in (name, name.partition(".")[0])]
    for whole in EVENT_TYPES
    for called in (whole, whole.partition(".")[0])
}


def _types(asked: str) -> list[str]:
    """`report.published` is one type; `message` is every type that starts with `message.`."""
    if types := _TYPES_CALLED.get(asked):
        return types
    families = sorted(name for name in _TYPES_CALLED if "." not in name)
    raise Refused(
        "unknown_type",
        f"No event type is called {quoted(asked)}.{suggest(asked, _TYPES_CALLED)} "
        f"Give a whole type, or one of: {', '.join(families)}.",
    )


def filters_for(type: str | None, agent: str | None) -> list[list[str]]:
    filters = [] if type is None else [sorted({name for asked in type.split(",") for name in _types(asked.strip())})]
    return filters if agent is None else [*filters, [agent]]


def is_on_the_log(agent: str, projection: Projection) -> bool:
    # Types, keys, marks and trails are terms of the index too.
    return not re.search(r"^[~#]|[. ]", agent) and bool(projection.index.find(agent, 0, 1))


def not_on_the_log(agent: str, state: State) -> Refused:
    hint = suggest(agent, state.agents)
    return Refused("unknown_agent", f"The log has nothing of {quoted(agent)}.{hint} Check the name.")


def check_on_the_log(agent: str | None, projection: Projection) -> None:
    if agent is not None and not is_on_the_log(agent, projection):
        raise not_on_the_log(agent, projection.state)


def matching(
    filters: list[list[str]], after: int, head: int, index: Index, without: str = "", most: int = PAGE_EVENTS
) -> tuple[list[int], int]:
    """A page of the seqs that have a term from each filter, and not the term `without`; and how far the search went."""
    found: list[Sequence[int]] = [
        sorted(seq for term in terms for seq in index.find(term, after, most))[:most] for terms in filters
    ] or [range(after + 1, after + 1 + most)]
    unwanted = index.find(without, after, most) if without else []
    upto = min([head, *[seqs[-1] for seqs in (*found, unwanted) if len(seqs) == most]])
    return sorted(seq for seq in set(found[0]).intersection(*found[1:]).difference(unwanted) if seq <= upto), upto
