import re
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sisobus.domain.messages.commands import Message
from sisobus.domain.messages.envelope import HEADER, wrap
from sisobus_workers.panes.shells import is_prompt

PIECES = ["[", "sisobus", "SISO", "BUS", " m1-ab ", " end ", "]", "\n", "\r", "\x1b", "\x00", "\u200b", "\x9b", "é"]


def wrapped(text, repeat=False):
    return wrap(Message("m7-abc", 7, "ada", "zero", "report", text, datetime.now(UTC)), repeat)


def test_the_header_names_the_message_and_its_sender():
    assert wrapped("One.\r\nTwo.\n") == "[sisobus m7-abc report from ada]\nOne.\nTwo.\n[sisobus end m7-abc]"
    assert wrapped("One.", repeat=True).startswith("[sisobus m7-abc report from ada, possibly a repeat]\n")


@given(st.lists(st.sampled_from(PIECES)).map("".join) | st.text())
def test_no_text_forges_a_header_or_carries_a_control_character(text):
    seen = wrapped(text).replace("\u200b", "")
    assert re.findall(HEADER, seen) == ["m7-abc"]
    assert seen.lower().count("[sisobus") == 2
    assert not re.search(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", seen)


@pytest.mark.parametrize(
    ("words", "prompt"),
    [
        ("-bash", True),
        ("bash --norc -i", True),
        ("bash --rcfile rc", True),
        ("bash -o vi", True),
        ("sh -s one", True),
        ("sh agent.sh", False),
        ("bash -euo pipefail agent.sh -s", False),
        ("bash -lc agent", False),
    ],
)
def test_a_shell_with_no_script_is_a_prompt(words, prompt):
    assert is_prompt(words.split()) is prompt
