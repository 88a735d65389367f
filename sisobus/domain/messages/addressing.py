"""Who an address means, and whether mail may go there."""

from sisobus.domain import limits
from sisobus.domain.errors import Denied, Refused
from sisobus.domain.names import EVERYONE, OPERATOR, ZERO, check_name, quoted, suggest
from sisobus.domain.registry import Context
from sisobus.domain.state import State


def is_remote(address: str) -> bool:
    return "/" in address


def open_agents(state: State) -> list[str]:
    return [name for name, agent in state.agents.items() if agent.state != "closing"]


def has_inbox(state: State, name: str) -> bool:
    return name == OPERATOR or (name in state.agents and state.agents[name].state != "closing")


def is_reachable(state: State, address: str) -> bool:
    return has_inbox(state, address) or is_remote(address)


def check_recipient(state: State, name: str) -> None:
    if name in state.members and name not in state.agents:
        raise Refused(
            "unknown_recipient", f"{name} starts only when it has a task. `sisobus brief {name}` gives it one."
        )
    if not has_inbox(state, name):
        hint = suggest(name, [*open_agents(state), OPERATOR, EVERYONE])
        raise Refused(
            "unknown_recipient",
            f"Team {state.team} has no agent {quoted(name)}.{hint} `sisobus status` lists its agents.",
        )


def resolve(address: str, state: State, context: Context) -> tuple[str, tuple[str, ...]]:
    """The address as it is stored, and for a broadcast its recipients."""
    sender = context.caller.name
    if address == EVERYONE:
        recipients = tuple(name for name in open_agents(state) if name != sender)
        if not recipients:
            raise Refused("unknown_recipient", f"Team {state.team} has no other agent to broadcast to.")
        return address, recipients
    team, slash, name = address.rpartition("/")
    if not slash or team == state.team:
        check_recipient(state, name)
        return name, ()
    check_name(team, "team")
    if team not in context.teams:
        raise Refused(
            "unknown_recipient",
            f"There is no team {team!r}.{suggest(team, context.teams)} `sisobus team list` shows them.",
        )
    if sender == OPERATOR:
        raise Refused("other_team", f"To write to an agent of team {team}, use `--team {team}`.")
    if sender != ZERO or name != ZERO:
        raise Denied("not_allowed", f"Across teams only roots talk. Ask your Agent Zero to write to {team}/zero.")
    return address, ()


def check_room(state: State, name: str, more: int = 1) -> None:
    inbox = state.inboxes.get(name)
    if (len(inbox.mail) if inbox else 0) + more > limits.INBOX_MESSAGES:
        raise Denied(
            "inbox_full",
            f"The inbox of {name} would pass its limit of {limits.INBOX_MESSAGES:,} unreceived messages. "
            "Send again when it has acked some.",
        )
