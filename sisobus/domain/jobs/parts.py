"""The parts of an arm's job, found under their headings however those are marked up."""

import re

from sisobus.domain.errors import Refused

REQUIRED = ("INPUT", "DO", "DO NOT", "OUTPUT", "CHECK", "RETURN", "STOP")

_NAMES = r"OWNER[ _-]PANE|INPUTS?|DO[ _-]NOT|DON['\u2019]T|DO|OUTPUTS?|CHECKS?|RETURN|STOP|FILES?"
_BEFORE = r"[ \t\ufeff]*(?:#+|[-*+]|\d+[.)])?[ \t]*[*_]{0,2}"
# A sentence may start with "Do" too. So a heading has a colon, a line to itself, or capitals.
_HEADING = re.compile(
    rf"^{_BEFORE}(?:(?i:({_NAMES}))[*_]{{0,2}}[ \t]*(?:[:\uff1a][*_]{{0,2}}|$)"
    rf"|({_NAMES})[*_]{{0,2}}[ \t]+(?:[-\u2013\u2014] )?)",
    re.MULTILINE,
)
_SPELLINGS = {"INPUTS": "INPUT", "OUTPUTS": "OUTPUT", "CHECKS": "CHECK", "FILE": "FILES", "DON T": "DO NOT"}


def _name(heading: re.Match[str]) -> str:
    name = re.sub("[^A-Z]", " ", (heading[1] or heading[2]).upper())
    return _SPELLINGS.get(name, name)


def parts_of(text: str) -> dict[str, str]:
    plain = re.sub(r"[^\S\n]", " ", re.sub(r"\r\n?", "\n", text))
    headings, parts = list(_HEADING.finditer(plain)), dict[str, str]()
    for heading, end in zip(headings, [*[later.start() for later in headings[1:]], len(plain)], strict=False):
        parts[_name(heading)] = f"{parts.get(_name(heading), '')}\n{plain[heading.end() : end]}".strip()
    return parts


def files_of(text: str) -> tuple[str, ...]:
    """Refuses a job that lacks a part."""
    parts = parts_of(text)
    if missing := [name for name in REQUIRED if not parts.get(name)]:
        raise Refused(
            "incomplete_job",
            f"An arm's job lacks {', '.join(missing)}. Give each part a line that starts with its name, "
            f"such as `{missing[0]}: ...`, and some text. An arm uses no judgement, so nothing may be left open.",
        )
    if "FILES" not in parts:
        return ()
    found = []
    for piece in re.split(r"[,;\n]", parts["FILES"]):
        name = re.sub(r"^[-*+] +", "", piece.strip())
        # A name may hold spaces, or spaces may part names. Allowing both forbids neither.
        found += re.findall(r"`([^`]+)`", name) or [name, *name.split()]
    files = tuple(dict.fromkeys(filter(None, (re.sub(r"(?<=\w)\.$", "", name).strip("\"'") for name in found))))
    if not 0 < len(files) <= 500:
        raise Refused("incomplete_job", "FILES must list 1 to 500 paths or patterns. Correct it, or leave it out.")
    return files
