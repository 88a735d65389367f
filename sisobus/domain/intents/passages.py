"""Which of someone's words ask for anything."""

import re
from collections.abc import Sequence

from sisobus.domain.errors import Refused
from sisobus.domain.intents.state import Span
from sisobus.domain.names import quoted

# A word that is missing here only leaves one line too many among the missed. One too many could hide a request.
_IDLE = frozenset(
    """a ahead alright also and awesome carry continue cool correct do exactly finally fine first go going good got
    great hello hey hi it k keep lastly lgtm me n nice no nope ok okay on perfect please pls plus proceed resume
    right s second sounds sure thank thanks that then third thx to too ty y yeah yep yes you yup
    ja nein weiter danke oui non merci si sí sim gracias да нет はい いいえ 続けて 好 好的 是 继续 네 예 응 아니 계속
    계속해 좋아 고마워""".split()  # noqa: SIM905
)
IDLE_CHARACTERS = 80
LEAD_IN_WORDS = 8


def is_chatter(text: str) -> bool:
    words = re.findall(r"\w+", text[: IDLE_CHARACTERS + 1].lower())
    return len(text.strip()) <= IDLE_CHARACTERS and all(w in _IDLE or (w.isdigit() and len(w) < 3) for w in words)


def _asks(piece: str) -> bool:
    """Not what joins or introduces requests, such as "and", "2." and "Two things:"."""
    lines = [line.strip() for line in piece.splitlines()]
    return not all(is_chatter(line) or (line.endswith(":") and len(line.split()) <= LEAD_IN_WORDS) for line in lines)


def find(passage: str, text: str, left: Sequence[Span]) -> Span:
    """Where it is said more than once, the first place that is not covered yet."""
    pattern = r"\s+".join(map(re.escape, passage.split()))
    places = [found.span() for found in re.finditer(pattern, text, re.IGNORECASE)] if pattern else []
    if not places:
        raise Refused(
            "unknown_passage",
            f"The intent does not say {quoted(passage)}. Quote it exactly, from `sisobus intent show`.",
        )
    return next((span for span in places if any(span[0] < end and start < span[1] for start, end in left)), places[0])


def left_after(cited: Span, text: str, left: Sequence[Span]) -> tuple[Span, ...]:
    pieces = [
        piece
        for start, end in left or [(0, len(text))]
        for piece in ((start, min(end, cited[0])), (max(start, cited[1]), end))
    ]
    return tuple((start, end) for start, end in pieces if start < end and _asks(text[start:end]))
