"""The hub's settings: SISOBUS_* variables, laid over what the last start remembered.

They are remembered because anyone's command may start the hub. An agent whose environment lacks
SISOBUS_REDIS_URL must not bring it up on another, empty store.
"""

import os
import re
import shlex
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import quote

from pydantic import BaseModel, Field, ValidationError, field_validator

from sisobus.config.files import write_private
from sisobus.config.home import Home
from sisobus.domain.errors import Refused
from sisobus.domain.names import LOCAL, check_name

EMBEDDED = "embedded"
OFF = "off"
"""Takes back a remembered setting, which leaving its variable out does not."""

_SCHEMES = ("redis://", "rediss://", "unix://", "redis+sentinel://", "rediss+sentinel://")
_HOST = r"[a-z0-9_]([a-z0-9_.-]*[a-z0-9])?|\[[0-9a-f:.]+\]"


def is_watched(url: str) -> bool:
    """By Sentinels."""
    return url.partition("://")[0].endswith("+sentinel")


class Settings(BaseModel):
    """docs/configuration.md is made from these fields and their docstrings."""

    redis_url: str = EMBEDDED
    """The embedded Redis, or a URL: `redis://`, `rediss://`, `unix://`, `redis+sentinel://` or `rediss+sentinel://`."""
    unsafe_redis: bool = False
    """Accept an external server whose settings can lose acknowledged writes."""
    port: int = Field(default=0, ge=0, le=65535)
    """The loopback port. 0 takes any free port, and keeps it across restarts while it stays free."""
    listen: str = OFF
    """ADDRESS:PORT for other machines. The loopback port stays as it is, for agents and workers."""
    tls_cert: str = OFF
    """The whole path of a PEM certificate for that address."""
    tls_key: str = OFF
    """Its key, with no passphrase. Leave it out if the certificate's file holds the key too."""
    proxy_supplies_tls: bool = False
    """Lets SISOBUS_LISTEN speak plain HTTP. Tokens then go between the proxy and the hub in the clear."""
    public_hosts: str = OFF
    """The names by which others call the hub, with commas between. A request for any other is refused."""
    delivery_workers: int = Field(default=2, ge=1, le=32)
    """Workers for mail, at about 50 MB each. With one, a hung pane host holds up all mail until its job times out.

    One more does spawns, closes, terminals and transcripts, and another starts when a pane is slow to answer.
    """
    max_attempts: int = Field(default=8, ge=1, le=100)
    """Tries before an effect becomes a dead letter.

    Eight span a minute. Fewer make dead letters of brief faults; more delay the news.
    """

    archive: str = OFF
    """A folder for old events, which every host can read. The embedded server has one in the data folder."""
    archive_keep: int = Field(default=100_000, ge=1)
    """How many of a log's newest events stay in Redis."""
    pager_url: str = OFF
    """A webhook that is told when a person is needed. Whoever has it can post there, so it is never shown."""
    pager_command: str = OFF
    """A program, with its arguments, that gets the same on its standard input. No shell reads it."""

    @field_validator("pager_url")
    @classmethod
    def _webhook(cls, url: str) -> str:
        if (url := url.strip()).lower() == OFF:
            return OFF
        if not re.fullmatch(rf"(?i)https?://([^/@\s]*@)?({_HOST})(:[0-9]{{1,5}})?([/?][!-~]*)?", url):
            raise ValueError(f"must be an http:// or https:// URL with no spaces or quotes, or the word {OFF}")
        return url

    @field_validator("pager_command")
    @classmethod
    def _program_and_arguments(cls, command: str) -> str:
        if command.strip().lower() == OFF:
            return OFF
        program, *arguments = shlex.split(command) or [""]
        if not os.path.isabs(program := os.path.expanduser(program)):
            raise ValueError("must start with a program's whole path, since the hub starts with any PATH")
        if any(re.fullmatch(r"\|\|?|&&?|;|[0-9]?>>?|<", word) for word in arguments):
            raise ValueError("is not read by a shell. For a pipe or a redirection, use a script or /bin/sh -c '...'")
        return shlex.join([program, *arguments])

    host: str = OFF
    """This machine's name in an installation of several. With one, it stands by while another hub leads."""
    may_lead: bool = True
    """With 0 this host only runs agents, and needs no SISOBUS_LISTEN."""
    replicas: int | None = Field(default=None, ge=0, le=16)
    """How many replicas must have a write before it is acknowledged. Left out: one under Sentinel, otherwise none."""

    @field_validator("host")
    @classmethod
    def _a_name(cls, host: str) -> str:
        try:
            check_name(host, "host")
        except Refused as error:
            raise ValueError(error.message.rstrip(".")) from error
        return host

    @field_validator("redis_url")
    @classmethod
    def _known_scheme(cls, url: str) -> str:
        if url != EMBEDDED and not url.startswith(_SCHEMES):
            raise ValueError(f"must start with one of {', '.join(_SCHEMES)}, or be the word {EMBEDDED}")
        return url

    @field_validator("listen")
    @classmethod
    def _address_and_port(cls, listen: str) -> str:
        found = re.fullmatch(rf"({_HOST}):(?P<port>[0-9]{{1,5}})", listen.lower())
        if listen.lower() != OFF and not (found and 0 < int(found["port"]) < 65536):
            raise ValueError(f"must be ADDRESS:PORT, such as 0.0.0.0:8443 or [::]:8443, or the word {OFF}")
        return listen.lower()

    @field_validator("tls_cert", "tls_key", "archive")
    @classmethod
    def _whole_path(cls, path: str) -> str:
        if path != OFF and not os.path.isabs(path := os.path.expanduser(path)):
            raise ValueError("must be a whole path, since the hub starts from any folder")
        return path

    @field_validator("public_hosts")
    @classmethod
    def _names(cls, hosts: str) -> str:
        names = hosts.lower().replace(",", " ").split()
        if not all(re.fullmatch(_HOST, name) for name in names):
            raise ValueError("must be names such as bus.example.com, with commas between and no scheme, port or *")
        return ",".join(names) or OFF

    def public_names(self) -> list[str]:
        """The address that it listens on is one, unless that stands for all."""
        names = [*self.public_hosts.split(","), self.listen.rpartition(":")[0]]
        return [name for name in names if name not in (OFF, "", "0.0.0.0", "[::]")]

    @property
    def name(self) -> str:
        return LOCAL if self.host == OFF else self.host

    @property
    def shared(self) -> bool:
        """Whether other machines may be using the same store."""
        return self.host != OFF and self.redis_url != EMBEDDED

    def copies(self) -> int:
        return int(is_watched(self.redis_url)) if self.replicas is None else self.replicas

    def archive_folder(self, home: Home) -> str | None:
        """An external server may outlive this machine, so its events never move into the data folder."""
        if self.archive != OFF:
            return self.archive
        return home.file("archive") if self.redis_url == EMBEDDED else None

    def store_url(self, home: Home) -> str:
        return f"unix://{quote(home.redis_socket)}" if self.redis_url == EMBEDDED else self.redis_url


