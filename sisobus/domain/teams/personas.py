"""The built-in personas and templates. The kit has their words, and a manifest may add to or replace them."""

from sisobus.domain.errors import Refused
from sisobus.domain.names import ZERO, quoted, suggest
from sisobus.domain.state import State
from sisobus.domain.teams.state import Manifest, Persona

LEAD = "lead"
"""Agent Zero's persona in a team that has a template."""

PERSONAS = {
    LEAD: Persona(("run", "spawn", "task"), "reasoning"),
    "researcher": Persona(("run", "spawn", "task")),
    "auditor": Persona(("run", "task"), "reasoning"),
    "architect": Persona(("edit", "run", "spawn", "task"), "reasoning"),
    "integrator": Persona(("edit", "run", "spawn", "task")),
}
TEMPLATES = {
    "full": (LEAD, "researcher", "auditor", "architect", "integrator"),
    "research": ("researcher", "auditor"),
    "audit": (LEAD, "auditor"),
    "build": ("architect", "integrator", "auditor"),
    "hotfix": ("integrator", "auditor"),
}


def personas(manifest: Manifest) -> dict[str, Persona]:
    return PERSONAS | manifest.personas


def templates(manifest: Manifest) -> dict[str, tuple[str, ...]]:
    return TEMPLATES | manifest.templates


def template_named(name: str, manifest: Manifest) -> tuple[str, ...]:
    known = templates(manifest)
    if name not in known:
        raise Refused(
            "unknown_template",
            f"There is no template {quoted(name)}.{suggest(name, known)} There are: {', '.join(known)}.",
        )
    return known[name]


def persona_of(name: str, state: State) -> str | None:
    if name == ZERO:
        return LEAD if LEAD in state.members else None
    return state.agents[name].persona if name in state.agents else None


def is_member(name: str, state: State) -> bool:
    return name in state.members and name != LEAD
