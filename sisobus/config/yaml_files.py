"""YAML that people write, with errors that give the line and the key."""

from collections.abc import Iterator
from typing import Any, TypeVar, get_args

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from sisobus.domain.errors import Refused
from sisobus.domain.names import suggest

M = TypeVar("M", bound=BaseModel)
Key = tuple[object, ...]

DEEPEST = 4


class _Loader(yaml.SafeLoader):
    """To YAML 1.1, a budget of 050 is $40."""

    def decimal(self, node: yaml.ScalarNode) -> int:
        return int(node.value) if node.value.isdecimal() else self.construct_yaml_int(node)


_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.decimal)


class Written:
    def __init__(self, text: str, name: str) -> None:
        self.name, self._lines = name, dict[Key, int]()
        try:
            self._lines.update(self._walk(yaml.compose(text, yaml.SafeLoader), ()))
            self._value = yaml.load(text, _Loader)
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            raise self._invalid(line, f"this is not YAML: {error.problem}.") from error
        except (yaml.YAMLError, RecursionError) as error:
            raise self._invalid(1, f"this is not YAML: {str(error).splitlines()[0]}.") from error
        except (ValueError, KeyError, AttributeError) as error:  # PyYAML lets these out for a bad date or tag.
            raise self._invalid(
                1, f"a value below cannot be read ({error}). If it is text, put it in quotes."
            ) from error

    def _walk(self, node: yaml.Node | None, path: tuple[str, ...]) -> Iterator[tuple[Key, int]]:
        if not isinstance(node, yaml.MappingNode) or len(path) == DEEPEST:
            return
        seen = set()
        for key, value in node.value:
            if str(key.value) in seen:  # PyYAML would silently keep the later one.
                raise self._invalid(key.start_mark.line + 1, f"{key.value} is given twice.")
            seen.add(str(key.value))
            yield (*path, str(key.value)), key.start_mark.line + 1
            yield from self._walk(value, (*path, str(key.value)))

    def _invalid(self, line: int, what: str) -> Refused:
        end = "" if what.endswith((".", "?")) else "."
        return Refused("invalid_manifest", f"{self.name}, line {line}: {what}{end} Nothing was changed.")

    def problem(self, path: Key, what: str) -> Refused:
        line = next((self._lines[path[:depth]] for depth in range(len(path), 0, -1) if path[:depth] in self._lines), 1)
        return self._invalid(line, f"{'.'.join(str(key) for key in path if key != '[key]') or 'the file'}: {what}")

    def read(self, model: type[M]) -> M:
        try:
            return model.model_validate(self._value)
        except ValidationError as error:
            # A misspelt key is also a missing one, and the misspelling is the cause.
            found = min(error.errors(), key=lambda one: one["type"] != "extra_forbidden")
            raise self.problem(found["loc"], _explain(found, model)) from error


def _keys_beside(path: Key, model: Any) -> list[str]:
    for key in path[:-1]:
        inner = model.model_fields[key].annotation if key in model.model_fields else model
        model = next(kind for kind in (inner, *get_args(inner)) if hasattr(kind, "model_fields"))
    return list(model.model_fields)


def _explain(error: ErrorDetails, model: type[BaseModel]) -> str:
    path, kind = error["loc"], error["type"]
    if kind == "extra_forbidden":
        keys = _keys_beside(path, model)
        return f"there is no such key.{suggest(str(path[-1]), keys) or ' There are: ' + ', '.join(keys)}"
    if kind == "literal_error":
        choices = str(error.get("ctx", {}).get("expected", ""))
        return f"it must be {choices}.{suggest(str(error['input']), choices.split(chr(39))[1::2])}"
    if kind == "string_pattern_mismatch":
        return _PATTERNS.get(str(path[-1]), "it must be one line of text")
    return _KINDS.get(kind) or error["msg"].removeprefix("Value error, ")


_PATTERNS = {
    "key_variable": "it must be the name of a variable in capitals, such as POOL_KEY, and not the key itself",
    "team": "it must be the team's slug: lower-case letters, digits, '-' or '_'",
    "code": "it must be up to 12 letters and digits, such as LABS",
    "base": "it must be the name of a branch",
}
_KINDS = {
    "model_type": "it must be lines of `key: value`",
    "dict_type": "it must be lines of `key: value`",
    "list_type": "it must be a list, such as [one, two]",
    "string_type": "it must be text. Put it in quotes",
    "missing": "it is needed. Add it",
}
