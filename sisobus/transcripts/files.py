"""Finding transcripts, telling their formats apart, and ordering them so that forks come last."""

import codecs
import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import islice

from msgspec import Struct

from sisobus.domain.errors import Refused
from sisobus.domain.names import some
from sisobus.transcripts.claude import ClaudeReader
from sisobus.transcripts.codex import CodexReader
from sisobus.transcripts.pi import PiReader
from sisobus.transcripts.reader import decode

OPENING_LINES = 20
ENDINGS = (".jsonl", ".jsonl.zst", ".jsonl.record")


class Transcript(Struct):
    path: str
    reader: ClaudeReader | CodexReader | PiReader
    thread: str = ""
    parent: str = ""
    """For a Codex fork or subagent, the thread that it may begin by replaying."""
    size: int = 0

    @property
    def name(self) -> str:
        """Its path, as text that JSON can hold."""
        return os.fsencode(self.path).decode(errors="replace")

    def descend_from(self, parent: "Transcript | None") -> None:
        """The parent must have been read."""
        if parent and isinstance(self.reader, CodexReader) and isinstance(parent.reader, CodexReader):
            self.reader.replayed = parent.reader.trace


def recognise(path: str) -> Transcript | None:
    with open(path, "rb") as file:
        size = os.fstat(file.fileno()).st_size
        for text in islice(file, OPENING_LINES):
            with suppress(ValueError, RecursionError):
                line = decode(CodexReader.decoder, text.removeprefix(codecs.BOM_UTF8))
                if line.type in ("session_meta", "turn_context", "event_msg", "response_item"):
                    return Transcript(path, CodexReader(), str(line.payload.id), line.payload.parent, size)
                if line.type in ("session", "message"):
                    return Transcript(path, PiReader(), size=size)
                if line.type == "assistant" or line.type in ClaudeReader.known:
                    return Transcript(path, ClaudeReader(), size=size)
    return None


@contextmanager
def reading() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Refused("unreadable_file", f"Cannot read {error.filename}: {error.strerror}. Check the path.") from error


def inside(folder: str) -> Iterator[str]:
    with os.scandir(folder) as entries:
        found = sorted(entries, key=lambda entry: entry.name)
    for entry in found:
        if entry.is_dir(follow_symlinks=False):
            yield from inside(entry.path)
        elif entry.name.endswith(ENDINGS) and entry.is_file():
            yield entry.path


def listing(paths: Iterable[str]) -> dict[str, os.stat_result]:
    """These files, and what may be transcripts in these folders. Each comes once, however many ways lead to it."""
    found = {}
    for path in map(os.path.abspath, paths):
        for file in inside(path) if os.path.isdir(path) else [path]:
            if not stat.S_ISREG((facts := os.stat(file)).st_mode):
                raise Refused("not_a_transcript", f"{file} is not a plain file. Save it to one first.")
            found[facts.st_dev, facts.st_ino] = file, facts
    return {file: facts for file, facts in found.values() if facts.st_size}


def check_found(paths: list[str], count: int, skipped: list[str]) -> None:
    for path in {*map(os.path.abspath, paths)}.intersection(skipped):
        raise Refused(
            "not_a_transcript",
            f"{path} is not a transcript of Claude Code, Codex or pi, which are lines of JSON in UTF-8. "
            "If it is compressed, unpack it first.",
        )
    if not count and (skipped or all(map(os.path.isdir, paths))):
        raise Refused(
            "not_a_transcript", f"There is no transcript in {some(paths)}. Name a folder such as ~/.claude/projects."
        )


def parents_first(transcripts: list[Transcript]) -> list[Transcript]:
    threads = by_thread(transcripts)

    def depth(transcript: Transcript) -> int:
        line = [transcript.thread]
        while (above := threads.get(line[-1])) and above.parent and above.parent not in line:
            line.append(above.parent)
        return len(line)

    return sorted(transcripts, key=depth)


def by_thread(transcripts: Iterable[Transcript]) -> dict[str, Transcript]:
    return {one.thread: one for one in transcripts if one.thread}


def find(paths: list[str]) -> tuple[list[Transcript], list[str]]:
    """The transcripts among these files and in these folders, and the files there that only look like one."""
    with reading():
        seen = {path: recognise(path) for path in listing(paths)}
    found, skipped = list(filter(None, seen.values())), [path for path, one in seen.items() if one is None]
    check_found(paths, len(found), skipped)
    return parents_first(found), skipped
