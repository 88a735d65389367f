"""Someone's text, made fit to show."""

import re

LEAD_CHARACTERS = 8


def printable(text: str) -> str:
    """Text that cannot move the cursor, retitle the window or run backwards: control characters are spelled out."""
    return re.sub(
        r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202d\u202e]", lambda found: ascii(found[0])[1:-1].replace("\\r", "\\x0d"), text
    )


def start_of(text: str, most: int) -> str:
    """It does not end inside a word, since redaction would not know the first half of a secret."""
    start = text[:most]
    if not "!" <= text[most : most + 1] <= "~":
        return start
    split = re.match("[!-~]*", start[::-1])
    assert split is not None
    return start[: most - split.end()].rstrip() or start[:LEAD_CHARACTERS]
