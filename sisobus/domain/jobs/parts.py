"""The parts of an arm's job, found under their headings however those are marked up."""

import re

from sisobus.domain.errors import Refused
from sisobus.domain.names import quoted

REQUIRED = ("INPUT", "DO", "DO NOT", "OUTPUT", "CHECK", "RETURN", "STOP")

_FILES = r"(?:ALLOWED |EDITABLE )?FILES(?: YOU MAY \w+| TO (?:EDIT|CHANGE))?"
_NAMES = rf"OWNER[ _-]PANE|INPUTS?|DO[ _-]NOT|DON['\u2019]T|DO|OUTPUTS?|CHECKS?|RETURN|STOP|{_FILES}"
_BEFORE = r"\ufeff?(?P<indent> *)(?P<hashes>#* *)(?P<bullet>[-*+] |\d+[.)])? *[*_]{0,2}"
# A sentence may start with "Do" too. So a heading has a colon, a line to itself, or capitals.
_HEADING = re.compile(
    rf"^{_BEFORE}(?:(?P<any>(?i:{_NAMES}))(?: \([^)\n]*\))?[*_]{{0,2}} *(?:[:\uff1a][*_]{{0,2}}|$)"
    rf"|(?P<capitals>{_NAMES})[*_]{{0,2}} +(?:[-\u2013\u2014] )?)",
    re.MULTILINE,
)
_SPELLINGS = {"INPUTS": "INPUT", "OUTPUTS": "OUTPUT", "CHECKS": "CHECK", "DON T": "DO NOT"}
_QUOTED = re.compile(r"""`[^`]+`|"[^"]+"|'[^']+'""")
MOST_FILES = 500


def _name(heading: re.Match[str]) -> str:
    name = re.sub("[^A-Z]", " ", (heading["any"] or heading["capitals"]).upper())
    return "FILES" if "FILES" in name else _SPELLINGS.get(name, name)


def _style(heading: re.Match[str]) -> tuple[int, bool]:
    return len(heading["indent"]), bool(heading["bullet"]) and not heading["hashes"]


def _headings(plain: str) -> list[re.Match[str]]:
    """Those in the style that most parts have. A line in another is an item, or code, inside a part."""
    found = list(_HEADING.finditer(plain))
    code = [range(*block.span()) for block in re.finditer(r"(?ms)^ *```.*?^ *```", plain)]
    found = [one for one in found if not any(one.start() in block for block in code)] or found
    styles = {style: {_name(one) for one in found if _style(one) == style} for style in map(_style, found)}
    main = max(styles, key=lambda style: len(styles[style]), default=None)
    kept = [one for one in found if _style(one) == main or ("FILES" in one[0] and _name(one) == "FILES")]
    return kept if {*REQUIRED} <= {*map(_name, kept)} else found


def parts_of(text: str) -> dict[str, str]:
    plain = re.sub(r"[^\S\n]", " ", re.sub(r"\r\n?", "\n", text))
    headings, parts = _headings(plain), dict[str, str]()
    if sum(_name(heading) == "FILES" for heading in headings) > 1:
        raise Refused("incomplete_job", "FILES is given twice. Keep the one that lists what may be changed.")
    for heading, end in zip(headings, [*[later.start() for later in headings[1:]], len(plain)], strict=False):
        parts[_name(heading)] = f"{parts.get(_name(heading), '')}\n{plain[heading.end() : end]}".strip()
    return parts


def _names_in(piece: str) -> list[str]:
    """Prose is refused, since "but not docs" must not let `docs` in."""
    excepts = re.search(r"(?i)(?:^|\s)!|\(.*\b(?:except|excluding|not|but|read)\b", piece)
    piece = re.sub(r"^[-*+] +|^and +| +\(.*\)\.?$|(?<=[\w`])\.$", "", piece.strip())
    quoted_names = [name[1:-1] for name in _QUOTED.findall(piece)]
    words = [word for word in _QUOTED.sub(" ", piece).split() if word != "and"]
    prose = len(words + quoted_names) > 1 and not all(re.search("[./*]", word) for word in words)
    if excepts or prose or re.search("[{}]", piece):
        raise Refused(
            "incomplete_job",
            f"FILES has {quoted(piece)}, which is no path. List only paths and patterns, with no braces or "
            "exceptions, and with quotes around a name that has spaces. Say the rest under DO NOT.",
        )
    return [*quoted_names, *words]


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
    listed = re.split(r"\n *\n(?! *[-*+] )", parts["FILES"])[0]
    files = tuple(dict.fromkeys(name for piece in re.split(r"[,;\n]", listed) for name in _names_in(piece)))
    if not 0 < len(files) <= MOST_FILES:
        raise Refused(
            "incomplete_job", f"FILES must list 1 to {MOST_FILES} paths or patterns. Correct it, or leave it out."
        )
    return files
