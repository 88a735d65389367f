"""Whether the team has a place for a new life."""

from sisobus.domain.agents.events import SpawnRequested
from sisobus.domain.agents.roster import free_seats, owner_of
from sisobus.domain.draft import Draft
from sisobus.domain.errors import Denied
from sisobus.domain.state import State
from sisobus.domain.usage.stops import check_budget, spent_scope


def check_domain_is_free(domain: str | None, name: str, state: State) -> None:
    if domain and (owner := owner_of(domain, state)) and owner.name != name:
        raise Denied(
            "domain_owned", f"{owner.name} owns the domain {domain}. Brief {owner.name} instead, or close it first."
        )


def check_may_come_back(draft: Draft, name: str, domain: str | None) -> None:
    """That there is a seat for a new life, and that nobody has its domain."""
    state = draft.state
    check_domain_is_free(domain, name, state)
    check_budget(state, spent_scope(state, name))
    if free_seats(state, but=name) <= len(draft.made(SpawnRequested)):
        raise Denied(
            "too_many_agents",
            f"The team is at its limit of {state.manifest.limits.agents} agents in panes. Park or close one, or do the "
            "work yourself. The operator can raise `limits.agents` in team.yaml.",
        )
