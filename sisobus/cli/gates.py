from typing import Literal

import click

from sisobus.cli.common import Command, TextCommand, absolute, client, indented, key_option, read_text, show
from sisobus.domain.gates.commands import ApprovalView
from sisobus.domain.names import first_line


def _describe(one: ApprovalView, whole: bool) -> str:
    status = f"waiting for {one.reviewer}" if one.status == "waiting" else one.status
    text = one.text if whole else "\n".join(first_line(line) for line in one.text.splitlines()[:4])
    return f"{one.id}  {status}{f' by {one.decided_by}' if one.decided_by else ''}: {one.what}\n{indented(text)}"


def _list(id: str | None) -> None:
    found = client().approvals(id)
    show(found, lambda: "\n".join(_describe(one, id is not None) for one in found) or "Nothing waits for approval.")


@click.command(cls=Command)
@click.argument("id", required=False)
def approvals(id: str | None) -> None:
    """List what waits for a decision, or show all of one and how it was decided."""
    _list(id)


@click.command(cls=Command)
@click.argument("id", required=False)
@click.option("--deny", is_flag=True, help="Say no. A stop that it caused ends either way.")
@click.option("--note", default="", metavar="TEXT", help="For whoever asked.")
@key_option
def approve(id: str | None, deny: bool, note: str, key: str | None) -> None:
    """Approve ID, which carries out a held action and ends a stop. With no ID, list what waits."""
    if id is None and (deny or note):
        raise click.UsageError("Give the ID to decide.")
    if id is None:
        return _list(None)
    decided = client().approve(id, deny, note, key=key)
    return show(decided, lambda: f"{decided.id} is {decided.status}: {decided.what}.")


@click.command(cls=TextCommand)
@click.argument("text")
@click.option("--path", "paths", multiple=True, metavar="PATTERN", help="Protected paths that it would change.")
@key_option
def plan(text: str, paths: tuple[str, ...], key: str | None) -> None:
    """Ask the operator to approve a plan: for protected paths, or for what is for humans only."""
    asked = client().plan(read_text(text), absolute(paths), key=key)
    show(asked, lambda: f"The plan waits as {asked.id}. The verdict will come by mail.")


@click.command(cls=TextCommand)
@click.argument("kind", type=click.Choice(["integrity", "concern"]))
@click.argument("text")
@key_option
def signal(kind: Literal["integrity", "concern"], text: str, key: str | None) -> None:
    """Tell the operator of a concern. An integrity signal also stops the whole team."""
    asked = client().signal(kind, read_text(text), key=key)
    show(
        asked,
        lambda: f"The team is stopped until `sisobus approve {asked.id}`." if asked.id else "The operator is told.",
    )
