"""Text on its way to Plane, a page or an export."""

from collections.abc import Callable, Iterator
from functools import lru_cache

from sisobus.config.home import Home
from sisobus.config.team_env import Confidential, known_secrets
from sisobus.transcripts.redaction import redact
from sisobus.transcripts.secrets import could_be_secret

REMEMBERED = 100_000
REMEMBERED_CHARACTERS = 4000
PASSPHRASE_WORDS = 32


def redactor(home: Home, team: str) -> Callable[[str], str]:
    """Redact before cutting or escaping, since either can hide a secret's edge."""
    return _redactor(tuple(filter(could_be_secret, known_secrets(home, team))))


def _remains_of(secret: str) -> Iterator[str]:
    """A digest or a note is shortened before it gets here: its spaces are evened out, and it ends after a word."""
    words = secret.split()[:PASSPHRASE_WORDS]
    yield from (Confidential(" ".join(words[:count]) + "...") for count in range(1, len(words)))
    if len(words) > 1:
        yield Confidential(" ".join(words))


@lru_cache(16)
def _redactor(secrets: tuple[str, ...]) -> Callable[[str], str]:
    """A worker meets the same short texts at each render."""
    known = [*secrets, *[remains for secret in secrets for remains in _remains_of(secret)]]

    def clean(text: str) -> str:
        return redact(text, known)[0]

    remembering = lru_cache(REMEMBERED)(clean)
    return lambda text: remembering(text) if len(text) <= REMEMBERED_CHARACTERS else clean(text)
