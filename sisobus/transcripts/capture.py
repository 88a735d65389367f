"""From the words that a reader found to the commands that record them."""

from collections.abc import Iterator
from typing import Any, cast

import msgspec

from sisobus.domain.intents.commands import WORDS_BYTES, CaptureIntents, Utterance
from sisobus.domain.messages.envelope import without_mail
from sisobus.transcripts.files import Transcript
from sisobus.transcripts.reader import Said, fingerprint, time_of

BATCH_MESSAGES = 200
BATCH_BYTES = 1 << 20


def _utterance(said: Said) -> Utterance | None:
    kept = whole = without_mail(said.text).encode(errors="replace").decode()
    while len(msgspec.json.encode(kept)) > WORDS_BYTES:
        kept = kept[: len(kept) * 9 // 10]
    return Utterance(fingerprint(said.key), time_of(said.at), kept, said.kind, kept != whole) if kept.strip() else None


def commands(transcript: Transcript, said: list[Said], to: str | None = None) -> Iterator[CaptureIntents]:
    """`said` is emptied."""
    source, session, batch, size = cast(Any, transcript.reader.harness), transcript.reader.session[:500], [], 0
    waiting = list(filter(None, map(_utterance, said)))
    said.clear()
    for number, one in enumerate(waiting, 1):
        batch.append(one)
        size += len(one.text)
        if len(batch) == BATCH_MESSAGES or size > BATCH_BYTES or number == len(waiting):
            yield CaptureIntents(source, session, transcript.name, batch, to)
            batch, size = [], 0
