from typing import get_args

import click

from sisobus.cli.common import Group, TextCommand, client, key_option, read_text, show, table
from sisobus.domain.terminals.commands import IDLE_MINUTES, Key, Terminal


@click.group(cls=Group)
def term() -> None:
    """Run programs in background terminals."""


def _listing(terminals: list[Terminal]) -> str:
    rows = [
        (
            t.name,
            t.owner,
            "running" if t.running else f"ended {'by a signal' if t.exit_status is None else t.exit_status}",
            f"{t.active_at.astimezone():%F %T}",
            t.log,
        )
        for t in terminals
    ]
    return table([("TERMINAL", "OWNER", "STATE", "LAST OUTPUT", "LOG"), *rows])


@term.command()
@click.argument("name")
@click.argument("program", nargs=-1, metavar="[-- PROGRAM...]")
@click.option("--cwd", metavar="DIR", help="Default: this folder.")
@key_option
def new(name: str, program: tuple[str, ...], cwd: str | None, key: str | None) -> None:
    """Start PROGRAM, or a shell, in a new terminal."""
    made = client().new_terminal(name, program, cwd or "", key=key)
    show(made, lambda: f"Started {name}. Its output is logged to {made.log}.")


@term.command(cls=TextCommand)
@click.argument("name")
@click.argument("text", required=False)
@click.option("--press", type=click.Choice([*get_args(Key), "none"]), default="Enter", help="Default: Enter.")
@key_option
def send(name: str, text: str | None, press: Key, key: str | None) -> None:
    """Type TEXT, then press a key. TEXT may be - for standard input."""
    client().send_to_terminal(name, read_text(text or ""), press if press in get_args(Key) else None, key=key)
    show({"name": name}, lambda: "")


@term.command()
@click.argument("name")
@click.option("--lines", type=click.IntRange(1, 10_000), default=100, show_default=True, metavar="N")
def capture(name: str, lines: int) -> None:
    """Print a terminal's last lines."""
    captured = client().capture_terminal(name, lines)
    show(captured, lambda: captured.text)


@term.command("list")
def list_terminals() -> None:
    """List the terminals."""
    terminals = client().list_terminals()
    show(terminals, lambda: _listing(terminals) if terminals else "No terminals.")


@term.command()
@click.argument("name")
@key_option
def kill(name: str, key: str | None) -> None:
    """End a terminal and all that runs in it, and remove its log."""
    client().kill_terminal(name, key=key)
    show({"name": name}, lambda: f"Killed {name}.")


@term.command()
@click.option("--idle-minutes", type=click.FloatRange(0), default=IDLE_MINUTES, show_default=True, metavar="N")
@key_option
def prune(idle_minutes: float, key: str | None) -> None:
    """Kill the terminals that have been silent this long. The hub also does, at the default."""
    pruned = client().prune_terminals(idle_minutes, key=key)
    show(pruned, lambda: f"Pruned {', '.join(one.name for one in pruned) or 'nothing'}.")
