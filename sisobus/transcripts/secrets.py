"""Finding secrets in text. Kingfisher knows the vendors' formats; we add what a name or a place gives away.

A false hit loses the operator's words, so a value that reads like words, code or an id needs stronger evidence.
"""

import re
import string
import threading
from collections.abc import Collection, Iterator
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from sisobus.config.team_env import Confidential

if TYPE_CHECKING:
    from kingfisher_sdk import Scanner

Span = tuple[int, int, str]

# A regex call holds the GIL, so none sees more than a window. The margins hold a secret's name and its tail.
WINDOW, BEFORE, AFTER = 48_000, 1_000, 16_000
SHORTEST = 6

_MARKER = re.compile(r"\[redacted [a-z0-9-]{1,60}\]")
_COLOUR = re.compile(r"\x1b(?:\[[0-9;?]{0,32}[A-Za-z]|\(B)")
_ESCAPE = re.compile(r"\\(?:[nrt]|(?:x1b|u001b|033|e)\[[0-9;]{0,32}[mK]|u0000|x00)")
_UNPRINTABLE = re.compile(r"[^\t\n\r -~\xc0-\u052f]")
_LETTER = re.compile(r"[\xc0-\u052f]")
# Most of kingfisher's rules want a space or a quote after a token, where people put punctuation.
_PUNCTUATION = bytes.maketrans(b",()[]<>&*|?!", b" " * 12)
_CLOSER = re.compile(r"[:}](?<=[\w-]{20}.)(?!\w)")
# These rules take the host with the password, code between two key headers, or what is public.
_TOO_WIDE = re.compile(r"private-key|generic-credential-uri|mongodb-connection-string|curl-auth-.*|.*-id")

