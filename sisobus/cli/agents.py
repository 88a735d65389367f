import os
import shlex
from typing import Literal, get_args

import click

from sisobus.cli import places
from sisobus.cli.common import (
    Command,
    Group,
    TextCommand,
    client,
    confidence_option,
    key_option,
    options,
    read_document,
    read_file,
    read_text,
    seconds_option,
    show,
    table,
)
from sisobus.domain import limits
from sisobus.domain.agents.commands import Spawned
from sisobus.domain.agents.state import Harness
from sisobus.domain.names import LOCAL
from sisobus.domain.turns.words import stop_line

_role_option = click.option("--role", type=click.Choice(["owner", "arm"]), help="Default: owner; under an owner, arm.")
_parent_option = click.option("--parent", metavar="NAME", help="Whom it reports to. Default: you, or else zero.")
_domain_option = click.option("--domain", help="What an owner owns. No two live ones share it. Default: its name.")
_HARNESSES = click.Choice(get_args(Harness))


@click.group(cls=Group)
def agent() -> None:
    """Register or adopt agents, and give them tokens."""


@agent.command()
@click.argument("name")
@_role_option
@_parent_option
@_domain_option
@click.option("--pane", metavar="ID", help="Adopt the agent that is running in this tmux or herdr pane.")
@click.option("--socket", metavar="PATH", help="The pane's server. Default: the one you are in, else yours or ours.")
@click.option("--harness", type=_HARNESSES, help="What runs in the pane. Default: told by its name, else command.")
@key_option
def add(
    name: str,
    role: Literal["owner", "arm"] | None,
    parent: str | None,
    domain: str | None,
    pane: str | None,
    socket: str | None,
    harness: Harness | None,
    key: str | None,
) -> None:
    """Register an agent, and print its token. Without --pane, it pulls its inbox."""
    if pane is None and (socket or harness):
        raise click.UsageError("--socket and --harness describe a pane, so they need --pane.")
    where = () if pane is None else places.places_of(pane, socket)
    added = client().add_agent(name, role, parent, pane, where, harness, domain, key=key)
    show(added, lambda: added.token)


@agent.command()
@click.argument("name")
@click.option("--rotate", is_flag=True, help="End its other tokens, that of its pane included.")
@key_option
def token(name: str, rotate: bool, key: str | None) -> None:
    """Print a new token for an agent's current life."""
    issued = client().agent_token(name, rotate, key=key)
    show(issued, lambda: issued.token)


def describe_spawned(spawned: Spawned, team: str | None = None) -> str:
    team = team or options().team
    attach = f"sisobus attach {spawned.name}" + (f" --team {team}" if team else "")
    contract = spawned.contract or "none"
    rows = [
        ("  role", spawned.role),
        ("  contract", f"{contract}, after {spawned.operating_model}" if spawned.operating_model else contract),
        ("  harness", f"{spawned.harness}, on {spawned.model}" if spawned.model else spawned.harness),
        ("  pane", f"{spawned.pane}, in {spawned.host} tab {spawned.tab}"),
        *([("  host", spawned.machine)] if spawned.machine != LOCAL else []),
        ("  folder", spawned.folder),
        ("  session", spawned.session),
    ]
    return f"{spawned.name} is ready. `{attach}` shows it.\n{table(rows)}"


