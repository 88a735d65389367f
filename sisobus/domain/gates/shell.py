"""Reading a shell command far enough to catch a mistake. An agent that means to hide one can."""

import re
import shlex
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase

_QUOTED_HEREDOC = r"""<<-?\s*(?:'(\w+)'|"(\w+)")[ \t]*\n.*?\n\s*(?:\1|\2)[ \t]*(?=\n|$)"""
_ANY_HEREDOC = re.compile(r"""(?m)^([^\n]*?)<<-?\s*['"]?(\w+)['"]?([^\n]*)\n(.*?)^\s*\2[ \t]*$""", re.DOTALL)
_INERT = re.compile(r"""'[^']*'|"(?:\\.|\$(?!\()|[^"\\$`])*"|\\.""", re.DOTALL)
_SHELL = re.compile(r"(?:^|[\s;&|(/])(?:ba|z|da|s)?sh(?:\s|$)")
_STRING = r"""'[^']*'|"(?:\\.|[^"\\])*\""""
_BREAKS = ";&|()<>`\n"
_RUNNERS = re.compile(
    r"[!{.]|if|then|else|elif|do|while|until|time|command|exec|eval|source|env|nice|nohup|setsid|stdbuf|timeout|watch"
    r"|sudo|doas|xargs|find|ssh|docker|npx|pnpm|yarn|bunx?|uvx?|poetry|bundle|python[\d.]*|node|(?:ba|z|da)?sh"
)
_DEEPEST = 3


def is_bus_command(command: str) -> bool:
    """It runs `sisobus` and nothing else, whatever its texts say."""
    plain = re.sub(r"\$\(cat\s*\)", "", re.sub(_QUOTED_HEREDOC, "", command, flags=re.DOTALL))
    return bool(re.fullmatch(r"sisobus [^;&|<>`()\n\"']*", _INERT.sub("x", plain).strip()))


def _without_texts(command: str) -> str:
    """A heredoc is text, unless a shell reads it."""
    return _ANY_HEREDOC.sub(
        lambda found: f"{found[1]} {found[3]}\n{found[4] if _SHELL.search(f'{found[1]} {found[3]}') else ''}", command
    )


def _simple_commands(command: str, depth: int = 0) -> Iterator[list[str]]:
    text = re.sub(rf"({_STRING})|(?<!\S)#[^\n]*", r"\1", command.replace("\\\n", " "), flags=re.DOTALL)
    lexer = shlex.shlex(text, posix=True, punctuation_chars=_BREAKS)
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    try:
        tokens = list(lexer)
    except ValueError:  # An odd quote.
        tokens = re.findall(rf"[{_BREAKS}]|[^\s{_BREAKS}'\"]+", text)
    # What is substituted inside double quotes runs too.
    inner = [
        found[1:-1] for found in re.findall(_STRING, text, re.DOTALL) if found[0] == '"' and re.search(r"\$\(|`", found)
    ]
    words: list[str] = []
    for token in [*tokens, ";"]:
        if token and not token.strip(_BREAKS):
            yield words
            words = []
            continue
        if words[:1] in (["eval"], ["ssh"]) or (_SHELL.search(" ".join(words)) and re.fullmatch(r"-\w*c", words[-1])):
            inner.append(token)
        words.append(token)
    for one in inner if depth < _DEEPEST else ():
        yield from _simple_commands(one, depth + 1)


def _programs(words: list[str]) -> range:
    """Where the name of a program can be. After something that runs another, that is anywhere."""
    first = next((at for at, word in enumerate(words) if not re.match(r"\w+=", word)), len(words))
    runner = first < len(words) and _RUNNERS.fullmatch(words[first].rpartition("/")[2])
    return range(first, len(words) if runner else min(first + 1, len(words)))


def _has_flag(flag: str, words: list[str]) -> bool:
    letters = "".join(word[1:] for word in words if re.fullmatch(r"-[A-Za-z]+", word))
    short = re.fullmatch(r"-[A-Za-z]+", flag) is not None
    return any(fnmatchcase(word.partition("=")[0], flag) for word in words) or (short and {*flag[1:]} <= {*letters})


def _does(entry: str, words: list[str]) -> bool:
    program, *rest = entry.split()
    wanted = [word for word in rest if not word.startswith("-")]
    for at in [at for at in _programs(words) if fnmatchcase(words[at].rpartition("/")[2], program.rpartition("/")[2])]:
        given = words[at + 1 :]
        # Only options and their values may come before a subcommand, or `git stash push` would be `git push`.
        plain = (nth for nth, word in enumerate(given) if not (word.startswith("-") or words[at + nth].startswith("-")))
        head, left = given[: next(plain, len(given)) + 1], iter(given)
        if (
            (not wanted or any(fnmatchcase(word, wanted[0]) for word in head))
            and all(any(fnmatchcase(word, one) for word in left) for one in wanted)
            and all(_has_flag(flag, given) for flag in rest if flag.startswith("-"))
        ):
            return True
    return False


def reserved_by(command: str, human_only: Iterable[str]) -> str | None:
    """The first entry whose program the command runs, with its words in that order and its flags in any."""
    entries = [entry for entry in human_only if not entry.startswith("sisobus ")]
    if not entries or is_bus_command(command):
        return None
    commands = _simple_commands(_without_texts(command))
    return next((entry for words in commands for entry in entries if _does(entry, words)), None)
