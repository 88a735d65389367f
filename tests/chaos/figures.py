"""What a run did, from the same evidence, and whether that was enough to prove anything."""

import statistics
from collections import Counter
from datetime import datetime
from itertools import pairwise

from tests.chaos.checker import Log

WRITES_PER_FAULT = 3


def count(evidence, faults, recoveries):
    logs = {team: Log(entries) for team, entries in evidence.logs.items()}
    writes = [row for row in evidence.told if row["did"] != "read"]
    acknowledged = [row for row in writes if row["outcome"] == "acknowledged"]
    answered = {row["key"] for row in acknowledged}
    unknown = [row for row in writes if row["outcome"] == "unknown" and row["key"] not in answered]
    types = Counter(event["type"] for log in logs.values() for event in log.events)
    arrivals = [(life.team, life.agent, one.id) for life in evidence.lives for one in life.arrivals]
    times = [[datetime.fromisoformat(event["at"]) for event in log.events] for log in logs.values()]
    hits = [fault for fault in faults if fault["hit"]]
    return {
        "faults": len(hits),
        "faults that met nothing, not counted": len(faults) - len(hits),
        "faults that overlapped another": sum(
            any(other is not one and other["began"] < one["ended"] and one["began"] < other["ended"] for other in hits)
            for one in hits
        ),
        "acknowledged writes": len(acknowledged),
        "acknowledged messages": len({id for row in acknowledged if row["did"] == "send" for id in row["ids"]}),
        "acknowledged after a retry": sum(row["tries"] > 1 for row in acknowledged),
        "keys repeated after their answer": len(acknowledged) - len(answered),
        "unknown outcomes": len(unknown),
        "unknown outcomes that were stored": sum(row["key"] in logs[row["team"]].by_key for row in unknown),
        "refusals": dict(Counter(row["error"] for row in writes if row["outcome"] == "refused")),
        "events": types.total(),
        "events read from the archive": sum(entry.archived for entries in evidence.logs.values() for entry in entries),
        "steps back of the log's clock": sum(
            (earlier - later).total_seconds() > 1 for own in times for earlier, later in pairwise(own)
        ),
        "messages that reached a pane": len(set(arrivals)),
        "repeats in panes": len(arrivals) - len(set(arrivals)),
        "messages between teams": sum("origin" in mail for log in logs.values() for mail in log.mail.values()),
        "lives": dict(Counter(life.host for life in evidence.lives)),
        "parks": types["park.finished"],
        "closes": types["agent.closed"],
        "tasks finished": sum(row["did"] == "finish" for row in acknowledged),
        "failed attempts": types["attempt.failed"],
        "dead letters": types["effect.abandoned"],
        "median seconds to deliver again": round(statistics.median(recoveries or [0]), 1),
        "most seconds to deliver again": round(max(recoveries, default=0), 1),
        "by kind": dict(sorted(Counter(fault["fault"] for fault in hits).items())),
    }


def shortfalls(figures):
    """A run in which little was written, or nothing was in doubt, would pass whatever the product did."""
    least = {
        "acknowledged writes": WRITES_PER_FAULT * figures["faults"],
        "messages that reached a pane": figures["faults"],
        "messages between teams": 1,
        "acknowledged after a retry": 1,
        "unknown outcomes": 1,
        "unknown outcomes that were stored": int("lose the reply to a sender who gives up" in figures["by kind"]),
    }
    return [
        f"{name}: {figures[name]}, of at least {number}" for name, number in least.items() if figures[name] < number
    ]
