import os

import click

from sisobus.cli.common import (
    Command,
    TextCommand,
    can_ask,
    indented,
    key_option,
    read_text,
    seconds_option,
    session,
    show,
    show_stored,
    table,
)
from sisobus.domain.messages.commands import Ack, Message, ReadInbox, Report, Send, ShowMessage, Trail
from sisobus.domain.names import OUTSIDE


@click.command(cls=TextCommand)
@click.argument("to")
@click.argument("text")
@click.option("--reply-to", metavar="ID", help="The message that this answers, which also acks it.")
@click.option("--urgent", is_flag=True, help="Land at the next tool boundary, ahead of other mail.")
@click.option("--quiet", is_flag=True, help="Wake nobody: go along with the next mail that does.")
@click.option("--thread", metavar="NAME", help="Name the conversation. Replies stay in it.")
@click.option("--intent/--no-intent", default=None, help="Record it as the operator's words. Default: at a terminal.")
@seconds_option("--wait", 0, "Wait until it is received. Exit 75 means stored, but not received yet.")
@key_option
def send(
    to: str,
    text: str,
    reply_to: str | None,
    urgent: bool,
    quiet: bool,
    thread: str | None,
    intent: bool | None,
    wait: float,
    key: str | None,
) -> None:
    """Send a message, and return once it is on disk.

    TO is an agent, `operator`, `all`, TEAM/zero, or TEAM/zero@LINK in a linked installation.
    TEXT may be - for standard input.
    """
    in_person = os.isatty(0) or os.isatty(1) if intent is None else intent
    show_stored(session().call(Send(to, read_text(text), reply_to, urgent, quiet, wait, thread, in_person, key=key)))


@click.command(cls=TextCommand)
@click.argument("text")
@key_option
def report(text: str, key: str | None) -> None:
    """Send news to your parent.

    Agent Zero's goes to the operator. TEXT may be - for standard input.
    """
    show_stored(session().call(Report(read_text(text), key=key)))


def heading(message: Message | Trail) -> str:
    reply = f", in reply to {message.reply_to}" if message.reply_to else ""
    thread = f", in thread {message.thread}" if (message.thread or "").startswith("#") else ""
    intent = f", recorded as intent {message.intent}" if isinstance(message, Message) and message.intent else ""
    outside = f", {OUTSIDE}" if message.outside else ""
    return f"{message.id}  {message.kind} from {message.sender} to {message.to}{outside}{thread}{reply}{intent}"


@click.command(cls=Command)
@click.argument("name", required=False)
@seconds_option("--wait", 0, "Wait for mail.")
@click.option("--limit", type=click.IntRange(1), metavar="N", help="Return only the oldest N.")
@click.option("--take", is_flag=True, help="Hide what is returned until it is acked or --hide-for passes.")
@click.option("--hide-for", type=float, default=60, show_default=True, metavar="SECONDS", help="See --take.")
@key_option
def inbox(name: str | None, wait: float, limit: int | None, take: bool, hide_for: float, key: str | None) -> None:
    """Show unread mail, oldest first. Only `ack` removes it.

    The operator may give NAME to read an agent's inbox.
    """
    mail = session().call(ReadInbox(name, wait, limit, take, hide_for, key=key))
    show(mail, lambda: "\n".join(f"{heading(one)}\n{indented(one.text)}" for one in mail) or "No unread mail.")
    if mail and not name and can_ask():
        click.echo("It stays unread until `sisobus ack ID...`.", err=True)


@click.command(cls=Command)
@click.argument("ids", metavar="ID...", nargs=-1, required=True)
@key_option
def ack(ids: tuple[str, ...], key: str | None) -> None:
    """Mark messages as received."""
    done = session().call(Ack(list(ids), key=key))
    earlier = len(set(ids)) - done.acked
    show(done, lambda: f"acked {done.acked}" + (f"; {earlier} had already left the inbox" if earlier else ""))


@click.command(cls=Command)
@click.argument("id")
def message(id: str) -> None:
    """Show a message and how far it has got."""
    found = session().call(ShowMessage(id))
    steps = table((s.status, f"{s.at.astimezone():%F %T}", s.agent, s.detail) for s in found.trail)
    show(found, lambda: f"{heading(found)}: {found.status}\n{indented(found.text)}\n{steps}")
