"""A transcript's copy, line for line, without its secrets."""

import codecs
import hashlib
import json
import os
import tempfile
from collections import Counter
from collections.abc import Callable, Collection

from sisobus.domain.imports.events import Copy
from sisobus.transcripts.files import Transcript
from sisobus.transcripts.redaction import redact, redact_json
from sisobus.transcripts.secrets import could_be_secret


def sha256_of(path: str) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def as_copied(known: Collection[str]) -> list[str]:
    """Each way in which one of these secrets would stand in a copy that was made without knowing it."""
    secrets = list(filter(could_be_secret, known))
    return sorted({*map(str, secrets), *[json.dumps(one, ensure_ascii=False)[1:-1] for one in secrets]})


def is_sound(earlier: Copy, folder: str, known: Collection[str]) -> bool:
    """It is as it was made, and has none of the secrets that the team has been given since."""
    path, secrets = os.path.join(folder, earlier.copy), as_copied(known)
    if not os.path.exists(path) or sha256_of(path) != earlier.copy_sha256:
        return False
    with open(path, encoding="utf-8", newline="\n") as lines:
        return not (secrets and any(secret in line for line in lines for secret in secrets))


def words_of(line: bytes) -> str:
    return line.removeprefix(codecs.BOM_UTF8).decode(errors="replace").strip()


def without_secrets(line: str, counts: Counter[str], known: Collection[str]) -> tuple[str, bool]:
    """And whether it is JSON. Strings are decoded first, since an escape can hide a secret's edge."""
    try:
        return json.dumps(redact_json(json.loads(line), counts, known), ensure_ascii=False, separators=(",", ":")), True
    except (ValueError, RecursionError):
        text, more = redact(line.rstrip("\r\n"), known)
        counts.update(more)
        return text, False


def copy(transcript: Transcript, folder: str, known: Collection[str], advance: Callable[[int], None]) -> Copy:
    read, written, counts, size, lines, unreadable = hashlib.sha256(), hashlib.sha256(), Counter[str](), 0, 0, 0
    os.makedirs(folder, mode=0o700, exist_ok=True)
    with open(transcript.path, "rb") as source, tempfile.NamedTemporaryFile(dir=folder, prefix=".") as target:
        for line in source:
            read.update(line)
            advance(len(line))
            size += len(line)
            if words := words_of(line):
                text, is_json = without_secrets(words, counts, known)
                lines, unreadable = lines + 1, unreadable + (not is_json)
                if is_json or line.endswith(b"\n"):  # A line that is being written may end in half a secret.
                    target.write(clean := f"{text}\n".encode(errors="backslashreplace"))
                    written.update(clean)
        target.flush()
        os.fsync(target.fileno())
        name = f"{read.hexdigest()[:16]}-{os.path.basename(transcript.name)[-100:]}"
        os.link(target.name, whole := f"{target.name}.whole")
        os.replace(whole, os.path.join(folder, name))
    harness = transcript.reader.harness
    return Copy(
        transcript.name, read.hexdigest(), size, harness, name, written.hexdigest(), lines, unreadable, dict(counts)
    )
