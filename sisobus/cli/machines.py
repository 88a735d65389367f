"""On which machine a command runs when SISOBUS_URL is set.

Most run here and call the hub. Those that need the hub's own files, panes or processes run on its machine over ssh,
and are refused over a URL that gives no way there.
"""

import os
import shlex
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from sisobus.cli.common import client, nearest_team_file, options, show
from sisobus.client.afar import path_there
from sisobus.client.remote import is_afar, parse
from sisobus.domain.errors import NotNow, Refused

if TYPE_CHECKING:
    from sisobus.client.ssh import Server


class There(NamedTuple):
    """A command that runs on the hub's machine."""

    paths: tuple[str, ...] = ()
    """The parameters that name paths there."""
    data_folder: bool = False
    """It opens the data folder, and not even a loopback URL says which that is."""
    only_with: tuple[str, ...] = ()
    """Without any of these parameters it is an ordinary call."""
    if_possible: bool = False
    """Through the API alone it does what it can."""
    reads_input: bool = False
    """Also with no - among its arguments. ssh would use up the input of any other, such as that of a shell's loop."""


THERE = {
    "team new": There(("manifest", "into", "cwd"), data_folder=True),
    "team apply": There(("file",)),
    "team upgrade": There(),
    "kit new": There(("folder",)),
    "agent add": There(("socket",), only_with=("pane",)),
    "attach": There(),
    "export": There(("folder", "link"), data_folder=True),
    "history import": There(("paths",), data_folder=True),
    "browse serve": There(data_folder=True),
    "replay": There(data_folder=True),
    "backup": There(("file",), data_folder=True),
    "restore": There(("file",), data_folder=True),
    "mend": There(("file",), data_folder=True),
    "release": There(if_possible=True),
    "up": There(data_folder=True, only_with=("foreground", "accept_store")),
    "down": There(),
    "doctor": There(if_possible=True),
    "link add": There(("token_file", "ca_file", "keys_file"), reads_input=True),
    "link remove": There(("keys_file",), if_possible=True),
    "gate allow": There(("public_key", "keys_file"), data_folder=True),
    "gate revoke": There(("keys_file",), data_folder=True),
    "service install": There(("into",), data_folder=True),
    **dict.fromkeys(
        ("tick", "service uninstall", "service status", "service run", "service panes"), There(data_folder=True)
    ),
}
IN_A_BROWSER = ("page", "console")


def invoke(context: click.Context, url: str, here: Callable[[], Any]) -> Any:
    name, given = context.command_path.partition(" ")[2], context.params
    there = THERE.get(name)
    if there and there.only_with and not any(given[one] for one in there.only_with):
        there = None
    browsing = name in IN_A_BROWSER and given["url"] is None and not given["logout"]
    if not (there or browsing):
        return here()
    if (parts := parse(url)).scheme != "ssh":
        if there and not there.if_possible and (there.data_folder or is_afar(url)):
            raise Refused(
                "not_local",
                f"`sisobus {name}` needs the hub's own machine, and {url} reaches only its API. Run it there without "
                "SISOBUS_URL, or set SISOBUS_URL=ssh://USER@HOST.",
            )
        if browsing:
            given["url"] = url
        return here()
    from sisobus.client.ssh import Server

    server = Server(parts)
    if there:
        return _run_on(server, name, there, given)
    with _tunnel_to(server) as (given["url"], wait):
        here()
        wait()
    return None


def _check_paths(name: str, there: There, given: dict[str, Any]) -> bool:
    """Whether any path was given. One that could as well be meant for this machine is refused."""
    if name == "team apply" and given["file"] is None and (nearest := nearest_team_file()):
        raise Refused(
            "not_local",
            f"{nearest[0]} is on this machine, and the hub is on another. Name the file there in full, or send this "
            f"one with `sisobus team apply - < {shlex.quote(nearest[0])}`.",
        )
    values = [given[one] if isinstance(given[one], tuple) else (given[one],) for one in there.paths]
    return bool([path_there(str(path)) for paths in values for path in paths if path not in (None, "-")])


