"""Finding agents: by name, by token, by life, and under one another."""

from msgspec import Struct

from sisobus.domain.agents.state import Agent
from sisobus.domain.command import READERS, THE_TOP, Caller
from sisobus.domain.errors import Denied, Refused, Unauthenticated
from sisobus.domain.jobs.state import Job
from sisobus.domain.names import ZERO, check_agent_name, suggest
from sisobus.domain.state import State


class TokenClaim(Struct, frozen=True):
    team: str
    token_hash: str


class LifeClaim(Struct, frozen=True):
    """A caller with no token whose process descends from this life's pane."""

    team: str
    agent: str
    life: int


Credential = Caller | TokenClaim | LifeClaim


def bad_token() -> Unauthenticated:
    return Unauthenticated(
        "bad_token",
        "The token is not valid: it is mistyped, was revoked, or belongs to a life that has ended. The "
        "operator can make a new one with `sisobus agent token NAME` or `sisobus token create NAME`.",
    )


def life_ended(name: str) -> Unauthenticated:
    return Unauthenticated("life_ended", f"This process belongs to {name}, whose life has ended. Use another terminal.")


def identify(credential: Credential, state: State) -> Caller:
    """Checked against the state that the command will meet, so a token cannot outlive its life by a race."""
    if isinstance(credential, Caller):
        return credential
    if isinstance(credential, TokenClaim):
        name = state.tokens.get(credential.token_hash)
        if name is None:
            raise bad_token()
        return Caller(name, state.agents[name].role)
    agent = state.agents.get(credential.agent)
    if agent is None or agent.life != credential.life or agent.state not in ("starting", "running"):
        raise life_ended(credential.agent)
    return Caller(agent.name, agent.role)


def agent_named(name: str, state: State) -> Agent:
    check_agent_name(name)
    agent = state.agents.get(name)
    if agent is None:
        raise Refused(
            "unknown_agent",
            f"Team {state.team} has no agent {name!r}.{suggest(name, state.agents)} `sisobus status` lists its agents.",
        )
    if agent.state == "closing":
        raise Refused("agent_closing", f"{name} is being closed. Wait until `sisobus status` no longer lists it.")
    return agent


def lineage(name: str, state: State) -> list[str]:
    """This name, then the agents above it."""
    line = [name]
    while (agent := state.agents.get(line[-1])) and agent.parent:
        line.append(agent.parent)
    return line


def works_for(name: str, state: State) -> list[str]:
    """This name, then the owner whose leases, FILES and plans it shares. Agent Zero's are its own."""
    return [above for above in lineage(name, state) if above != ZERO or name == ZERO]


def is_above(caller: Caller, agent: Agent, state: State) -> bool:
    return caller.role in READERS or caller.role in THE_TOP or caller.name in lineage(agent.name, state)[1:]


def children(name: str, state: State) -> list[Agent]:
    return [agent for agent in state.agents.values() if agent.parent == name and agent.state != "closing"]


def jobs_of(name: str, state: State) -> list[Job]:
    return [job for job in state.jobs.values() if job.agent == name]


def is_lasting(name: str | None, state: State) -> bool:
    """A member or a domain, whose name outlives each agent that bears it."""
    return name in state.members or name in state.manifest.domains


def owner_of(domain: str, state: State) -> Agent | None:
    live = (agent for agent in state.agents.values() if agent.state not in ("gone", "closing"))
    return next((agent for agent in live if agent.domain == domain), None)


def free_seats(state: State, but: str = "") -> int:
    """An Agent Zero that is parked or restarting keeps its seat, or a full team could never have its work accepted."""
    seated = ("starting", "running", "parking")
    kept = ("parked", "gone") if state.watchdog.of(ZERO).comeback else ("parked",)
    taken = [a.name for a in state.agents.values() if a.state in seated or (a.name == ZERO and a.state in kept)]
    return state.manifest.limits.agents - len(taken) + (but in taken)


def agent_under(caller: Caller, name: str, state: State, verb: str) -> Agent:
    agent = agent_named(name, state)
    if not is_above(caller, agent, state):
        raise Denied(
            "not_allowed",
            f"Only the operator or an agent above {name} may {verb} it. Send a message instead.",
        )
    return agent
