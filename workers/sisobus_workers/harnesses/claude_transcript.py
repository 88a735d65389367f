"""Receipts from Claude Code's transcript."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from sisobus.domain.messages.envelope import HEADER


def find(folder: str, session: str) -> Path | None:
    return next(Path(folder, "projects").glob(f"*/{session}.jsonl"), None)


def sightings(transcript: Path, offset: int, ids: list[str]) -> tuple[list[str], list[str]]:
    """Which of these messages the rows from `offset` on show as queued, and which as used in a turn."""
    queued, used = set[str](), set[str]()
    with transcript.open("rb") as rows:
        rows.seek(offset)
        for line in rows:
            if b"[sisobus " in line:
                with suppress(msgspec.DecodeError):  # The last row may be half-written.
                    row = msgspec.json.decode(line, type=dict[str, Any])
                    if row.get("type") == "queue-operation":
                        queued.update(_headers(row.get("content")))
                    elif row.get("type") == "user" and _from_socket(row):
                        used.update(_headers(row.get("message")))
                    elif row.get("type") == "attachment" and _from_socket(row.get("attachment", {})):
                        used.update(_headers(row["attachment"].get("prompt")))
    return [id for id in ids if id in queued], [id for id in ids if id in used]


def _from_socket(row: dict[str, Any]) -> bool:
    """A header that the model or a tool merely repeats is no receipt."""
    return bool((row.get("origin") or {}).get("kind") == "peer")


def _headers(content: object) -> list[str]:
    return re.findall(HEADER, str(content))
