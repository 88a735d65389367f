"""The `sisobus` command: finds the subcommand, and turns errors into messages and exit codes."""

import io
import os
import sys
from importlib import import_module
from itertools import takewhile

import click

from sisobus.cli.common import Options, global_options
from sisobus.domain.errors import NotNow, SisobusError
from sisobus.domain.text import printable

# Each module is imported only when one of its commands is used.
_MODULES = {
    "messages": ("send", "report", "inbox", "ack", "message"),
    "batches": ("send-many",),
    "teams": ("team", "kit"),
    "overview": ("status", "digest", "orient"),
    "intents": ("intent",),
    "tasks": ("task", "lease", "workspace"),
    "jobs": ("brief", "handoff", "accept", "reject", "checkpoint", "schedule"),
    "gates": ("approve", "approvals", "plan", "signal"),
    "hook": ("hook",),
    "mcp": ("mcp",),
    "completion": ("completion",),
    "agents": ("agent", "spawn", "await", "park", "resume", "close", "screen", "attach"),
    "cost": ("cost", "budget"),
    "imports": ("history",),
    "plane": ("plane",),
    "pages": ("page", "render"),
    "companion": ("export", "import"),
    "publishing": ("publish",),
    "browser": ("browse",),
    "terminals": ("term",),
    "search": ("search", "threads", "thread"),
    "chat": ("chat",),
    "subscriptions": ("subscription",),
    "console": ("console",),
    "links": ("link",),
    "ssh_gate": ("gate",),
    "remote": ("relay",),
    "history": ("log", "state", "why", "replay", "dead-letters"),
    "watchdog": ("health", "restart"),
    "backups": ("backup", "restore", "release", "mend"),
    "archive": ("archive", "erase"),
    "pager": ("pager",),
    "service": ("service", "tick"),
    "hosts": ("host",),
    "hub": ("up", "down", "info", "token", "doctor", "demo"),
}
_MODULE_OF = {name: module for module, names in _MODULES.items() for name in names}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULE_OF)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        # Only here: further down, -h could be the start of someone's text.
        if args and args[0] in ("help", "-h"):
            args = [*takewhile(lambda word: not word.startswith("-"), args[1:3]), "--help"]
        return super().parse_args(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        from sisobus.cli import contents

        contents.write(formatter)

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        if name not in _MODULE_OF:
            from sisobus.cli.contents import GUESSES
            from sisobus.domain.names import quoted, suggest

            advice = GUESSES.get(name) or suggest(name, _MODULE_OF)
            raise click.UsageError(f"No such command {quoted(name)}.{advice}", ctx)
        found = vars(import_module(f"sisobus.cli.{_MODULE_OF[name]}")).values()
        return next(command for command in found if isinstance(command, click.Command) and command.name == name)


@click.group(cls=_Commands, params=global_options())
@click.version_option(package_name="sisobus")
def cli() -> None:
    """A durable message bus for teams of coding agents.

    Exit codes: 0 done, 1 refused, 2 bad usage, 75 not now (repeat with the key that it prints).
    """


def _complain(error: SisobusError, as_json: bool) -> None:
    if as_json:
        import json

        print(json.dumps(error.as_json()), file=sys.stderr)
    else:
        print(f"sisobus: {printable(error.message)}", file=sys.stderr)


def run() -> int:
    options = Options()
    try:
        code = cli.main(prog_name="sisobus", standalone_mode=False, obj=options)
        sys.stdout.flush()
    except click.ClickException as error:
        if "--json" in sys.argv:
            _complain(SisobusError("usage", error.format_message()), as_json=True)
        else:
            error.show(said := io.StringIO())
            sys.stderr.write(printable(said.getvalue()))
        return error.exit_code
    except SisobusError as error:
        _complain(error, options.json)
        return os.EX_TEMPFAIL if isinstance(error, NotNow) else 1
    except (click.Abort, KeyboardInterrupt):
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        return 141
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        _complain(SisobusError("os_error", f"{error}. If this was a write, it may well be stored."), options.json)
        return 1
    return code if isinstance(code, int) else 0
