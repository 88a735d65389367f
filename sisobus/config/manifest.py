"""`team.yaml`, as people write it."""

import os
import re
from collections.abc import Iterator
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

import yaml
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, field_validator, model_validator

from sisobus.domain.agents.state import Place, Pool
from sisobus.domain.errors import Refused
from sisobus.domain.names import suggest
from sisobus.domain.teams.state import Manifest, NamedModel


def _no_switch(value: object) -> object:
    if isinstance(value, bool):  # YAML reads `on` as true, which would pass for one minute.
        raise ValueError("it must be a number of minutes, or 0 for never")
    return value


_Minutes = Annotated[float, BeforeValidator(_no_switch), Field(ge=0, le=1_000_000)]
_Word = Annotated[str, Field(pattern=r"^[^\x00-\x1f]+$")]


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True, str_strip_whitespace=True)


class ModelEntry(_Strict):
    harness: Literal["claude", "codex", "pi"]
    model: _Word | None = None
    """As the harness knows it. Left out, the harness's own default."""
    url: str | None = None
    """Of a self-hosted pool that speaks OpenAI's Responses API, such as http://gpu:8000/v1. Only for codex."""
    key_variable: Annotated[str, Field(pattern=r"^[A-Z_][A-Z0-9_]*$")] | None = None
    """The name, never the value, of the variable in the team's env file that holds the pool's key."""

    @field_validator("url")
    @classmethod
    def _plain_url(cls, url: str | None) -> str | None:
        parts = urlsplit(url or "http://none")
        if (
            parts.scheme not in ("http", "https")
            or not parts.hostname
            or parts.port == 0
            or re.search("[^!-~]", url or "")
        ):
            raise ValueError("it must be an http:// or https:// address, in ASCII and with no space")
        if parts.username or parts.password or parts.query:
            raise ValueError("it must hold no password or query, since it is stored. Use key_variable")
        return url

    @model_validator(mode="after")
    def _whole_pool(self) -> Self:
        if (self.url and (self.harness != "codex" or not self.model)) or (self.key_variable and not self.url):
            raise ValueError("a pool needs `harness: codex`, a `model` and a `url`")
        if (self.key_variable or "").startswith("SISOBUS_"):
            raise ValueError("variables that start with SISOBUS_ are the bus's own. Name the key otherwise")
        return self


class TeamFile(_Strict):
    """A sisobus team. Paths are relative to this file."""

    host: Literal["tmux", "herdr"] | None = None
    """Where new panes open. Left out, a new team uses herdr if it is made from inside herdr."""
    user: _Word | None = None
    """The Unix user that agents run as. The hub must then run as root."""
    folders: list[_Word] = []
    """Folders for which a harness's trust dialog is answered yes, with all that is inside them."""
    operating_model: _Word | None = None
    """A file whose text goes ahead of every agent's role contract."""
    models: dict[str, ModelEntry] = {}
    """Names for `spawn --model`."""
    unattended: bool = False
    """Harnesses never ask for permission. Claude Code then runs anything; Codex stays in its sandbox."""
    agents_run_programs: bool = False
    """Agents may use `term`, the `command` harness and harness arguments, all of which run programs unasked."""
    park_after_minutes: _Minutes = 15
    """An agent that has been idle this long is parked. 0 is never."""
    escalate_after_minutes: _Minutes = 5
    """The operator is told of mail that has been stuck this long. 0 is never."""

    def resolved(self, folder: str, place: Place | None) -> Manifest:
        models = {
            name: NamedModel(one.harness, one.model, Pool(name, one.url, one.key_variable) if one.url else None)
            for name, one in self.models.items()
        }
        return Manifest(
            place=place,
            folders=tuple(beside(folder, path) for path in self.folders),
            models=models,
            **self.model_dump(exclude={"host", "folders", "operating_model", "models"}),
        )


def beside(folder: str, path: str) -> str:
    return os.path.abspath(os.path.join(folder, os.path.expanduser(path)))


def parse(text: str, name: str) -> TeamFile:
    if not text.strip():
        raise _invalid(name, 1, "the file is empty. To put every setting back to its default, write {}.")
    try:
        root = yaml.compose(text, yaml.SafeLoader)
        lines = dict(_lines(root, (), name))
        written = yaml.safe_load(text) or {}
        if isinstance(written, dict):  # A key with nothing after it is one whose entries are commented out.
            written = {
                key: value for key, value in written.items() if value is not None or key not in TeamFile.model_fields
            }
        return TeamFile.model_validate(written)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise _invalid(name, line, f"this is not YAML: {error.problem}.") from error
    except (yaml.YAMLError, RecursionError) as error:
        raise _invalid(name, 1, f"this is not YAML: {str(error).splitlines()[0]}.") from error
    except ValidationError as error:
        problem = error.errors()[0]
        path = problem["loc"]
        line = next((lines[path[:depth]] for depth in range(len(path), 0, -1) if path[:depth] in lines), 1)
        said = problem["msg"].removeprefix("Value error, ")
        if problem["type"] == "extra_forbidden":
            said = f"there is no such key.{suggest(str(path[-1]), (ModelEntry if path[1:] else TeamFile).model_fields)}"
        elif problem["type"] in ("model_type", "dict_type"):
            said = "it must be lines of `key: value`"
        elif problem["type"] == "string_pattern_mismatch" and path[-1] == "key_variable":
            said = "it must be the name of a variable in capitals, such as POOL_KEY, and not the key itself"
        raise _invalid(name, line, f"{'.'.join(map(str, path)) or 'the file'}: {said.rstrip('.')}") from error
    except (ValueError, KeyError, AttributeError) as error:  # PyYAML lets these out for a bad date or tag.
        raise _invalid(name, 1, f"a value below cannot be read ({error}). If it is text, put it in quotes.") from error


def _lines(node: yaml.Node | None, path: tuple[str, ...], name: str) -> Iterator[tuple[tuple[object, ...], int]]:
    if not isinstance(node, yaml.MappingNode) or len(path) > 2:
        return
    seen = set()
    for key, value in node.value:
        if str(key.value) in seen:  # PyYAML would silently keep the later one.
            raise _invalid(name, key.start_mark.line + 1, f"{key.value} is given twice.")
        seen.add(str(key.value))
        yield (*path, str(key.value)), key.start_mark.line + 1
        yield from _lines(value, (*path, str(key.value)), name)


def _invalid(name: str, line: int, what: str) -> Refused:
    end = "" if what.endswith((".", "?")) else "."
    return Refused("invalid_manifest", f"{name}, line {line}: {what}{end} Nothing was changed.")
