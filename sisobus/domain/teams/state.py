from typing import Annotated

from msgspec import Meta, Struct

from sisobus.domain.agents.state import Harness, Place, Pool

Minutes = Annotated[float, Meta(ge=0, le=1_000_000)]


class Surroundings(Struct, frozen=True):
    """The operator's when the team was made, for the children of an agent that has no pane to pass on its own."""

    home: str
    path: str
    umask: Annotated[int, Meta(ge=0, le=0o777)]


class NamedModel(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    harness: Harness
    model: str | None = None
    pool: Pool | None = None


class Manifest(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """What `team.yaml` says, with its paths resolved. `config/manifest.py` explains each field."""

    place: Place | None = None
    user: str | None = None
    folders: tuple[str, ...] = ()
    models: dict[str, NamedModel] = {}
    unattended: bool = False
    agents_run_programs: bool = False
    park_after_minutes: Minutes = 15
    escalate_after_minutes: Minutes = 5
