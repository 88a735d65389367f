"""Which of someone's words ask for anything."""

import re
from collections.abc import Sequence

from sisobus.domain.errors import Refused
from sisobus.domain.intents.state import Span
from sisobus.domain.names import quoted

# A word that is missing here only leaves one line too many among the missed. One too many could hide a request.
_IDLE = frozenset(
    """a ahead alright also and awesome carry continue cool correct do exactly finally fine first go good got
    great hello hey hi it k lastly lgtm me n nice no nope ok okay on perfect please pls plus proceed resume
    right s second sounds sure thank thanks that then third thx to too ty y yeah yep yes you yup
    ja nein weiter danke oui non merci si sí sim gracias да нет はい いいえ 続けて 好 好的 是 继续 네 예 응 아니 계속
    계속해 좋아 고마워""".split()  # noqa: SIM905
)
IDLE_CHARACTERS = 80
_LEAD_IN = re.compile(
    r"(?:(?:\d+|two|three|four|five|six|a|few|some|several|more|the|these|i|have|here|are|ok|so|please|do),? )*"
    r"(?:things|items|requests|points|tasks|changes|following|todo)(?: for you| to do)?:"
)
_QUOTES = dict.fromkeys("'\u2018\u2019", "['\u2018\u2019]") | dict.fromkeys('"\u201c\u201d', '["\u201c\u201d]')


def is_chatter(text: str) -> bool:
    """A number by itself is the answer to a question, or the mark of an item in a list."""
    if len(text := text.strip()) > IDLE_CHARACTERS:
        return False
    return _IDLE.issuperset(re.findall(r"\w+", re.sub(r"keep going|\A\d\d?[.)]?\Z", "", text.lower())))


def _asks(piece: str) -> bool:
    """Not what joins or introduces requests, such as "and", "2." and "Two things:"."""
    return not all(is_chatter(line) or _LEAD_IN.fullmatch(line.strip().lower()) for line in piece.splitlines())


def find(passage: str, text: str, left: Sequence[Span]) -> Span:
    """Where it is said more than once, whole words come first, and then what is not covered yet."""
    pattern = r"\s+".join("".join(_QUOTES.get(one) or re.escape(one) for one in word) for word in passage.split())
    for way in (rf"(?<!\w){pattern}(?!\w)", pattern) if pattern else ():
        if places := [found.span() for found in re.finditer(way, text, re.IGNORECASE)]:
            return next((at for at in places if any(at[0] < end and start < at[1] for start, end in left)), places[0])
    raise Refused(
        "unknown_passage", f"The intent does not say {quoted(passage)}. Quote it exactly, from `sisobus intent show`."
    )


def left_after(cited: Span, text: str, left: Sequence[Span]) -> tuple[Span, ...]:
    pieces = [
        piece
        for start, end in left or [(0, len(text))]
        for piece in ((start, min(end, cited[0])), (max(start, cited[1]), end))
    ]
    return tuple((start, end) for start, end in pieces if start < end and _asks(text[start:end]))
