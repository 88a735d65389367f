"""What all commands share: --json and --team, TEXT arguments, and printing."""

import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime
from typing import TYPE_CHECKING, Any, TypeVar

import click
import msgspec

from sisobus.client.session import Session
from sisobus.domain import limits
from sisobus.domain.errors import Refused
from sisobus.domain.messages.commands import Stored
from sisobus.domain.names import some
from sisobus.domain.text import printable

if TYPE_CHECKING:
    from sisobus.client.sync import Client
    from sisobus.domain.agents.commands import Document

F = TypeVar("F", bound=Callable[..., Any])
S = TypeVar("S", bound=Session)


class Options:
    json = False
    team: str | None = None


def options() -> Options:
    return click.get_current_context().ensure_object(Options)


def _keep(context: click.Context, parameter: click.Parameter, value: object) -> None:
    if value is not None and value is not False:
        setattr(context.ensure_object(Options), parameter.name or "", value)


def global_options() -> list[click.Parameter]:
    """They are accepted before the command and after it."""
    return [
        click.Option(["--json"], is_flag=True, expose_value=False, callback=_keep, help="Print JSON."),
        click.Option(["--team"], metavar="TEAM", expose_value=False, callback=_keep, help="The team to act on."),
    ]


class Command(click.Command):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for parameter in self.params:
            shown = (parameter.metavar or parameter.human_readable_name).strip("[].")
            if parameter.type is click.STRING and shown in ("FILE", "DIR", "PATH"):
                parameter.type = click.Path(readable=False)  # It checks nothing, but a shell then completes it.
        self.params += global_options()

    def invoke(self, ctx: click.Context) -> Any:
        if not (url := os.environ.get("SISOBUS_URL")):
            return super().invoke(ctx)
        from sisobus.cli import machines

        return machines.invoke(ctx, url, lambda: super(Command, self).invoke(ctx))


class TextCommand(Command):
    """Its text may start with a dash, as a Markdown list does. A mistyped option is still not sent as text."""

    ignore_unknown_options = True

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        known = [name for parameter in self.get_params(ctx) for name in parameter.opts]
        for word in args[: args.index("--")] if "--" in args else args:
            if re.fullmatch(r"--[a-z][a-z-]*(=\S*)?|-[a-zA-Z]", word) and word.partition("=")[0] not in known:
                raise click.NoSuchOption(word, ctx=ctx)
        return super().parse_args(ctx, args)


class Group(Command, click.Group):
    command_class = Command


key_option = click.option("--key", help="Idempotency key: repeating a command under it stores nothing new.")


confidence_option = click.option(
    "--confidence", type=click.FloatRange(0, 1), help="Under 0.7 holds it for review; 0.5 escalates; 0.3 stops you."
)


all_option = click.option(
    "--all", "every", is_flag=True, help="Of every team. For the operator and the top Agent Zero."
)
paths_argument = click.argument("paths", metavar="PATH...", nargs=-1, required=True)


def local_time(context: click.Context, parameter: click.Parameter, written: str | None) -> datetime | None:
    try:
        return None if written is None else datetime.fromisoformat(written).astimezone()
    except (ValueError, OverflowError) as error:
        raise click.BadParameter(
            "give a time such as 2027-01-31T09:30, which is local unless it has a zone."
        ) from error


