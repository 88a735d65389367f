"""The Python client. Each method takes the fields of its command, and `key=` if that is a write."""

import os
from collections.abc import Callable, Iterator
from typing import Concatenate, ParamSpec, TypeVar

from sisobus.client.session import Session
from sisobus.domain.agents import commands as agents
from sisobus.domain.command import Command
from sisobus.domain.effects import commands as effects
from sisobus.domain.history import commands as history
from sisobus.domain.installation import commands as installation
from sisobus.domain.intents import commands as intents
from sisobus.domain.messages import commands as messages
from sisobus.domain.teams import commands as teams

P = ParamSpec("P")
R = TypeVar("R")

FOLLOW_SECONDS = 3600


def _method(command: Callable[P, Command[R]]) -> Callable[Concatenate[Session, P], R]:
    def method(self: Session, /, *args: P.args, **kwargs: P.kwargs) -> R:
        return self.call(command(*args, **kwargs))

    method.__doc__ = command.__doc__
    return method


def _from_here(spawn: Callable[P, agents.Spawn]) -> Callable[P, agents.Spawn]:
    """An agent gets the surroundings of whoever asked for it, never those of the hub."""

    def fill(*args: P.args, **kwargs: P.kwargs) -> agents.Spawn:
        command = spawn(*args, **kwargs)
        command.cwd = os.path.abspath(command.cwd)
        command.home = command.home or os.path.expanduser("~")
        command.path = command.path or os.environ.get("PATH", os.defpath)
        if command.umask is None:
            command.umask = os.umask(0o077)  # It can only be read by setting it.
            os.umask(command.umask)
        return command

    fill.__doc__ = spawn.__doc__
    return fill


class Client(Session):
    """A connection to the hub. `team` and `token` default to SISOBUS_TEAM and SISOBUS_TOKEN."""

    send = _method(messages.Send)
    send_many = _method(messages.SendMany)
    report = _method(messages.Report)
    brief = _method(messages.Brief)
    handoff = _method(messages.Handoff)
    inbox = _method(messages.ReadInbox)
    message = _method(messages.ShowMessage)
    add_intent = _method(intents.AddIntent)

    add_agent = _method(agents.AddAgent)
    agent_token = _method(agents.IssueToken)
    spawn = _method(_from_here(agents.Spawn))
    close_agent = _method(agents.Close)

    new_team = _method(installation.NewTeam)
    list_teams = _method(installation.ListTeams)
    status = _method(teams.ShowStatus)
    dead_letters = _method(effects.ListDeadLetters)
    retry_dead_letter = _method(effects.RetryDeadLetter)

    create_token = _method(installation.CreateToken)
    revoke_token = _method(installation.RevokeToken)
    info = _method(installation.ShowInfo)

    state = _method(history.ShowState)
    why = _method(history.Why)

    def ack(self, *ids: str, key: str | None = None) -> messages.Acked:
        """Mark messages as received, which takes them out of the inbox."""
        return self.call(messages.Ack(list(ids), key=key))

    def log(
        self, since: int = 0, type: str | None = None, agent: str | None = None, follow: bool = False
    ) -> Iterator[history.Entry]:
        """The events after seq `since`. With `follow`, it goes on to yield new ones as they are stored."""
        commit = None
        while True:
            page = self.call(history.ReadLog(since, commit, type, agent, FOLLOW_SECONDS if follow else 0))
            yield from page.events
            if not (page.more or follow):
                return
            since, commit = page.seq, page.commit
