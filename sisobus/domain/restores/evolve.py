"""A log that went back casts doubt on other subjects' state too, which is kept here so that it is seen in one place."""

from sisobus.domain.installation.events import ServiceTokensRevoked
from sisobus.domain.links.events import LinkAdded, LinkRemoved
from sisobus.domain.names import SYSTEM
from sisobus.domain.registry import evolves
from sisobus.domain.restores.events import BackupTaken, HoldReleased, LogDoubted, LogRestored, TokensReadmitted
from sisobus.domain.restores.state import Hold, LastBackup
from sisobus.domain.state import State


@evolves(BackupTaken)
def remember_backup(state: State, event: BackupTaken) -> None:
    state.restores.last_backup = LastBackup(event.at, event.file, event.events)


@evolves(LogRestored, LogDoubted)
def hold(state: State, event: LogRestored | LogDoubted) -> None:
    if state.team != SYSTEM:  # It owes nothing.
        state.restores.hold = Hold(event.seq, event.reason)


@evolves(LogRestored, LogDoubted)
def retire_tokens(state: State, event: LogRestored | LogDoubted) -> None:
    """Any of them may have been ended in what was lost. A login is simply made again."""
    services = state.directory.services
    state.restores.suspended |= {token: held for token, held in services.items() if held.until is None}
    state.tokens, state.directory.services = {}, {}


@evolves(LogRestored, LogDoubted)
def doubt_mail(state: State, event: LogRestored | LogDoubted) -> None:
    """All that waits may have been delivered in what was lost, and so goes as a possible repeat."""
    for inbox in state.inboxes.values():
        inbox.offered = [event.seq, event.seq]


@evolves(HoldReleased)
def release(state: State, event: HoldReleased) -> None:
    state.restores.hold = None


@evolves(TokensReadmitted, ServiceTokensRevoked, LinkAdded, LinkRemoved)
def end_suspension(state: State, event: TokensReadmitted | ServiceTokensRevoked | LinkAdded | LinkRemoved) -> None:
    of_a_link = isinstance(event, (LinkAdded, LinkRemoved))
    for token, held in list(state.restores.suspended.items()):
        if held.name == event.name and (held.scope == "link" or not of_a_link):
            del state.restores.suspended[token]
            if isinstance(event, TokensReadmitted):
                state.directory.services[token] = held
