"""From the manifest on the log back to a `team.yaml` that `team apply` takes."""

import yaml

from sisobus.companion.chronicle import Chronicle
from sisobus.companion.markup import PRIVATE

CHARTER = "CHARTER.md"
OPERATING_MODEL = "OPERATING_MODEL.md"


def team_yaml(chronicle: Chronicle) -> str:
    manifest, said = chronicle.manifest, chronicle.clean_json(chronicle.manifest)
    for name in ("source", "place", "personas"):
        said.pop(name, None)
    if files := said.pop("persona_files", None):
        said["personas"] = files
    for model in said.get("models", {}).values():
        model |= {name: value for name, value in model.pop("pool", {}).items() if value and name != "name"}
    first = {
        "team": chronicle.team,
        "charter": chronicle.charter and CHARTER,
        "operating_model": chronicle.operating_model and OPERATING_MODEL,
        "host": manifest.place and manifest.place.host,
    }
    settings = {name: value for name, value in first.items() if value} | said
    return (
        f"# {PRIVATE}\n# The manifest as it was applied, without its secrets.\n"
        f"{yaml.safe_dump(settings, sort_keys=False, width=120)}"
    )
