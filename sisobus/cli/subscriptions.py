from typing import Any

import click

from sisobus.cli.common import Group, indented, key_option, seconds_option, session, show, table
from sisobus.cli.history import agent_option, event_line, position, type_option
from sisobus.domain.subscriptions import commands


@click.group(cls=Group)
def subscription() -> None:
    """Durable cursors on the log, for other programs."""


@subscription.command()
@click.argument("name")
@type_option
@agent_option
@click.option(
    "--since", default="now", callback=position, metavar="now|beginning|SEQ", help="Begin after this. Default: now."
)
@click.option("--consumer", metavar="TOKEN-NAME", help="The read token that may take from it. Default: NAME.")
@click.option(
    "--max-deliveries",
    type=click.IntRange(1, 1000),
    default=5,
    show_default=True,
    metavar="N",
    help="After so many with no ack, an event is a dead letter.",
)
@key_option
def create(**fields: Any) -> None:
    """Make a subscription."""
    made = session().call(commands.CreateSubscription(**fields))
    token = f"`sisobus token create {made.consumer} --scope read` makes a token for its consumer."
    show(made, lambda: f"Subscription {made.name} begins after event {made.since}. {token}")


@subscription.command("list")
def list_all() -> None:
    """Show each subscription, and how far behind it is."""
    found = session().call(commands.ListSubscriptions())
    heading = ("NAME", "TYPE", "AGENT", "CONSUMER", "CHECKPOINT", "LAG", "TAKEN", "DEAD")
    rows = [(s.name, s.type, s.agent, s.consumer, s.checkpoint, s.lag, s.taken, len(s.dead)) for s in found]
    full = [
        f"{one.name} gives no new events until some of its {commands.MOST_UNACKED:,} taken and dead ones are acked."
        for one in found
        if one.taken + len(one.dead) >= commands.MOST_UNACKED
    ]
    show(found, lambda: "\n".join([table([heading, *rows]), *full]) if rows else "No subscriptions.")


def _described(one: commands.Delivery) -> str:
    again = f"  delivery {one.deliveries}" if one.deliveries > 1 else ""
    return f"{one.id}{again}\n{indented(event_line(one.event).lstrip())}"


@subscription.command()
@click.argument("name")
@seconds_option("--wait", 0, "Wait for an event.")
@click.option("--limit", type=click.IntRange(1, commands.MOST_UNACKED), default=100, show_default=True, metavar="N")
@seconds_option("--hide-for", 60, "What is not acked by then is delivered again. Default: 60.")
@key_option
def take(**fields: Any) -> None:
    """Take the next events, which hides them from other consumers."""
    taken = session().call(commands.TakeEvents(**fields))
    show(taken, lambda: "\n".join(map(_described, taken)) or "No events.")


@subscription.command()
@click.argument("name")
@click.argument("ids", metavar="ID...", nargs=-1, required=True)
@key_option
def ack(name: str, ids: tuple[str, ...], key: str | None) -> None:
    """Mark events as done. This also drops one that was given up."""
    done = session().call(commands.AckEvents(name, list(ids), key=key))
    earlier = len(set(ids)) - done.acked
    show(done, lambda: f"acked {done.acked}" + (f"; {earlier} needed no ack" if earlier else ""))


@subscription.command()
@click.argument("name")
@key_option
def remove(name: str, key: str | None) -> None:
    """End a subscription, and forget what it has not acked."""
    show(session().call(commands.RemoveSubscription(name, key=key)), lambda: f"Removed subscription {name}.")
