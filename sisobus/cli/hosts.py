import click

from sisobus.cli.common import Group, client, show, table


@click.group(cls=Group)
def host() -> None:
    """See the machines of an installation. One joins by `SISOBUS_HOST=NAME sisobus up`."""


@host.command("list")
def list_hosts() -> None:
    """Show each host, whether its hub leads, and how many agents it runs."""
    hosts = client().list_hosts()
    show(hosts, lambda: table((one.name, one.role, f"{one.agents} in panes") for one in hosts))