_FORMATS = re.compile(
    r"""(?<![A-Za-z])(?=[\w.:-]{20})(?:(?P<anthropic_key>sk-ant-[a-z]{2,8}\d\d-[\w-]{20,}+)
    |(?P<api_key>sk-(?:(?:proj|svcacct|admin)-[\w-]{40,}+|[A-Za-z0-9]{32,}+))
    |(?P<github_pat>gh[pousr]_[A-Za-z0-9]{30,}+|github_pat_\w{50,}+)
    |(?P<huggingface_token>hf_[A-Za-z0-9]{34}\b)|(?P<google_key>AIza[\w-]{35,}+|ya29\.[\w.-]{40,}(?<!\.))
    |(?P<gitlab_pat>glpat-[\w-]{20,}+(?:\.\w{2}\.\w{9})?)|(?P<slack_token>xox[abepr]-\d[\w-]{20,}+)
    |(?P<tailscale_key>tskey-[\w-]{20,}+)|(?P<plane_key>plane_api_[0-9a-f]{32}\b)
    |(?P<aws_key_id>A[KS]IA[A-Z0-9]{16}\b)|(?P<sisobus_token>sb\.[\w-]{1,64}+\.[0-9a-f]{40}\b)
    |(?P<telegram_token>(?:bot)?\d{8,12}+:A[\w-]{34,}+)
    |(?P<discord_token>[MNO][\w-]{23,27}+\.[\w-]{6}\.[\w-]{27,}+))""",
    re.VERBOSE,
)
_USER = r"://[^\s:/@\"'`\[]{0,128}+:(?!(?:\d{1,5}|port)[/?,])"
# Each has a clue that is far quicker to look for than the pattern. They read lower case.
_PLACES = [
    ("url-password", "://", re.compile(_USER + r"([^\s/\"`\0]{1,256}|[^\s@\"`\0]{8,64}+)@(?=[\w\[$<{])")),
    ("url-password", "://", re.compile(r"://((?=[a-z]*+\d)[a-z0-9]{32,}+)(?::|:x-oauth-basic)?@")),
    ("password", "curl ", re.compile(r" (?:-u ?|--user[ =])[\"']?[\w.@-]{1,64}+:(?!\d++\s)([^\s\"'`\0]{4,}+)")),
    ("webhook", "/webhooks/", re.compile(r"/api/webhooks/\d{1,24}+/([\w-]{40,}+)")),
]
# The body is what looks like lines of base64, whatever quotes or numbers them, so words after a cut-off key stay.
_PRIVATE_KEY = re.compile(
    r"""-----BEGIN[ A-Z0-9]{0,24}PRIVATE\ KEY(?:\ BLOCK)?-----
    (?:\s{1,64}+(?:Proc-Type|DEK-Info|Version|Comment):[^\n]{1,80}?(?=\s\s|\n)){0,4}+
    (?:(?:[\s"'+,>\#*\\-]{0,64}+(?:\d{1,6}+[\s:|-]++|[\w./-]{1,200}+:(?:\d++:)?)?)[A-Za-z0-9+/=]{16,}+)
    (?:[\s"',>\#*\\-]{1,64}+(?:\d{1,6}+[\s:|-]++|[\w./-]{1,200}+:(?:\d++:)?|\+\s++["']?)?[A-Za-z0-9+/=]{40,}+)*+
    (?:[\s\w.+/="',>\#*\\:|]{0,160}+-{5,6}END[ A-Z0-9]{0,40}+-----
      |\s{1,64}+(?![A-Z]?[a-z]++\b)[A-Za-z0-9+/=]++(?=\.\.\.|[\r\n"']|\Z))?""",
    re.VERBOSE,
)
# The end of a key whose start was cut off. It matches without the footer too, or each line would start a new try.
_KEY_TAIL = re.compile(
    r"(?<![\w+/])(?:[A-Za-z0-9+/]{40,}+\s{1,16}+)++(?:[\w+/=]++\s++)?(-----END[ A-Z]{0,24}PRIVATE KEY-----)?"
)
_NAMES = r"(?:pass(?:word|wd|phrase)?|pwd|secret|token|key|credentials?|auth(?:orization)?)"
_SUFFIX = r"(?:_(?:\d\d?|base|b64|value|prod|production|live|staging|dev|test|old|new))?"
_SCHEME = r"(?:(?:bearer|basic|token|bot|apikey)[ ]++)?"
_SECRET_NAME = re.compile(rf"({_NAMES}){_SUFFIX}\Z")
# A quoted value is only looked at, not consumed, since a harmless one may hold another name and its secret.
_NAMED = re.compile(
    rf"""(?P<name>{_NAMES}{_SUFFIX}|bearer)
    (?P<link>\\?["'`*]{{0,2}}\]?[ \t]{{0,32}}+(?::=|=>|=(?!=)|:(?!:)(?:\ str\ =|\*\*)?)[ \t]{{0,32}}+
      |(?:\ (?:for|of|on|to)(?:\ [\w@.-]{{1,40}}+){{1,3}}?)?(?:\ is|\ was|\ to|'s)(?:\ now)?:?\ {{1,32}}+|\ {{1,32}}+)
    (?:(?=(?P<quote>\\?["'`]){_SCHEME}(?P<quoted>(?:(?!(?P=quote))(?:[^\n\\\0]|\\.))++)(?P=quote))
      |["'`]?{_SCHEME}(?P<bare>(?:[^\s"'`&,;?<\\\0]++|[&,;?](?![\w-]{{1,32}}+=)|<(?!/)|\\(?=\w))++))""",
    re.VERBOSE,
)
_NAME_CHARACTERS = string.ascii_letters + string.digits + "_-"
_PASSWORD = re.compile(r"pass(?:word|wd|phrase)\Z|[_-]pass\Z|(?<!old)[_-]pwd\Z")
_CREDENTIAL = re.compile(r"(?:(?:api|access|secret|private|auth|signing|encryption|master|license).?key|(?<!key))\Z")
_PUBLIC = re.compile(
    r"(?:cache|public|pub|idempotency|primary|foreign|sort|dedupe?|page|next|continuation|partition|by).?\Z"
)
_WORD = r"(?:[A-Z]{0,5}[a-z]{2,}+(?:[A-Z][a-z]{2,}+|Id|Or|To|Of){0,6}+[A-Z]{0,4}+|[A-Z]++|\d++|[^\W_]{1,6}+)"
_WORDS = re.compile(rf"[-_./~@ ]*+(?:{_WORD}(?:[-_./:@,=' >|]++|\?\.|[!?]?\Z))++")
_HASH = re.compile(r"[0-9a-fA-F-]+")
# Line by line: variables and templates, examples, ids and hashes, paths, code.
_STAND_IN = re.compile(
    r"""\$(?:[{(]|[A-Z_][A-Z0-9_]*+(?![a-z])|[a-z_]++\Z|\d\Z)|[<\[(].*[>\])]\Z|<[a-zA-Z_-]++\Z|%[(s]|%\w+%\Z|\{[{\w]
    |.*(?:\{[\w.]*\}|\.\.\.|\*\*\*|(?i:x{6}|example|your[_ -]|placeholder|redacted))|\W*\Z|\w+://
    |(?:toolu|srvtoolu|call|msg|req|resp|fc)_\w+\Z|m\d+-[0-9a-f]{14}\Z|[A-Z]+-[0-9A-F]{6}\Z|sha\d+[:-]|argon2
    |(?![A-Za-z0-9+/]{40})(?:~|\.{0,2})(?:/[a-z._][a-z0-9._-]*+){2}
    |[a-z_][a-z0-9_]*+(?:(?:\.[a-z_][a-z0-9_]*+)++[()\[]|\)\.)|[\w.]*PrivateKey""",
    re.VERBOSE,
)
_CODE = re.compile(r"[(\[{*&!]*+((?:[\w.:]|\?\.|->)++)(?:[(\[<]|!?\Z)")
# In a sentence: letters with a digit or a symbol inside, unless that is jargon, or a long number, or a random run.
_SAID = re.compile(
    r"(?!(?i:base\d|sha-?\d|md5|utf|aes|pbkdf|oauth|v\d))(?=.{6})(?:[A-Za-z].*\d|.*[A-Za-z][!@#$%^&*]+\w)|\d{6,}\Z"
)
_ABOUT_SECRETS = re.compile(
    r"(?i)pass|pwd|secret|token|key|env|change.?me|\A(?:true|false|none|null|undefined|str|string|required|option(?:al)?)\Z"
)

