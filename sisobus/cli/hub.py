import shlex

import click

from sisobus.cli.common import Command, Group, client, key_option, options, show, table
from sisobus.domain.command import Scope
from sisobus.domain.installation.commands import Info, Stopped
from sisobus.domain.names import LOCAL


def _attach(socket: str) -> str:
    return f"tmux -S {shlex.quote(socket)} attach"


def _role(found: Info) -> str:
    return (
        f"{found.host}, which leads"
        if found.leader == found.host
        else f"{found.host}; {found.leader or 'nobody'} leads"
    )


def _describe(found: Info) -> str:
    rows = [
        *([("through", bus.url)] if (bus := client()).afar else []),
        ("url", found.url),
        *([("public", found.public_url)] if found.public_url else []),
        *([("host", _role(found))] if (found.host, found.leader) != (LOCAL, LOCAL) else []),
        ("home", found.home),
        ("redis", found.redis_url),
        ("panes", _attach(found.tmux_socket)),
    ]
    rows.append(("processes", ", ".join(f"{process.role} {process.pid}" for process in found.processes)))
    return table([*rows, *[("problem", problem) for problem in dict.fromkeys(found.problems.values())]])


@click.command(cls=Command)
@click.option("--foreground", is_flag=True, help="Stay in this terminal, as a service manager expects.")
@click.option("--accept-store", is_flag=True, help="Go on although Redis does not hold the logs that it last held.")
def up(foreground: bool, accept_store: bool) -> None:
    """Start the hub. Any other command would too."""
    from sisobus.operations import lifecycle

    lifecycle.forget_the_store(client(), accept_store)
    if foreground:
        from sisobus.hub.__main__ import serve

        serve(client().home, foreground=True)
        return
    found = lifecycle.up(client())
    show(found, lambda: _describe(found))


def _describe_stop(stopped: Stopped) -> str:
    if stopped.left_running is None:
        return f"This host is down. Its agents run on, with no mail until `sisobus up`: {_attach(stopped.tmux_socket)}"
    if not stopped.left_running:
        return "The hub is down. No agents are left running."
    agents = table((f"  {one.team}/{one.name}", one.pane) for one in stopped.left_running)
    return (
        f"The hub is down. These agents are still running, and get no mail until `sisobus up`:\n{agents}\n"
        f"See them with: {_attach(stopped.tmux_socket)}"
    )


@click.command(cls=Command)
def down() -> None:
    """Stop the hub, its workers and its Redis. Agents keep running."""
    from sisobus.operations.lifecycle import down as run

    stopped = run(client())
    show(stopped, lambda: _describe_stop(stopped))


@click.command(cls=Command)
def info() -> None:
    """Show where the hub listens, and its processes."""
    found = client().info()
    show(found, lambda: _describe(found))


@click.group(cls=Group)
def token() -> None:
    """Make and revoke tokens for programs that are not agents."""


@token.command()
@click.argument("name")
@click.option("--scope", type=click.Choice(["metrics", "read", "notify", "page", "operator"]), required=True)
@key_option
def create(name: str, scope: Scope, key: str | None) -> None:
    """Print a new token. It is shown only this once.

    metrics may scrape; read may see everything and change nothing; notify may `report` to Agent Zero;
    page may read the team pages.
    """
    made = client().create_token(name, scope, key=key)
    show(made, lambda: made.token)


@token.command()
@click.argument("name")
@key_option
def revoke(name: str, key: str | None) -> None:
    """End every token of this name."""
    show(client().revoke_token(name, key=key), lambda: f"Revoked {name}.")


@click.command(cls=Command)
def doctor() -> int:
    """Check the installation, and say how to fix what is wrong."""
    from sisobus.operations.doctor import examine

    checks = examine(client())
    healthy = all(check.status != "fail" for check in checks)
    show({"ok": healthy, "checks": checks}, lambda: table((c.status, c.name, c.detail) for c in checks))
    return 0 if healthy else 1


@click.command(cls=Command)
@click.option("--keep", is_flag=True, help="Leave the team running afterwards.")
def demo(keep: bool) -> None:
    """Run a throwaway team through a report, a crash and a replay."""
    from sisobus.operations.demo import run

    as_json = options().json
    show(run(keep, lambda line: click.echo(line, err=as_json)), lambda: "")
