"""How the agents are doing, and restarting one."""

import click

from sisobus.cli.common import Command, client, key_option, seconds_option, show, table
from sisobus.domain.names import some
from sisobus.domain.watchdog.commands import Checkup, Restart, ShowHealth
from sisobus.domain.watchdog.words import account_of


def _describe(found: Checkup) -> str:
    rows = [("AGENT", "HEALTH", "EVIDENCE")]
    for one in found.agents:
        first, *rest = [" ".join(line.split()) for line in one.evidence]
        rows.append((one.name, (one.health or one.state).replace("_", "-"), first))
        rows += [("", "", line) for line in (*rest, *[f"-> {one.action}"] * bool(one.action))]
    lines = [table(rows)]
    if began := found.takeover:
        lines.append(f"The hub took over at {began.at.astimezone():%F %H:%M}. {account_of(began)}")
    if last := found.recovery:
        lines.append(f"Last outage, found at {last.at.astimezone():%F %H:%M}: {some(last.reasons)}. {account_of(last)}")
    return "\n".join(lines)


@click.command(cls=Command)
@click.argument("name", required=False)
def health(name: str | None) -> None:
    """Look at each agent, or one, and show how it is doing, the evidence, and the last recovery."""
    found = client().call(ShowHealth(name))
    show(found, lambda: _describe(found))


@click.command(cls=Command)
@click.argument("name")
@click.option("--fresh", is_flag=True, help="Have it save a checkpoint, and begin a new conversation.")
@click.option("--now", is_flag=True, help="Wait for no rest or checkpoint. This ends its turn and all that it runs.")
@seconds_option("--wait", 60, "How long to wait for the new life. After that the restart stays planned.")
@key_option
def restart(name: str, fresh: bool, now: bool, wait: float, key: str | None) -> None:
    """Restart an agent once it is at rest. It keeps its conversation, mail and tasks."""
    done = client().call(Restart(name, fresh, now, wait, key=key))
    planned = (
        f"The restart of {name} is planned. `sisobus health {name}` says what it waits for, and --now does not wait."
    )
    show(done, lambda: planned if done.outcome == "planned" else f"{name} was restarted.")