_making_scanner = threading.Lock()


@cache
def _scanner() -> "Scanner":
    from kingfisher_sdk import Scanner  # Compiling its rules takes seconds, and most commands never need them.

    return Scanner()


def _kind(name: str, value: str, *, literal: bool) -> str | None:
    """What a value is, going by its name. `literal` says that it stands where code and prose cannot."""
    lower, value = name.lower(), value[:512]
    if len(value) < 4 or not (last := _SECRET_NAME.search(lower)) or _PUBLIC.search(lower, 0, last.start()):
        return None
    if _STAND_IN.match(value):
        return None
    lower = lower[: last.end(1)]
    words = _WORDS.fullmatch(value) or (not literal and (code := _CODE.match(value)) and _WORDS.fullmatch(code[1]))
    if _PASSWORD.search(lower):
        plain = not _ABOUT_SECRETS.search(value) or any(map(str.isdigit, value))
        return "password" if (literal and plain) or not words or (value.isdigit() and len(value) > 5) else None
    if " " in value or lower.endswith(("pass", "pwd")):
        return None
    variable = name.isupper() and "_" in name
    if _CREDENTIAL.search(lower):
        chosen = literal and variable and len(value) >= 12 and not _ABOUT_SECRETS.search(value)
        return "secret" if chosen or (len(value) >= 8 and not words) else None
    mixed = not (value.islower() or value.isupper() or _HASH.fullmatch(value)) and re.fullmatch(r"[\w+/=-]{20,}", value)
    return "secret" if not words and (mixed or (variable and len(value) >= 16)) else None


def _named(view: str, lower: str) -> Iterator[Span]:
    for match in _NAMED.finditer(lower):
        at, link, quoted = match.start(), match["link"], match["quoted"]
        start, end = match.span("quoted" if quoted else "bare")
        value = view[start:end] if quoted else view[start:end].rstrip(".,;:?)]}")
        if len(value) < 4:
            continue
        lead = view[max(0, at - 48) : at]
        stem = lead[len(lead.rstrip(_NAME_CHARACTERS)) :]
        name, lead = stem + view[at : match.end("name")], lead.removesuffix(stem)
        after = view[start + len(value) : start + len(value) + 2]
        if stem.startswith("--") and link.isspace():
            literal = bool(quoted) or (len(value) >= 6 and (after[:1] in "\r\n" or after == " -"))
        elif link.isspace() or link.rstrip(": ")[-1:].isalpha():
            if match["name"] == "auth" or (link.isspace() and match["name"] not in ("password", "bearer")):
                continue
            if link.endswith(" to ") and not re.search(r"(?i)set|chang|updat|rotat", lead):
                continue
            name, value = (lead[-4:] + name).lower().replace("bearer", "token"), value.rstrip("*")
            literal = bool(_PASSWORD.search(name) and not link.isspace() and " " not in value and _SAID.match(value))
            if not literal and (not value[:1].isalnum() or len(value) < 16) and not re.search(r"\d.*[A-Za-z]", value):
                continue
        else:
            alone = not lead.rpartition("\n")[2].strip(" \t-") and view[end : end + 1] in "\r\n" and "." not in value
            sentence = link == ": " and value.isalpha() and after[:1] == " " and after[1:].isalpha()
            shell = (name.isupper() or alone or stem.startswith("--")) and link in ("=", ": ") and not sentence
            literal = bool(quoted) or (after[:1] in "\r\n " and bool(shell or (name.isupper() and _SAID.match(value))))
        if kind := _kind(name, value, literal=literal):
            yield start, start + len(value), kind