@click.command(cls=Command)
@click.argument("name")
@click.argument("args", nargs=-1, metavar="[-- ARGS...]")
@click.option("--harness", type=_HARNESSES, help="Default: that of its model, or else of its parent.")
@_role_option
@_parent_option
@_domain_option
@click.option(
    "--model", help="A name from the manifest, or the harness's own. Default: the manifest's for its role, or none."
)
@click.option(
    "--cwd",
    metavar="DIR",
    help="Default: its workspace, the manifest's, or this one. When the operator names it, it is also trusted.",
)
@click.option("--brief", metavar="FILE", help="Its first prompt; - for standard input.")
@click.option("--task", metavar="ID", help="The task that it is to do.")
@click.option("--intent", metavar="ID", help="The words from which to make a task for its brief.")
@click.option("--files", metavar="PATTERN", multiple=True, help="All that it may change, relative to its folder.")
@confidence_option
@click.option("--host", metavar="NAME", help="The machine to run it on, from `host list`. Default: this one.")
@click.option("--operating-model", metavar="FILE", help="Goes ahead of its role contract, and of its children's.")
@key_option
def spawn(
    name: str,
    args: tuple[str, ...],
    harness: Harness | None,
    role: Literal["owner", "arm"] | None,
    parent: str | None,
    domain: str | None,
    model: str | None,
    cwd: str | None,
    brief: str | None,
    task: str | None,
    intent: str | None,
    files: tuple[str, ...],
    confidence: float | None,
    host: str | None,
    operating_model: str | None,
    key: str | None,
) -> None:
    """Start an agent in a tab of its own, and wait until it is ready.

    ARGS go to the harness. For `command`, they are the program.
    """
    spawned = client().spawn(
        name,
        harness,
        args,
        cwd or "",
        role=role,
        parent=parent,
        model=model,
        brief=None if brief is None else read_file(brief),
        operating_model=None if operating_model is None else read_document(operating_model),
        trust=bool(cwd),
        domain=domain,
        task=task,
        intent=intent,
        files=files,
        confidence=confidence,
        host=host,
        key=key,
    )
    show(spawned, lambda: describe_spawned(spawned))


@click.command("await", cls=TextCommand)
@click.argument("name")
@click.argument("message", required=False)
@click.option("--detach", is_flag=True, help="Return at once. The stop arrives as a message.")
@seconds_option("--timeout", limits.WAIT_SECONDS, "Then exit 75. The stop is kept for the next await.")
@key_option
def await_stop(name: str, message: str | None, detach: bool, timeout: float, key: str | None) -> None:
    """Send MESSAGE, if any, and wait until the agent stops, blocks or is gone.

    You hear of each stop once, also of one that came before you began to wait.
    """
    text = None if message is None else read_text(message)
    found = client().await_agent(name, text, detach, timeout, key=key)
    said = {"detached": f"A message will tell you when {name} stops.", "cancelled": ""}
    show(found, lambda: said[found.stop] if found.stop in said else stop_line(name, found.stop, found.detail))


@click.command(cls=Command)
@click.argument("name")
@key_option
def park(name: str, key: str | None) -> None:
    """Free an idle agent's process, and keep its conversation."""
    show(client().park(name, key=key), lambda: f"Parked {name}. Mail to it resumes it.")


@click.command(cls=Command)
@click.argument("name")
@key_option
def resume(name: str, key: str | None) -> None:
    """Start a parked or gone agent again, with its conversation."""
    spawned = client().resume(name, key=key)
    show(spawned, lambda: describe_spawned(spawned))


@click.command(cls=Command)
@click.argument("name", required=False)
@click.option(
    "--all", "everyone", is_flag=True, help="Every agent under you. For the operator, the team's whole space."
)
@key_option
def close(name: str | None, everyone: bool, key: str | None) -> None:
    """End an agent and all its processes. Its unreceived mail bounces."""
    if everyone == (name is not None):
        raise click.UsageError("Give either NAME or --all.")
    closed = client().close_agent(name, everyone, key=key)
    show(closed, lambda: f"Closed {', '.join(closed.names) or 'nobody'}. Messages bounced: {closed.bounced}.")


@click.command(cls=Command)
@click.argument("name")
def screen(name: str) -> None:
    """Print what an agent's pane shows."""
    found = client().screen(name)
    show(found, lambda: found.text)


@click.command(cls=Command)
@click.argument("name")
def attach(name: str) -> None:
    """Show an agent's pane in this terminal. In tmux, Ctrl-b d leaves it running."""
    found = client().attach(name)
    if options().json or not (os.isatty(0) and os.isatty(1)):
        show(found, lambda: f"This is not a terminal. In one, run: {shlex.join(found.command)}")
        return
    command = found.command
    if found.place == places.herdr_here():
        return  # It is in front now.
    if found.place == places.tmux_here():
        command = [word.replace("attach-session", "switch-client") for word in command]
    else:
        os.environ.pop("TMUX", None)
    os.execvp(command[0], command)
