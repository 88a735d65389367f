"""The hub's settings: SISOBUS_* variables, laid over what the last start remembered.

They are remembered because anyone's command may start the hub. An agent whose environment lacks
SISOBUS_REDIS_URL must not bring it up on another, empty store.
"""

from collections.abc import Mapping
from pathlib import Path
from urllib.parse import quote

from pydantic import BaseModel, Field, ValidationError, field_validator

from sisobus.config.files import write_private
from sisobus.config.home import Home
from sisobus.domain.errors import Refused

EMBEDDED = "embedded"


class Settings(BaseModel):
    redis_url: str = EMBEDDED
    unsafe_redis: bool = False
    """Accept an external server whose settings can lose acknowledged writes."""
    port: int = Field(default=0, ge=0, le=65535)
    """0 takes any free port, and keeps it across restarts while it stays free."""
    delivery_workers: int = Field(default=2, ge=1, le=32)
    """Each costs about 50 MB. With one, a hung pane host holds up all mail until its job times out."""
    max_attempts: int = Field(default=8, ge=1, le=100)
    """Eight attempts span a minute. Fewer make dead letters of brief faults; more delay the news."""

    @field_validator("redis_url")
    @classmethod
    def _known_scheme(cls, url: str) -> str:
        if url != EMBEDDED and not url.startswith(("redis://", "rediss://", "unix://")):
            raise ValueError(f"must start with redis://, rediss:// or unix://, or be the word {EMBEDDED}")
        return url

    def store_url(self, home: Home) -> str:
        return f"unix://{quote(home.redis_socket)}" if self.redis_url == EMBEDDED else self.redis_url


class Remembered(BaseModel):
    settings: Settings = Settings()
    last_port: int = 0
    installation: str = ""
    """The id that the store held. A store without it has lost the logs, or is the wrong one."""
    programs: dict[str, str] = {}
    """Where the server and tmux were found. Another tmux might not speak to the one that is running."""


def load(home: Home, environ: Mapping[str, str]) -> Remembered:
    path = Path(home.file("settings.json"))
    try:
        remembered = Remembered.model_validate_json(path.read_bytes()) if path.exists() else Remembered()
    except ValidationError as error:
        raise Refused(
            "invalid_setting",
            f"{path} cannot be read: {error.errors()[0]['msg']}. The hub writes this file. Remove it, and "
            "start the hub with the SISOBUS_* variables that you want.",
        ) from error
    given = {name: value for name in Settings.model_fields if (value := environ.get(f"SISOBUS_{name.upper()}"))}
    if given.get("redis_url", remembered.settings.redis_url) != remembered.settings.redis_url:
        remembered.settings.unsafe_redis = False  # That was said of another server.
    try:
        remembered.settings = Settings.model_validate(remembered.settings.model_dump() | given)
    except ValidationError as error:
        problem = error.errors()[0]
        raise Refused(
            "invalid_setting",
            f"SISOBUS_{str(problem['loc'][0]).upper()}: {problem['msg']}. Correct or unset it.",
        ) from error
    return remembered


def remember(home: Home, remembered: Remembered) -> None:
    write_private(home.file("settings.json"), remembered.model_dump_json(indent=2).encode())