def _vendors(view: str, lower: str) -> Iterator[Span]:
    with _making_scanner:
        scanner = _scanner()
    spaced = _CLOSER.sub(" ", view + " ").replace(". ", "  ").replace(".\n", " \n").replace("\0", "~")
    for finding in scanner.scan(spaced.encode().translate(_PUNCTUATION)):
        kind = re.sub(r"^\w+\.(?:secrets/)?|\.\d+$", "", finding.rule_id)
        start, end, secret = finding.location["start_offset"], finding.location["end_offset"], finding.secret
        if not finding.visible:
            continue
        if not finding.is_base64_encoded:
            if _TOO_WIDE.fullmatch(kind) or (secret.islower() and _WORDS.fullmatch(secret)):
                continue
            # A vendor's name before a commit hash is enough for some rules.
            if _HASH.fullmatch(secret) and not re.search(
                r"(?<!cache.)key|token|secret", lower[max(0, start - 24) : start]
            ):
                continue
        yield start, min(end, len(view)), kind


def _in_window(text: str) -> Iterator[Span]:
    # The view is ASCII of the same length, so offsets carry over. A NUL in it stands for a marker.
    view = _UNPRINTABLE.sub(" ", _COLOUR.sub(lambda code: " " * len(code[0]), text))
    view = _ESCAPE.sub(lambda escape: " " * len(escape[0]), view if view.isascii() else _LETTER.sub("x", view))
    view = _MARKER.sub(lambda marker: "\0" * len(marker[0]), view)
    lower = view.lower()
    yield from ((*match.span(), "private-key") for match in _PRIVATE_KEY.finditer(view))
    if "-----END" in view:
        yield from ((*match.span(), "private-key") for match in _KEY_TAIL.finditer(view) if match[1])
    yield from _vendors(view, lower)
    for match in _FORMATS.finditer(view):
        if len(set(match[0][-16:])) > 4 and not (match[0].islower() and _WORDS.fullmatch(match[0])):
            yield *match.span(), str(match.lastgroup).replace("_", "-")
    for kind, clue, pattern in _PLACES:
        for match in pattern.finditer(lower) if clue in lower else ():
            value = view[match.start(1) : match.end(1)][:512]
            if not _STAND_IN.match(value) and not _SECRET_NAME.fullmatch(value.lower()):
                yield *match.span(1), kind
    yield from _named(view, lower)
    if "\x1b" in text and (plain := _COLOUR.sub("", text).replace("\x1b", "\0")) != text:
        # grep colours the part of a name or a token that it matched.
        kept = _COLOUR.sub(lambda code: "\x1b" * len(code[0]), text)
        if len(kept) - kept.count("\x1b") == len(plain) and (spans := list(_in_window(plain))):
            places = [at for at, character in enumerate(kept) if character != "\x1b"]
            yield from ((places[start], places[end - 1] + 1, kind) for start, end, kind in spans)


@lru_cache(maxsize=4096)
def _in_short(text: str) -> tuple[Span, ...]:
    """Most strings of a transcript are the same few keys, ids and paths."""
    return tuple(_in_window(text))


def spans_in(text: str, known: Collection[str]) -> Iterator[Span]:
    if len(text) <= 128:
        yield from _in_short(text)
    else:
        for at in range(0, len(text), WINDOW):
            left = max(0, at - BEFORE)
            for start, end, kind in _in_window(text[left : at + WINDOW + AFTER]):
                if at <= left + start < at + WINDOW:
                    yield left + start, left + end, kind
    for value in known:
        end = 0
        while (start := text.find(value, end)) >= 0:
            yield start, (end := start + len(value)), "secret"


@lru_cache(maxsize=1024, typed=True)
def could_be_secret(value: str) -> bool:
    if len(value) < SHORTEST or "[redacted " in value:
        return False
    if re.match(r"\w+://|(?![A-Za-z0-9+/]{40})/[a-z]+/|\.{1,2}/|~/", value):
        # A webhook's address is its secret. A password in a URL is found by its place.
        parts = re.findall(r"[A-Za-z0-9]{20,}", value.rpartition("@")[2]) if "://" in value else []
        return not all(map(_WORDS.fullmatch, parts))
    if isinstance(value, Confidential) and not re.fullmatch(r"[a-z]{1,11}", value):  # Not `postgres` or `changeme`.
        return True
    passphrase = re.fullmatch(r"[a-z]{3,}(?:[- ][a-z]{3,}){3,}|[A-Za-z]{20,}|\d{16,}", value)
    return bool(passphrase or not (_WORDS.fullmatch(value) or _STAND_IN.match(value)))


def is_distinctive(value: str) -> bool:
    """Enough so that the same characters elsewhere are the same secret."""
    return could_be_secret(value) and not _WORDS.fullmatch(value)


def under_name(name: str, value: str) -> Span | None:
    """For a value whose name stands apart from it, as a JSON key does."""
    if not _SECRET_NAME.search(name.lower()) or "[redacted " in value:
        return None
    start = scheme.end() if (scheme := re.match(_SCHEME, value, re.IGNORECASE)) else 0
    return (start, len(value), kind) if (kind := _kind(name, value[start:], literal=True)) else None
