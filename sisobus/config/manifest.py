"""From `team.yaml`, and the files that it names, to the manifest that the log holds."""

import os
from pathlib import Path
from typing import Any

import msgspec

from sisobus import kit
from sisobus.config.team_file import PersonaHead, TeamFile
from sisobus.config.yaml_files import Written
from sisobus.domain import catalogue  # noqa: F401 - `problems` needs every command
from sisobus.domain.agents.commands import Document
from sisobus.domain.agents.state import Place
from sisobus.domain.errors import Refused
from sisobus.domain.teams.consistency import problems
from sisobus.domain.teams.personas import PERSONAS
from sisobus.domain.teams.state import Manifest, Persona

PATHS = ("folder", "path", "kit", "workspaces", "program")


def read_persona(name: str, path: Path) -> Persona:
    head, text = kit.split(kit.read(path))
    written = Written(head, str(path))
    said, usual = written.read(PersonaHead), PERSONAS.get(name)
    if not text:
        raise written.problem((), "a persona needs some words, below its front matter")
    if said.may is None and usual is None:
        raise written.problem(
            ("may",), "start the file with a line `---`, then one such as `may: [edit, run]`, then `---`"
        )
    may = tuple(said.may) if said.may is not None else PERSONAS[name].may
    return Persona(may, said.model or (usual.model if usual else "throughput"))


def personas_of(folder: str | None, own: dict[str, str]) -> dict[str, Persona]:
    found = {path.stem: path for name, path in kit.files(folder).items() if name.startswith("personas/")}
    found = {name: path for name, path in found.items() if name.lower() != "readme"}
    read = {name: read_persona(name, Path(path)) for name, path in (found | own).items()}
    return {name: persona for name, persona in read.items() if persona != PERSONAS.get(name)}


class TeamFiles:
    def __init__(self, text: str, path: str, unsaved: dict[str, str] | None = None) -> None:
        """`unsaved` are files beside it that are yet to be written."""
        if not text.strip():
            empty = "the file is empty. To put every setting back to its default, write {}."
            raise Refused("invalid_manifest", f"{path}, line 1: {empty} Nothing was changed.")
        self._written, self._unsaved = Written(text, path), unsaved or {}
        self._source = None if path == "-" else os.path.abspath(path)
        self.said = self._written.read(TeamFile)

    def _path(self, written: str) -> str:
        return os.path.realpath(os.path.join(os.path.dirname(self._source or ""), os.path.expanduser(written)))

    def _read(self, written: str, *key: str) -> str:
        try:
            return self._unsaved.get(written) or kit.read(Path(self._path(written)))
        except kit.Unreadable as error:
            raise self._written.problem(key, error.message) from error

    def document(self, key: str) -> Document | None:
        written = getattr(self.said, key)
        return Document(os.path.basename(written), self._read(written, key)) if written else None

    def check_repositories(self) -> None:
        for name, repository in self.said.repositories.items():
            if not os.path.isdir(path := self._path(repository.path)):
                raise self._written.problem(("repositories", name, "path"), f"{path} is not a folder")

    def manifest(self, place: Place | None) -> Manifest:
        said = self.said
        fields: dict[str, Any] = said.model_dump(
            exclude={"team", "host", "charter", "operating_model"}, exclude_none=True
        )
        single = [fields.get(key, {}) for key in ("zero", "browser", "front_page", "companion")]
        for entry in (fields, *single, *fields["domains"].values(), *fields["repositories"].values()):
            entry.update({key: self._path(entry[key]) for key in PATHS if key in entry})
        for name, model in fields["models"].items():
            if url := model.pop("url", None):
                model["pool"] = {"name": name, "url": url, "key_variable": model.pop("key_variable", None)}
        for role, paths in said.skills.items():
            for path in paths:
                self._read(path, "skills", role)
        for name, path in said.personas.items():
            self._read(path, "personas", name)
        if said.kit and not os.path.isdir(fields["kit"]):
            raise self._written.problem(("kit",), f"{fields['kit']} is not a folder. `sisobus kit new DIR` makes one")
        fields["folders"] = list(map(self._path, said.folders))
        fields["skills"] = {role: list(map(self._path, paths)) for role, paths in said.skills.items()}
        fields["persona_files"] = {name: self._path(path) for name, path in fields.pop("personas").items()}
        fields["human_only"] = [
            " ".join((e.lower() if e.lower().startswith("sisobus ") else e).split()) for e in said.human_only
        ]
        personas = personas_of(fields.get("kit"), fields["persona_files"])
        manifest = msgspec.convert(fields, Manifest)
        manifest = msgspec.structs.replace(manifest, place=place, source=self._source, personas=personas)
        for key, problem in problems(manifest):
            raise self._written.problem(key, problem)
        return manifest
