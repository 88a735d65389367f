from typing import Literal, get_args

import click

from sisobus.cli.common import Command, Group, client, key_option, read_file, show
from sisobus.domain.agents.commands import Spawned
from sisobus.domain.agents.state import Harness

_role_option = click.option("--role", type=click.Choice(["owner", "arm"]), help="Default: owner.")
_parent_option = click.option("--parent", metavar="NAME", help="Whom it reports to. Default: zero.")


@click.group(cls=Group)
def agent() -> None:
    """Register agents and give them tokens."""


@agent.command()
@click.argument("name")
@_role_option
@_parent_option
@key_option
def add(name: str, role: Literal["owner", "arm"] | None, parent: str | None, key: str | None) -> None:
    """Register an agent that pulls its inbox, and print its token."""
    added = client().add_agent(name, role or "owner", parent, key=key)
    show(added, lambda: added.token)


@agent.command()
@click.argument("name")
@click.option("--rotate", is_flag=True, help="End its other tokens, that of its pane included.")
@key_option
def token(name: str, rotate: bool, key: str | None) -> None:
    """Print a new token for an agent's current life."""
    issued = client().agent_token(name, rotate, key=key)
    show(issued, lambda: issued.token)


def describe_spawned(spawned: Spawned) -> str:
    return f"{spawned.name} is ready in pane {spawned.pane}. `sisobus info` shows how to attach."


@click.command(cls=Command)
@click.argument("name")
@click.argument("args", nargs=-1, metavar="[-- ARGS...]")
@click.option("--harness", type=click.Choice(get_args(Harness)), required=True)
@_role_option
@_parent_option
@click.option("--model", help="Default: the harness's own.")
@click.option("--cwd", metavar="DIR", help="Default: this folder. Naming it also trusts it.")
@click.option("--brief", metavar="FILE", help="Its first mail; - for standard input.")
@key_option
def spawn(
    name: str,
    args: tuple[str, ...],
    harness: Harness,
    role: Literal["owner", "arm"] | None,
    parent: str | None,
    model: str | None,
    cwd: str | None,
    brief: str | None,
    key: str | None,
) -> None:
    """Start an agent in a tmux pane, and wait until it is ready.

    ARGS go to the harness. For `command`, they are the program.
    """
    text = None if brief is None else read_file(brief)
    spawned = client().spawn(
        name,
        harness,
        args,
        cwd or "",
        role=role,
        parent=parent,
        model=model,
        brief=text,
        trust=bool(cwd),
        key=key,
    )
    show(spawned, lambda: describe_spawned(spawned))


@click.command(cls=Command)
@click.argument("name")
@key_option
def close(name: str, key: str | None) -> None:
    """End an agent. Its unreceived mail bounces to the senders."""
    closed = client().close_agent(name, key=key)
    show(closed, lambda: f"Closed {name}. Messages bounced: {closed.bounced}.")
