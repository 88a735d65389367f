"""A team page carries its own hash. That is its ETag, and tells an earlier render from a person's file."""

import codecs
import hashlib
import re

_BLANK = b'<meta name="sisobus-team-page" content="">'
_SEAL = re.compile(rb'<meta name="sisobus-team-page" content="([0-9a-f]{32})">')


def seal(html: bytes) -> tuple[str, bytes]:
    """The page's edition, and the page with that written into it."""
    edition = hashlib.sha256(html).hexdigest()[:32]
    return edition, html.replace(_BLANK, _BLANK.replace(b'""', f'"{edition}"'.encode()), 1)


def is_untouched_render(content: bytes) -> bool:
    """A checkout may have changed its line ends."""
    content = content.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")
    found = _SEAL.search(content)
    return found is not None and seal(content.replace(found[0], _BLANK, 1))[0] == found[1].decode()
