"""The role kit: skills and personas. A team's own checkout of it is read at each spawn, and never copied."""

import hashlib
import re
import subprocess
from pathlib import Path

from sisobus.domain.agents.state import Agent
from sisobus.domain.errors import Refused
from sisobus.domain.names import TOP
from sisobus.domain.teams.state import Manifest, Pin

BUILT_IN = Path(__file__).parent
FOLDERS = ("skills", "personas")


class Unreadable(Refused):
    pass


def read(path: Path) -> str:
    try:
        text = path.read_text("utf-8-sig")
    except OSError as error:
        raise Unreadable("unreadable_file", f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except UnicodeDecodeError as error:
        raise Unreadable("invalid_text", f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    if "\0" in text:
        raise Unreadable("invalid_text", f"{path} holds a NUL character. Save it as UTF-8.")
    return text


def split(text: str) -> tuple[str, str]:
    """Its front matter, on the lines where it stands, and the rest."""
    found = re.match(r"(\s*)---[^\S\n]*(\n(?:.*?\n)??)---[^\S\n]*(?:\n|$)", text, re.DOTALL)
    return (found[1] + found[2], text[found.end() :].strip()) if found else ("", text.strip())


def files(kit: str | None) -> dict[str, Path]:
    """By their path in the kit. What a checkout lacks is the built-in one."""
    if kit and not Path(kit).is_dir():
        raise Unreadable(
            "unreadable_file", f"The kit {kit} is not a folder. Restore it, or correct `kit` in team.yaml."
        )
    roots = [BUILT_IN, *([Path(kit)] if kit else [])]
    return {
        f"{name}/{path.name}": path for root in roots for name in FOLDERS for path in sorted(root.glob(f"{name}/*.md"))
    }


def contract(team: str, agent: Agent, persona: str | None, manifest: Manifest) -> str:
    role, known = "top" if (team, agent.role) == (TOP, "zero") else agent.role, files(manifest.kit)
    paths = [known[f"skills/{role}.md"], known["skills/front-door.md"]]
    if persona:
        own = manifest.persona_files.get(persona)
        if not (path := Path(own) if own else known.get(f"personas/{persona}.md")):
            raise Unreadable("unreadable_file", f"The kit has lost personas/{persona}.md. Restore it.")
        paths.append(path)
    paths += map(Path, manifest.skills.get(agent.role, ()))
    values = {"team": team, "name": agent.name, "parent": agent.parent or "the operator"}
    texts = [_fill(split(read(path))[1], values) for path in paths]
    if manifest.human_only:
        listed = "; ".join(manifest.human_only)
        texts.append(f"## For humans only\n\nThese need the operator: {listed}. Ask with `sisobus plan TEXT`.")
    return "\n\n".join(texts)


def _fill(text: str, values: dict[str, str]) -> str:
    return re.sub(r"\{\{(team|name|parent)\}\}", lambda found: values[found[1]], text)


def git(kit: str, *words: str) -> str:
    """Its output, or nothing if the kit is no checkout or the commit is not in it."""
    try:
        done = subprocess.run(["git", "-C", kit, *words], capture_output=True, encoding="utf-8", errors="replace")
    except FileNotFoundError:
        return ""
    return "" if done.returncode else done.stdout.strip()


def pin(kit: str | None) -> Pin:
    hashes = {name: hashlib.sha256(read(path).encode()).hexdigest()[:12] for name, path in files(kit).items()}
    return Pin(hashes, (git(kit, "rev-parse", "HEAD") if kit else "") or None)


def starter(team: str) -> dict[str, str]:
    """The files that a new team begins with."""
    return {name: _fill(read(BUILT_IN / "starter" / name), {"team": team}) for name in ("team.yaml", "CHARTER.md")}
