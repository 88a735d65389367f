"""A query against real FTS5, and the snippet that goes with each match."""

import random
import unicodedata
from datetime import UTC, datetime

import pytest

from sisobus.domain.messages.events import MessageStored
from sisobus.domain.search.commands import Search
from sisobus.domain.search.reading import Sight
from sisobus.domain.search.snippets import CHARACTERS, snippet
from sisobus.domain.search.words import parse
from sisobus.domain.state import Head
from sisobus.store.search import lookups, tables

TEXTS = [
    "Fix LABS-13 in src/login_page.py, not LABS-130.",
    "Le Café de Łódź est à la Straße.",
    "로그인을 고쳤습니다",
    "東京都にAPIをデプロイした",
    "git push --force AND rm -rf build ✅",
    unicodedata.normalize("NFD", "한국어 résumé"),
    "the page for login\x00deployed",
    "नमस्ते दुनिया",
]


@pytest.fixture(scope="module")
def find(tmp_path_factory):
    tables.create(path := tmp_path_factory.mktemp("index") / "search.sqlite")
    mail = [MessageStored("ada", "lin", 1, seq=seq + 1, at=datetime.now(UTC)) for seq in range(len(TEXTS))]
    tables.add(path, Head(), list(zip(mail, map(str.encode, TEXTS), strict=True)))

    def marked(text):
        if not (query := parse(text)).wanted:
            return []
        rows = lookups.matches(Search(text), query, Sight(), tables.LAST_PLACE, db)
        return [[part.text for part in snippet(TEXTS[seq - 1], query.wanted) if part.match] for _, (seq, _) in rows]

    with tables.opened(path) as db:
        yield marked


@pytest.mark.parametrize(
    ("query", "marked"),
    [
        ("labs-13", [["LABS-13"]]),
        ("LABS-1", []),
        ("labs-1*", [["LABS-13", "LABS-130"]]),
        ("src/login_page.py", [["src/login_page.py"]]),
        ("login page", [["page", "login"], ["login", "page"]]),
        ('"login page"', [["login_page"]]),
        ("“for login”", [["for login"]]),
        ('"for log"*', [["for login"]]),
        ('"for login', [["for login"]]),
        ("login -deploy*", [["login"]]),
        ('login -"page for"', [["login"]]),
        ("cafe LODZ strasse", [["Café", "Łódź", "Straße"]]),
        ("로그인", [["로그인"]]),
        ("한국 resume", [["한국", "résumé"]]),
        ("京都 api ﾃﾞﾌﾟﾛｲ", [["京都", "API", "デプロイ"]]),
        ("都京", []),
        ("दुनिया", [["दुनिया"]]),
        ("git --force", [["git", "force"]]),
        ("-rf", [["rf"]]),
        ("AND ✅", [["AND", "✅"]]),
        ("login OR git", []),
        (tables.tag("a", "ada"), []),
    ],
)
def test_a_query_finds_and_marks(find, query, marked):
    assert find(query) == marked


def test_no_query_is_a_syntax_error_and_every_hit_has_a_mark(find):
    chance, pieces = random.Random(1), [*'"""**--():^{}+   \x00§', "NEAR", "NOT", "login", "京"]
    for _ in range(1000):
        query = "".join(chance.choices([*pieces, chr(chance.randrange(0xD800))], k=chance.randrange(8)))
        assert all(find(query)), query


def test_a_snippet_of_a_long_text_is_where_the_words_meet():
    text = "alpha " + "ß한 filler\n" * 5000 + "alpha\n\n beta" + " tail" * 500
    parts = snippet(text, parse("alpha beta").wanted)
    line = "".join(part.text for part in parts)
    assert [part.text for part in parts if part.match] == ["alpha", "beta"]
    assert line[0] == line[-1] == "…" and "\n" not in line and len(line) <= CHARACTERS + 2
