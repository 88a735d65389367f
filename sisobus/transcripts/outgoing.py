"""Text on its way to Plane, a page or an export."""

from collections.abc import Callable
from functools import lru_cache

from sisobus.config.home import Home
from sisobus.config.team_env import known_secrets
from sisobus.transcripts.redaction import redact
from sisobus.transcripts.secrets import could_be_secret

REMEMBERED = 100_000
REMEMBERED_CHARACTERS = 4000


def redactor(home: Home, team: str) -> Callable[[str], str]:
    """Redact before cutting or escaping, since either can hide a secret's edge."""
    return _redactor(tuple(filter(could_be_secret, known_secrets(home, team))))


@lru_cache(16)
def _redactor(known: tuple[str, ...]) -> Callable[[str], str]:
    """A worker meets the same short texts at each render."""

    def clean(text: str) -> str:
        return redact(text, known)[0]

    remembering = lru_cache(REMEMBERED)(clean)
    return lambda text: remembering(text) if len(text) <= REMEMBERED_CHARACTERS else clean(text)
