"""Writes `schemas/`, and the generated files beside it: `python -m sisobus.operations.schemas FOLDER [--check]`.

It must not import the client's methods, which no longer load once a command has been renamed.
"""

import json
from pathlib import Path

import click
import msgspec

from sisobus.config.team_file import TeamFile
from sisobus.domain.catalogue import EVENT_TYPES
from sisobus.hub import openapi
from sisobus.operations import client_methods, references

_STAMPED = ("seq", "v", "at", "actor", "commit")
_DIALECT = "https://json-schema.org/draft/2020-12/schema"


def generate() -> dict[str, str]:
    kinds = [EVENT_TYPES[name] for name in sorted(EVENT_TYPES)]
    events, definitions = msgspec.json.schema_components(kinds)
    for kind in kinds:
        # These have defaults only so that `decide` can leave them to be stamped. A stored event has them all.
        definition = definitions[kind.__name__]
        definition["required"] += _STAMPED
        for name in _STAMPED:
            definition["properties"][name].pop("default", None)
        definition["properties"]["v"] = {"const": kind.version}
    documents: dict[str, dict[str, object]] = {
        "events.schema.json": {"title": "sisobus event", "oneOf": events, "$defs": definitions},
        "team.schema.json": TeamFile.model_json_schema(),
    }
    files = {name: json.dumps({"$schema": _DIALECT, **body}, indent=1) + "\n" for name, body in documents.items()}
    return files | {"openapi.json": openapi.document()}


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option("--check", is_flag=True, help="Fail if a file differs, instead of writing it.")
def main(folder: Path, check: bool) -> None:
    checkout = folder.parent
    files = {folder / name: text for name, text in generate().items()}
    files[checkout / "sisobus/client/methods.py"] = client_methods.source()
    files |= references.pages(checkout / "docs")
    stale = [path for path, text in files.items() if not path.exists() or path.read_text() != text]
    if check and stale:
        raise click.ClickException(f"Out of date: {', '.join(map(str, stale))}. Run `make schemas`.")
    for path in stale:
        path.write_text(files[path])


if __name__ == "__main__":
    main()
