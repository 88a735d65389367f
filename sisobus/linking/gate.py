"""The forced command of a restricted ssh key.

It runs as the operator's Unix user, but every call that it makes shows a token of that key and verb. So the hub
refuses whatever the verb is not for, even if this file were wrong.
"""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import NoReturn, TypeVar, get_args

import msgspec
from msgspec import Raw, Struct

from sisobus.client.session import Session
from sisobus.config.home import Home
from sisobus.domain import limits
from sisobus.domain.errors import Denied, NotNow, Refused, SisobusError
from sisobus.domain.installation.commands import ListTeams
from sisobus.domain.links.protocol import POLL_SECONDS
from sisobus.domain.messages.commands import Report, Stored
from sisobus.domain.names import quoted
from sisobus.domain.teams.commands import ShowStatus, Status
from sisobus.linking import grants
from sisobus.linking.frames import Answered, Asked, Route

T = TypeVar("T")

NOTE_BYTES = 2 * limits.MIB
IDLE_SECONDS = 6 * POLL_SECONDS
"""A caller that is alive asks again after each poll. One that slept leaves its session open, and says nothing."""


class Note(Struct, frozen=True, forbid_unknown_fields=True):
    text: str
    id: str | None = None
    team: str | None = None


class Fleet(Struct, frozen=True):
    teams: list[Status]
    unavailable: list[str]


def serve(
    home: Home, name: str, grant: str, verbs: Sequence[str], team: str | None, seconds: float
) -> Stored | Fleet | None:
    verb = os.environ.get("SSH_ORIGINAL_COMMAND")
    if verb is None or verb not in verbs:
        asked = "a login" if verb is None else quoted(verb)
        raise Denied("not_allowed", f"This key is not for {asked}. Give exactly one of: {', '.join(verbs)}.")
    # The caller chooses some of these, and a hub that has to be started would inherit them.
    for variable in [one for one in os.environ if one.startswith(("LC_", "LANG", "SSH_", "SISOBUS_TEAM"))]:
        del os.environ[variable]
    bus = Session(token=grants.token_of(home, name, verb, grant), home=home.path)
    if verb == "notify":
        return _notify(bus, team, seconds)
    if verb == "fleet":
        return _fleet(bus, team)
    _link(bus, max(seconds, IDLE_SECONDS))
    return None


@contextmanager
def _within(seconds: float) -> Iterator[None]:
    def too_late(*_: object) -> NoReturn:
        raise NotNow("too_slow", f"The input did not end within {seconds:g} s, and was dropped. Send it again.")

    signal.signal(signal.SIGALRM, too_late)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def _read(read: Callable[[int], bytes], most: int) -> bytes:
    content = read(most + 1)
    if len(content) > most:
        raise Refused("request_too_large", f"The input is over the limit of {most // limits.MIB} MiB. Send less.")
    return content


def _parse(content: bytes, kind: type[T], example: str) -> T:
    try:
        return msgspec.json.decode(content.decode("utf-8-sig"), type=kind)
    except UnicodeError as error:
        raise Refused("invalid_request", "The input is not UTF-8. Send it in that encoding.") from error
    except (msgspec.DecodeError, RecursionError) as error:
        raise Refused("invalid_request", f"The input is not valid: {str(error)[:200]}. Send {example}.") from error


def _notify(bus: Session, team: str | None, seconds: float) -> Stored:
    with _within(seconds):
        content = _read(sys.stdin.buffer.read, NOTE_BYTES)
    note = _parse(content, Note, '{"id": "build-7", "text": "It is green."} on standard input')
    if team is not None and note.team not in (None, team):
        raise Denied("other_team", f"This key is only for team {team}. Leave out the team.")
    try:
        return bus.call(Report(note.text, team=team or note.team, key=note.id))
    except NotNow as error:
        advice = "It may or may not be stored" + (": send it again, with the same id." if note.id else ".")
        raise NotNow(error.code, f"The hub cannot take it now. {advice}") from error
    except Refused as error:
        if error.code != "ambiguous_team":
            raise
        raise Refused(error.code, 'There are several teams. Name one, as "team" in the input.') from error


def _fleet(bus: Session, team: str | None) -> Fleet:
    teams = [one for one in bus.call(ListTeams()) if team in (None, one.team)]
    unavailable = [one.team for one in teams if one.state == "unavailable"]
    return Fleet([bus.call(ShowStatus(team=one.team)) for one in teams if one.team not in unavailable], unavailable)


def _link(bus: Session, seconds: float) -> None:
    open_calls = {route: threading.Lock() for route in get_args(Route)}
    writing = threading.Lock()

    def answer(asked: Asked) -> None:
        try:
            status, body = bus.post(f"/v1/{asked.route}", bytes(asked.request), seconds)
        except (OSError, SisobusError) as error:
            failure = error if isinstance(error, SisobusError) else NotNow("hub_unreachable", "Its hub has stopped.")
            status, body = failure.status, msgspec.json.encode(failure.as_json())
        # Not through sys.stdout, whose lock would keep the gate from ending while a dead caller reads nothing.
        with writing, suppress(OSError), open(1, "wb", closefd=False) as out:
            out.write(msgspec.json.encode(Answered(asked.route, status, Raw(body))) + b"\n")
        open_calls[asked.route].release()

    while True:
        with _within(seconds):
            if not (line := _read(sys.stdin.buffer.readline, limits.REQUEST_BYTES)):
                return
            asked = _parse(line, Asked, "what `sisobus link add` sets up")
            open_calls[asked.route].acquire()
        threading.Thread(target=answer, args=(asked,), daemon=True).start()