def _run_on(server: "Server", name: str, there: There, given: dict[str, Any]) -> int:
    import signal
    import subprocess

    from sisobus.client import ssh

    bus = client()
    if bus.token is not None or "SISOBUS_LIFE" in os.environ:
        raise Refused(
            "not_allowed",
            f"`sisobus {name}` would run on {server.destination} as the operator, and not as your token or agent. "
            "The operator can run it without SISOBUS_TOKEN.",
        )
    if _check_paths(name, there, given) and not options().json:
        click.echo(f"sisobus: paths are those of {server.destination}.", err=True)
    # Not as --team, which for a link or a key is a limit that a default must not set.
    words = [*([f"--usual-team={bus.team}"] if bus.team else []), "--", *sys.argv[1:]]
    # A terminal lets it ask questions and hear Ctrl-C, but merges its output with its errors.
    at_a_terminal = all(map(os.isatty, (0, 1) if name == "attach" else (0, 1, 2))) and not options().json
    piped = "-" in given.values()
    if at_a_terminal and not piped:
        reading = ["-t", "-oLogLevel=ERROR"]
    else:
        reading = ["-T"] if piped or there.reads_input else ["-T", "-n"]
    if name == "attach" and not at_a_terminal:
        found = bus.attach(given["name"])
        command = server.command([word for word in words if word != "--json"], "-t")
        show(
            {"command": command, "place": found.place},
            lambda: f"This is not a terminal. In one, run: {shlex.join(command)}",
        )
        return 0
    command = server.command(words, *reading, "-oClearAllForwardings=yes")
    try:
        if name == "attach":  # As at home, so that whatever ends this process ends the view.
            os.execvp(command[0], command)
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # `call` then ends ssh too.
        status = subprocess.call(command)
    except OSError as error:
        raise ssh.no_ssh(command, error) from error
    if status in ssh.NO_PROGRAM:
        raise server.refusal(status, "")
    if status == ssh.SSH_FAILED or status < 0:
        raise NotNow(
            "ssh_failed",
            f"ssh to {server.destination} failed, so the command may or may not have run. Make `ssh "
            f"{server.destination}` work, and look before you repeat it.",
        )
    return status


def _free_port(wanted: int) -> int:
    """The hub's own number if it is free here, so that a bookmark works the next time too."""
    import socket

    try:
        taken = socket.create_server(("127.0.0.1", wanted))
    except OSError:
        taken = socket.create_server(("127.0.0.1", 0))
    with taken:
        return int(taken.getsockname()[1])


@contextmanager
def _tunnel_to(server: "Server") -> Iterator[tuple[str, Callable[[], None]]]:
    """The hub's address on this machine, and a function that keeps it open until Ctrl-C."""
    from sisobus.client.session import Session

    with client() as bus:
        theirs = parse(bus.info().url).port or 0
    ours = _free_port(theirs)
    url, forward = f"http://127.0.0.1:{ours}", f"-L127.0.0.1:{ours}:127.0.0.1:{theirs}"
    # A shared connection would keep the port open after we have gone.
    command = server.command(["--hold"], "-T", forward, "-oExitOnForwardFailure=yes", "-oControlPath=none")
    with server.open(command) as session:
        try:
            with Session(url=url) as probe:
                probe.post("/healthz", b"", probe.timeout)
        except OSError as error:
            raise Refused(
                "no_tunnel",
                f"{server.destination} does not forward ports for this key. Allow that there (AllowTcpForwarding), "
                "or give the hub's public address with --url.",
            ) from error

        def wait() -> None:
            sys.stdout.flush()
            if not options().json:
                click.echo(f"The tunnel to {server.destination} stays open until Ctrl-C.", err=True)
            session.settimeout(None)
            try:
                while session.recv(1024):
                    pass
            except KeyboardInterrupt:
                return
            raise NotNow("ssh_failed", f"The tunnel to {server.destination} has closed. Run the command again.")

        yield url, wait
