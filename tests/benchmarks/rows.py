"""What is measured, beside whom, and the ratio to reach."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from tests.benchmarks import cao, cost, floors, hcom, ours, resting, sourcing

CAO = "cli-agent-orchestrator"


class Contender(NamedTuple):
    start: Callable
    package: str | None = None


class Row(NamedTuple):
    title: str
    unit: str
    contenders: dict[str, Contender]
    ratios: list[tuple[str, str | None, float | None]]
    """Ours, the peer, and the target for ours / peer: the least for a rate, otherwise the most.

    With no peer, the target is for our own figure.
    """


def _cold(what, unit, figure, target):
    cold = partial(cost.cold, figure=figure)
    contenders = {
        "sisobus": Contender(partial(cold, program=cost.sisobus)),
        "ccusage": Contender(partial(cold, program=cost.ccusage), "ccusage"),
    }
    if figure == "memory":
        contenders["sisobus on 50 MB"] = Contender(partial(cold, program=cost.sisobus, size=50 * cost.MB))
    return Row(f"Cost of 500 MB of transcripts, cold: {what}", unit, contenders, [("sisobus", "ccusage", target)])


ROWS = {
    "send": Row(
        "Send through the API, one client",
        "messages/s",
        {
            "sisobus": Contender(partial(ours.send, clients=1, messages=1500)),
            "CAO": Contender(partial(cao.send, clients=1, messages=150), CAO),
            "bare XADD": Contender(floors.xadd),
        },
        [("sisobus", "CAO", 10), ("sisobus", "bare XADD", None)],
    ),
    "send-50": Row(
        "Send through the API, 50 clients",
        "messages/s",
        {
            "sisobus": Contender(partial(ours.send, clients=50, messages=10_000)),
            "CAO": Contender(partial(cao.send, clients=50, messages=250), CAO),
            "bare XADD": Contender(floors.xadd),
        },
        [("sisobus", "CAO", 40), ("sisobus", "bare XADD", 3)],
    ),
    "batch": Row(
        "Send in batches of 500",
        "messages/s",
        {"sisobus": Contender(ours.batches), "eventsourcing": Contender(sourcing.batches, "eventsourcing")},
        [("sisobus", "eventsourcing", 2)],
    ),
    "replay": Row(
        "Replay 200,000 events",
        "events/s",
        {"sisobus": Contender(ours.replay), "eventsourcing": Contender(sourcing.replay, "eventsourcing")},
        [("sisobus", "eventsourcing", 6)],
    ),
    "wake": Row(
        "Send to a waiting consumer",
        "s",
        {"sisobus": Contender(ours.wake), "hcom": Contender(hcom.wake, "hcom")},
        [("sisobus", "hcom", 0.5)],
    ),
    "inbox": Row(
        "Read an inbox of 1,000",
        "s",
        {
            "sisobus API": Contender(partial(ours.inbox, cli=False)),
            "sisobus CLI": Contender(partial(ours.inbox, cli=True)),
            "hcom listen": Contender(hcom.listen, "hcom"),
            "hcom events": Contender(hcom.events, "hcom"),
        },
        [
            ("sisobus API", "hcom listen", 0.1),
            ("sisobus CLI", "hcom listen", 0.5),
            ("sisobus API", "hcom events", None),
            ("sisobus CLI", "hcom events", None),
        ],
    ),
    "pane": Row(
        "Send to an idle stand-in in a pane",
        "s",
        {
            "sisobus": Contender(partial(ours.to_pane, burst=False)),
            "CAO": Contender(partial(cao.to_pane, burst=False), CAO),
        },
        [("sisobus", "CAO", 0.2)],
    ),
    "burst": Row(
        "Burst of 20 to one pane",
        "s",
        {
            "sisobus": Contender(partial(ours.to_pane, burst=True)),
            "CAO": Contender(partial(cao.to_pane, burst=True), CAO),
        },
        [("sisobus", "CAO", 0.02)],
    ),
    "cli": Row(
        "One CLI send, whole process",
        "s",
        {"sisobus": Contender(ours.cli_send), "import click": Contender(floors.import_click)},
        [("sisobus", "import click", 1.7)],
    ),
    "cost": _cold("wall time", "s", "wall", 1),
    "cost-cpu": _cold("CPU time", "s", "cpu", 0.5),
    "cost-memory": _cold("peak memory", "MB", "memory", None),
    "cost-more": Row(
        "Cost of 500 MB of transcripts after 1 MB more",
        "s",
        {
            "sisobus PATH": Contender(partial(cost.more, program=cost.sisobus)),
            "sisobus followed": Contender(cost.followed),
            "ccusage": Contender(partial(cost.more, program=cost.ccusage), "ccusage"),
        },
        [("sisobus PATH", "ccusage", 0.05), ("sisobus followed", "ccusage", 0.05)],
    ),
    "memory": Row(
        "Memory with ten agents on MCP",
        "MB",
        {"sisobus": Contender(resting.memory), "CAO": Contender(cao.memory, CAO)},
        [("sisobus", "CAO", 0.2)],
    ),
    "idle": Row(
        "Idle, 50 agents",
        "% of a core, and events",
        {"sisobus": Contender(resting.idle)},
        [("sisobus CPU", None, 1), ("sisobus events", None, 0)],
    ),
    "million": Row(
        "A million events, against a thousand",
        "s",
        {
            "million": Contender(partial(resting.aged, events=1_000_000)),
            "thousand": Contender(partial(resting.aged, events=1000)),
        },
        [(f"million {work}", f"thousand {work}", 1.5) for work in resting.AGED],
    ),
}
