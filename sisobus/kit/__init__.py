"""The role contracts."""

from importlib.resources import files
from string import Template

from sisobus.domain.command import Role


def contract(team: str, name: str, role: Role, parent: str | None) -> str:
    text = "\n".join(
        files(__package__).joinpath("contracts", f"{part}.md").read_text("utf-8") for part in (role, "bus")
    )
    return Template(text).substitute(team=team, name=name, parent=parent or "the operator")