class Remembered(BaseModel):
    settings: Settings = Settings()
    last_port: int = 0
    installation: str = ""
    """The id that the store held. A store without it has lost the logs, or is the wrong one."""
    host: str = ""
    """The name under which its logs know this machine."""
    surroundings: tuple[str, str, int] | None = None
    """The HOME, PATH and umask of whoever last named this host, for agents that are placed here from elsewhere."""
    programs: dict[str, str] = {}
    """Where the server and tmux were found. Another tmux might not speak to the one that is running."""

    def loopback_url(self) -> str:
        return f"http://127.0.0.1:{self.last_port}"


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
        remembered.settings.unsafe_redis = False  # These were said of another server.
        remembered.settings.replicas = None
    if given.get("listen", remembered.settings.listen).lower() != remembered.settings.listen:
        remembered.settings.proxy_supplies_tls = False  # That was said of another address.
    try:
        remembered.settings = Settings.model_validate(remembered.settings.model_dump() | given)
    except ValidationError as error:
        problem = error.errors()[0]
        raise Refused(
            "invalid_setting",
            f"SISOBUS_{str(problem['loc'][0]).upper()}: {problem['msg']}. Correct or unset it.",
        ) from error
    chosen = remembered.settings
    if chosen.listen != OFF and chosen.tls_cert == OFF and not chosen.proxy_supplies_tls:
        raise Refused(
            "tls_required",
            f"SISOBUS_LISTEN={chosen.listen} would carry tokens in the clear. Set SISOBUS_TLS_CERT and "
            "SISOBUS_TLS_KEY, or SISOBUS_PROXY_SUPPLIES_TLS=1 if only a proxy with TLS can reach that address.",
        )
    if (
        chosen.shared
        and chosen.may_lead
        and (chosen.tls_cert == OFF or not chosen.public_names() or chosen.listen == OFF)
    ):
        raise Refused(
            "listen_required",
            f"Other hosts must reach {chosen.host} when it leads. Set SISOBUS_LISTEN, SISOBUS_PUBLIC_HOSTS and "
            "SISOBUS_TLS_CERT, or SISOBUS_MAY_LEAD=0 if it is only to run agents. See docs/hosts.md.",
        )
    if chosen.redis_url == EMBEDDED and (chosen.replicas or not chosen.may_lead):
        raise Refused(
            "invalid_setting",
            "The embedded Redis has no replica and no other hub. Set SISOBUS_REDIS_URL, or SISOBUS_REPLICAS=0 and "
            "SISOBUS_MAY_LEAD=1.",
        )
    return remembered


def remember(home: Home, remembered: Remembered) -> None:
    write_private(home.file("settings.json"), remembered.model_dump_json(indent=2).encode())
