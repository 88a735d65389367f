"""Finding transcripts, telling their formats apart, and reading them in an order in which forks come last."""

import codecs
import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import islice
from pathlib import Path

from msgspec import Struct

from sisobus.domain.errors import Refused
from sisobus.transcripts.claude import ClaudeReader
from sisobus.transcripts.codex import CodexReader
from sisobus.transcripts.pi import PiReader
from sisobus.transcripts.reader import Reader, Tally, decode

PIECE_BYTES = 1 << 20
OPENING_LINES = 20


class Transcript(Struct):
    path: Path
    size: int
    reader: type[Reader]
    thread: str | None = None
    parent: str | None = None


def _recognise(path: Path) -> Transcript | None:
    size = path.stat().st_size
    with path.open("rb") as file:
        for text in islice(file, OPENING_LINES):
            with suppress(ValueError, RecursionError):
                line = decode(CodexReader.decoder, text.removeprefix(codecs.BOM_UTF8))
                if line.type in ("session_meta", "turn_context", "event_msg", "response_item"):
                    meta = line.payload
                    return Transcript(
                        path, size, CodexReader, str(meta.id), meta.forked_from_id or meta.parent_thread_id
                    )
                if line.type in ("session", "message"):
                    return Transcript(path, size, PiReader)
                if line.type == "assistant" or line.type in ClaudeReader.known:
                    return Transcript(path, size, ClaudeReader)
    return None


def _refuse(error: OSError) -> None:
    raise Refused("unreadable_file", f"Cannot read {error.filename}: {error.strerror}. Check the path.") from error


def find(paths: Iterable[Path]) -> tuple[list[Transcript], list[Path]]:
    """The transcripts among these files and in these folders, and the files there that only look like one."""
    found, skipped = dict[Path, Transcript](), list[Path]()
    try:
        for path in paths:
            named = not path.is_dir()
            inside = (
                [Path(folder, name) for folder, _, names in os.walk(path, onerror=_refuse) for name in names]
                if not named
                else [path]
            )
            for file in sorted(one for one in inside if named or one.name.endswith((".jsonl", ".jsonl.zst"))):
                if file.exists() and not file.is_file():
                    raise Refused("not_a_transcript", f"{file} is not a plain file. Save it to one first.")
                if transcript := _recognise(file):
                    found[file.resolve()] = transcript
                elif named and file.stat().st_size:
                    raise Refused(
                        "not_a_transcript",
                        f"{file} is not a transcript of Claude Code, Codex or pi, which are lines of JSON in UTF-8. "
                        "If it is compressed, unpack it first.",
                    )
                elif file.stat().st_size:
                    skipped.append(file)
    except OSError as error:
        _refuse(error)
    return _parents_first(list(found.values())), skipped


def _parents_first(transcripts: list[Transcript]) -> list[Transcript]:
    parents = {one.thread: one.parent for one in transcripts if one.thread}

    def depth(transcript: Transcript) -> int:
        line = [transcript.thread]
        while (parent := parents.get(line[-1] or "")) and parent not in line:
            line.append(parent)
        return len(line)

    return sorted(transcripts, key=depth)


def read(transcripts: Iterable[Transcript], advance: Callable[[int], None] = lambda size: None) -> Tally:
    tally = Tally()
    for transcript in transcripts:
        reader = transcript.reader(tally)
        try:
            with transcript.path.open("rb", buffering=0) as file:
                piece = file.read(PIECE_BYTES).removeprefix(codecs.BOM_UTF8)
                while piece:
                    reader.feed(piece)
                    advance(len(piece))
                    piece = file.read(PIECE_BYTES)
        except OSError as error:
            _refuse(error)
        reader.finish()
    return tally
