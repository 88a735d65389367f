"""Measure sisobus beside its peers, in interleaved rounds. A missed target is reported, and is not a failure."""

import argparse
import json
import os
import sys
import tempfile
import traceback
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.benchmarks import isolation, peers, report
from tests.benchmarks.rows import ROWS
from tests.benchmarks.work import Place
from tests.support import tools


def parse():
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks", description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"{', '.join(ROWS)} (default: all)")
    parser.add_argument("--rounds", type=int, default=3, metavar="N", help="default: %(default)s")
    parser.add_argument("--json", action="store_true", help="print one JSON value, with every round's figure")
    parser.add_argument(
        "--peers",
        type=Path,
        default=tools.CACHE / "peers",
        metavar="DIR",
        help="the peers' virtualenv, made if missing (default: .cache/peers)",
    )
    options = parser.parse_args()
    if unknown := [name for name in options.rows if name not in ROWS]:
        parser.error(f"there is no row {unknown[0]}. Choose from {', '.join(ROWS)}.")
    if options.rounds < 1:
        parser.error("--rounds must be at least 1.")
    options.rows, options.peers = options.rows or list(ROWS), options.peers.absolute()
    return options


def run(row, rounds, venv):
    """Each contender's figures, and why any has none. Every row starts its contenders afresh."""
    measures, figures, errors = {}, {}, {}

    @contextmanager
    def recording_failure(name):
        try:
            yield
        except Exception as error:  # noqa: BLE001 - the report says why, and the others still run
            traceback.print_exc()
            errors[name] = f"{type(error).__name__}: {error}"
            measures.pop(name, None)
            figures.pop(name, None)

    with tempfile.TemporaryDirectory(prefix="bench-") as scratch, ExitStack() as running:
        for number, (name, contender) in enumerate(row.contenders.items()):
            if contender.package and (reason := peers.lack(venv, contender.package)):
                errors[name] = reason
                continue
            with recording_failure(name):
                measures[name] = running.enter_context(contender.start(Place(Path(scratch, str(number)), venv)))
        for number in range(rounds):
            # The order alternates, so that nobody always runs in another's wake.
            for name, measure in list(measures.items())[:: -1 if number % 2 else 1]:
                with recording_failure(name):
                    found = measure()  # One that is slow to set up gives several figures at once.
                    for part, figure in found.items() if isinstance(found, dict) else [("", found)]:
                        figures.setdefault(f"{name} {part}".strip(), []).append(figure)
    return figures, errors


def main():
    options = parse()
    if not isolation.inside():
        wanted = {contender.package for name in options.rows for contender in ROWS[name].contenders.values()}
        peers.install(options.peers, wanted - {None})
    isolated = isolation.enter()
    with tempfile.TemporaryDirectory(prefix="bench-") as home:
        env = tools.clean_env(home)
        os.environ.clear()
        os.environ.update(env)
        machine = report.machine(options.peers, isolated)
        if not options.json:
            print(report.machine_line(machine), flush=True)
        results = []
        for name in options.rows:
            results.append(report.summarise(name, ROWS[name], *run(ROWS[name], options.rounds, options.peers)))
            if not options.json:
                print(f"\n{report.table(results[-1])}", flush=True)
    if options.json:
        print(json.dumps({"machine": machine, "rounds": options.rounds, "rows": results}))
    return any("error" in found for result in results for found in result["contenders"].values())


if __name__ == "__main__":
    sys.exit(main())
