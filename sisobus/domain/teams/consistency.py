"""What a manifest's parts must agree on. A problem has the path of its key, so that a file can give its line."""

import re
from collections.abc import Collection, Iterator

from sisobus.domain.names import BUS, EVERYONE, NAME, OPERATOR, ZERO, quoted, suggest
from sisobus.domain.registry import DECIDERS
from sisobus.domain.teams.personas import personas
from sisobus.domain.teams.state import Manifest

Problem = tuple[tuple[str, ...], str]


def _among(path: tuple[str, ...], name: str | None, known: Collection[str], what: str) -> Iterator[Problem]:
    if name is not None and name not in known:
        yield path, f"there is no {what} {quoted(name)}.{suggest(name, known)} There are: {', '.join(known) or 'none'}."


def problems(manifest: Manifest) -> Iterator[Problem]:
    models, known = manifest.models, personas(manifest)
    for key, names in (("domains", manifest.domains), ("personas", manifest.personas)):
        for name in names:
            if not re.fullmatch(NAME, name) or name in (ZERO, OPERATOR, EVERYONE, BUS):
                yield (
                    (key, name),
                    "it names an agent, so use lower-case letters, digits and '-', and no name of the bus's",
                )
    if manifest.space is not None and not re.fullmatch(NAME, manifest.space):
        yield ("space",), "use lower-case letters, digits, '-' or '_'"
    for key in ("reasoning_model", "throughput_model"):
        yield from _among((key,), getattr(manifest, key), models, "model")
    yield from _among(("zero", "model"), manifest.zero.model, models, "model")
    for name, domain in manifest.domains.items():
        yield from _among(("domains", name, "model"), domain.model, models, "model")
        yield from _among(("domains", name, "repository"), domain.repository, manifest.repositories, "repository")
    for name, persona in manifest.personas.items():
        yield from _among(("personas", name, "model"), persona.model, ["reasoning", "throughput", *models], "model")
    for name, members in manifest.templates.items():
        for member in members:
            yield from _among(("templates", name), member, known, "persona")
    for label, name in manifest.labels.items():
        yield from _among(("labels", label), name, [*known, *manifest.domains], "persona or domain")
    holdable = [f"sisobus {kind.route.replace('/', ' ')}" for kind in DECIDERS if kind.work]
    for entry in manifest.human_only:
        if not entry.split():
            yield ("human_only",), "an entry is empty"
        elif entry.split()[0] == "sisobus":
            yield from _among(("human_only",), entry, sorted(holdable), "such action as")
    folders = [
        *manifest.folders,
        *[one.path for one in manifest.repositories.values()],
        manifest.workspaces,
        manifest.kit,
        manifest.companion.folder if manifest.companion else None,
    ]
    if not all(folder.startswith("/") for folder in folders if folder is not None):
        yield ("folders",), "every folder must be an absolute path"
