"""Reading a shell command far enough to catch a mistake. An agent that means to hide one can."""

import re
import shlex
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase

_HEREDOC = re.compile(r"""<<-?\s*(?:'(\w+)'|"(\w+)")[ \t]*\n.*?\n\s*(?:\1|\2)[ \t]*(?=\n|$)""", re.DOTALL)
_INERT = re.compile(r"""'[^']*'|"(?:\\.|\$(?!\()|[^"\\$`])*"|\\.""", re.DOTALL)
_DEEPEST = 3


def is_bus_command(command: str) -> bool:
    """It runs `sisobus` and nothing else, whatever its texts say."""
    bare = _INERT.sub("x", _HEREDOC.sub("", command)).strip()
    return bool(re.fullmatch(r"sisobus [^;&|<>`()\n\"']*", bare))


def _simple_commands(command: str, depth: int = 0) -> Iterator[list[str]]:
    lexer = shlex.shlex(command.replace("\\\n", " "), posix=True, punctuation_chars=";&|()`\n")
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    try:
        tokens = list(lexer)
    except ValueError:  # An odd quote, as in a heredoc.
        tokens = re.findall(r"[;&|()`\n]|[^\s;&|()`'\"]+", command)
    words: list[str] = []
    for token in [*tokens, ";"]:
        if token and not token.strip(";&|()`\n"):
            yield words
            words = []
            continue
        runs_it = "$(" in token or "`" in token or bool(words and re.fullmatch(r"eval|-\w*c", words[-1]))
        if (runs_it or words[:1] == ["ssh"]) and depth < _DEEPEST:
            yield from _simple_commands(token, depth + 1)
        words.append(token)


def reserved_by(command: str, human_only: Iterable[str]) -> str | None:
    """The first entry whose words the command has in that order, with anything between them."""
    entries = [entry for entry in human_only if not entry.startswith("sisobus ")]
    if not entries or is_bus_command(command):
        return None
    for words in _simple_commands(command):
        for entry in entries:
            (program, *rest), left = entry.split(), iter(words)
            if any(fnmatchcase(word.rpartition("/")[2], program.rpartition("/")[2]) for word in left) and all(
                any(fnmatchcase(word, wanted) for word in left) for wanted in rest
            ):
                return entry
    return None
