"""Who an address means, and whether mail may go there."""

from sisobus.domain import limits
from sisobus.domain.errors import Denied, Refused
from sisobus.domain.names import EVERYONE, OPERATOR, ZERO, check_name, quoted, suggest
from sisobus.domain.registry import Context
from sisobus.domain.state import State


def is_remote(address: str) -> bool:
    """Whether it is another team's root in this installation."""
    return "/" in address and "@" not in address


def link_of(address: str) -> str:
    """The link in `TEAM/zero@LINK`, or "" for an address in this installation."""
    return address.partition("@")[2]


def linked_root(team: str, link: str) -> str:
    return f"{team}/{ZERO}@{link}"


def is_elsewhere(address: str) -> bool:
    """Whether it is a root outside this team, in this installation or a linked one."""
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


def _check_linked(address: str, state: State, context: Context) -> None:
    root, _, name = address.partition("@")
    team, slash, agent = root.rpartition("/")
    if name not in context.links:
        hint = suggest(name, context.links)
        raise Refused("unknown_recipient", f"There is no link {quoted(name)}.{hint} `sisobus link list` shows them.")
    if not slash or agent != ZERO:
        raise Refused("unknown_recipient", f"A link reaches only roots. Write to {linked_root('TEAM', name)}.")
    check_name(team, "team")
    if context.caller.name == OPERATOR:
        raise Refused(
            "other_team",
            "Over a link only roots talk. Ask Agent Zero, or write there yourself with SISOBUS_URL=ssh://USER@HOST.",
        )
    if context.caller.name != ZERO:
        raise Denied("not_allowed", f"Over a link only roots talk. Ask your Agent Zero to write to {address}.")
    if not (link := context.links[name]).reaches(state.team):
        raise Denied("not_allowed", f"The link {name} is only for team {link.only}. Ask {link.only}/zero to write.")


def resolve(address: str, state: State, context: Context) -> tuple[str, tuple[str, ...]]:
    """The address as it is stored, and for a broadcast its recipients."""
    sender = context.caller.name
    if address == EVERYONE:
        recipients = tuple(name for name in open_agents(state) if name != sender)
        if not recipients:
            raise Refused("unknown_recipient", f"Team {state.team} has no other agent to broadcast to.")
        return address, recipients
    if "@" in address:
        _check_linked(address, state, context)
        return address, ()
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
