"""`python -m tests.chaos --seed N --faults N`. It exits 0 only if the checker found nothing."""

import json
import os
import sys
import tempfile
from collections import Counter
from pathlib import Path

import click

from tests.chaos.failover import TwoHosts
from tests.chaos.faults import ON_REQUEST
from tests.chaos.machine import libfaketime, sh
from tests.chaos.run import Run
from tests.chaos.sites import OneHost
from tests.support import tools

INSIDE = Path("/run/chaos")
"""Where the run's folder is within its namespaces: sockets need a short path."""
SHOWN = 5


def _isolate(folder):
    """Become the same command in new namespaces. The shell reaps, and when it ends the kernel ends all the rest."""
    env = tools.clean_env(folder) | {"CHAOS_FOLDER": str(folder)}
    env["PATH"] += ":/usr/sbin:/sbin"
    unshare = ["unshare", "-nmpui", "--fork", "--kill-child", "--mount-proc", *["--map-root-user"] * bool(os.getuid())]
    os.chdir(tools.ROOT)
    again = ["sh", "-c", '"$@"; exit $?', "sh", sys.executable, "-m", "tests.chaos", *sys.argv[1:]]
    os.execvpe("unshare", [*unshare, *again], env)


@click.command()
@click.option("--seed", type=int, default=1, show_default=True)
@click.option("--faults", type=click.IntRange(1), default=100, show_default=True)
@click.option("--hosts", type=click.IntRange(1, 2), default=1, show_default=True, help="Two run under Sentinel.")
@click.option("--only", multiple=True, help="Strike only with the kinds of fault whose names hold this.")
@click.option("--no-persistence", is_flag=True, help="Turn the append-only file off, to see the checker fail.")
@click.option("--no-replicas", is_flag=True, help="Let two hosts wait for no replica, to see the checker fail.")
@click.option("--patience", type=click.IntRange(1), default=120, show_default=True, help="Seconds for a recovery.")
@click.option("--into", type=click.Path(file_okay=False, path_type=Path), help="An empty folder for the evidence.")
def main(seed, faults, hosts, only, no_persistence, no_replicas, patience, into):
    """Drive a busy team through seeded faults, and check what it was told against what happened."""
    if no_persistence and hosts == 2:
        raise click.UsageError("--no-persistence is for one host: with two, the replicas would cover for it.")
    if no_replicas and hosts == 1:
        raise click.UsageError("--no-replicas needs --hosts 2.")
    site_type = OneHost if hosts == 1 else TwoHosts
    known = [*site_type.kinds, *ON_REQUEST]
    kinds = [kind for kind in known if any(words in kind.name for words in only)] if only else site_type.kinds
    if any(all(words not in kind.name for kind in known) for words in only):
        raise click.UsageError(f"No fault has such a name. They are: {'; '.join(kind.name for kind in known)}.")
    if "CHAOS_FOLDER" not in os.environ or os.getppid() != 1:
        if not libfaketime() or not tools.conda("valkey-server"):
            raise click.UsageError("It needs Debian's libfaketime, and Valkey: run `python -m tests.support.tools`.")
        folder = (into or Path(tempfile.mkdtemp(prefix="sisobus-chaos-"))).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        if any(folder.iterdir()):
            raise click.UsageError(f"{folder} is not empty. Name another folder.")
        _isolate(folder)
    folder = os.environ["CHAOS_FOLDER"]
    sh("mount", "-t", "tmpfs", "none", "/run")
    # libfaketime would share a semaphore there, and a process that is killed while it holds that hangs the others.
    sh("mount", "-t", "tmpfs", "-o", "ro", "none", "/dev/shm")
    INSIDE.mkdir()
    sh("mount", "--bind", folder, INSIDE)
    site = OneHost(INSIDE, not no_persistence) if hosts == 1 else TwoHosts(INSIDE, not no_replicas)
    figures, violations = Run(site, INSIDE, seed, patience).perform(kinds, faults)
    report = {"figures": figures, "violations": [violation._asdict() for violation in violations]}
    (INSIDE / "report.json").write_text(json.dumps(report, indent=2))
    for name, value in figures.items():
        print(f"{name}: {', '.join(f'{key} {n}' for key, n in value.items()) if isinstance(value, dict) else value}")
    for kind, times in Counter(violation.kind for violation in violations).items():
        print(f"\n{kind.upper()}: {times}", *[one.detail for one in violations if one.kind == kind][:SHOWN], sep="\n  ")
    print(f"\n{len(violations)} violations. The evidence is in {folder}.", flush=True)
    os._exit(bool(violations))  # Clients may still be waiting for a hub.


if __name__ == "__main__":
    main()