@contextmanager
def progress(label: str) -> Iterator[Callable[[int, int], None]]:
    """A bar at a terminal. Tell it the bytes of each piece, and of the whole."""
    with ExitStack() as stack:
        bars: list[Any] = []

        def advance(size: int, whole: int) -> None:
            if not bars:
                bar = click.progressbar(length=whole, label=label, file=sys.stderr, update_min_steps=whole // 200 + 1)
                bars.append(stack.enter_context(bar))
            bars[0].update(size)

        yield advance if sys.stderr.isatty() else lambda size, whole: None


def nearest_team_file() -> tuple[str, str] | None:
    """Its path, and the team that it names. Loading a YAML parser for this would double the time of a send."""
    with suppress(OSError):
        folder = os.getcwd()
        while True:
            path = os.path.join(folder, "team.yaml")
            if os.path.isfile(path) and os.stat(path).st_uid in (os.getuid(), 0):
                with open(path, encoding="utf-8-sig", errors="replace") as file:
                    if found := re.search(
                        r"""^team *:\s+["']?([\w-]+)["']?\s*(#.*)?$""", file.read(1 << 16), re.MULTILINE
                    ):
                        return path, found[1]
            if folder == (folder := os.path.dirname(folder)):
                break
    return None


def client() -> "Client":
    from sisobus.client.sync import Client

    return _for_the_team(Client(options().team))


def session() -> Session:
    """For mail. `Client` loads every subject's commands, which would add a fifth to a send."""
    return _for_the_team(Session(options().team))


def _for_the_team(bus: S) -> S:
    an_agent = "SISOBUS_LIFE" in os.environ or not (bus.token or "sb._").startswith("sb._")
    if bus.team is None and not an_agent and (nearest := nearest_team_file()):
        bus.team = nearest[1]
    return bus


def show_stored(stored: Stored) -> None:
    if stored.redacted:
        advice = "An agent gets a secret through the team's env file."
        print(f"sisobus: secrets in the text were replaced by markers: {stored.redacted}. {advice}", file=sys.stderr)
    show(stored, lambda: f"stored {stored.id}" + (f", as intent {stored.intent}" if stored.intent else ""))


def absolute(paths: Iterable[str]) -> list[str]:
    """As the hub's machine knows them."""
    from sisobus.client.afar import path_there

    return list(map(path_there if Session().afar else os.path.realpath, paths))


def can_ask() -> bool:
    """Whether a person is at the terminal, and no script or agent."""
    return os.isatty(0) and not options().json and "SISOBUS_TOKEN" not in os.environ


def read_text(argument: str, most: int = limits.TEXT_BYTES) -> str:
    if argument != "-":
        return argument
    return decode(sys.stdin.buffer.read(most + 1), "utf-8", most)


def read_file(path: str, most: int = limits.TEXT_BYTES) -> str:
    if path == "-":
        return read_text(path, most)
    try:
        with open(path, "rb") as file:
            return decode(file.read(most + 1), "utf-8-sig", most)
    except OSError as error:
        raise Refused("unreadable_file", f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except Refused as error:
        raise Refused(error.code, f"{path}: {error}") from error


def read_document(path: str) -> "Document":
    from sisobus.domain.agents.commands import Document

    return Document(os.path.basename(path), read_file(path).replace("\r\n", "\n"))


def seconds_option(name: str, default: float, help: str) -> Callable[[F], F]:
    return click.option(
        name, type=click.FloatRange(0, limits.WAIT_SECONDS), default=default, metavar="SECONDS", help=help
    )


def decode(content: bytes, encoding: str, most: int = limits.TEXT_BYTES) -> str:
    if len(content) > most:
        raise limits.text_too_large(most)
    try:
        return content.decode(encoding)
    except UnicodeDecodeError as error:
        raise limits.invalid_text() from error


def _json_of(result: object) -> bytes:
    """JSON allows some controls that a terminal obeys, and a file's name need not be UTF-8. Both need `\\u`."""
    with suppress(UnicodeEncodeError):
        encoded = msgspec.json.encode(result)
        if b"\x7f" not in encoded and (
            encoded.isascii() or not re.search(rb"\xc2[\x80-\x9f]|\xe2\x80[\xad\xae]", encoded)
        ):
            return encoded
    import json

    return json.dumps(msgspec.to_builtins(result), separators=(",", ":")).encode()


def show(result: object, describe: Callable[[], str]) -> None:
    if options().json:
        sys.stdout.buffer.write(_json_of(result) + b"\n")
    elif text := describe():
        sys.stdout.buffer.write(printable(text).encode(errors="replace") + b"\n")


def table(rows: Iterable[Sequence[object]]) -> str:
    cells = [["-" if cell is None else str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def indented(text: str) -> str:
    """Set in from the margin, so that someone's text cannot pass for a line of ours."""
    return "\n".join(f"  {line}" for line in text.replace("\r\n", "\n").removesuffix("\n").split("\n"))


def omissions(files: list[str], lines: int, records: dict[str, int]) -> list[str]:
    """What a reading of transcripts passed over."""
    said = [
        files and f"Not read, being compressed or no transcript: {some(files, 3)}",
        lines and f"Lines that could not be read: {lines:,}",
        records and f"Records of unknown types: {some(f'{count:,} {kind}' for kind, count in records.items())}",
    ]
    return [line for line in said if isinstance(line, str)]
