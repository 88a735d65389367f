"""An export's text, its folder and its commits, and the reading of files that people keep. No hub is needed."""

import json
import os
import re
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from sisobus.companion import conversations, git, markup, reading
from sisobus.companion.folder import RECORD, File, Folder
from sisobus.domain.errors import Refused
from tests.support.companion import run_git, snapshot
from tests.support.transcripts import lines

PIECES = ["```", "````text", "~~~", "\n", "\r\n", "\r", "---", "# ", "<img src=x>", "![a](http://a/b)", "[a]: b", "|"]
PIECES += [
    "\x1b[2J",
    "\x9b",
    "\\",
    "\\u001b",
    "\u2028",
    "\u202e",
    "\ufeff",
    "\0",
    "_",
    "*",
    "&lt;",
    " ",
    "\t",
    "a",
    "한",
]
texts = st.lists(st.sampled_from(PIECES) | st.characters(codec="utf-8"), min_size=1, max_size=12).map("".join)
CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202e]")
parse = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse


@given(texts, texts)
def test_words_are_one_block_of_text_and_come_back_exactly(first, second):
    page = markup.page(markup.fenced(first), markup.fenced(second))
    assert [token.type for token in parse(page)] == ["fence", "fence"]
    assert markup.unfenced(page) == [first, second] and not CONTROL.search(page)


@given(texts)
def test_words_in_a_table_stay_text_in_their_cell(text):
    table = markup.table(("A", "B"), [markup.row(f"x{markup.inline(text)}", "end")])
    cells = [token for token in parse(table) if token.type == "inline"]
    assert [cell.content for cell in cells[3:]] == ["end"] and not CONTROL.search(table)
    assert [child.type for child in cells[2].children] == ["text"]


@given(texts, texts)
def test_front_matter_is_yaml_that_holds_no_markup(name, value):
    head = markup.front_matter({f"earlier_{name}": value})
    assert yaml.safe_load(head[4:-3]) == {"visibility": "sisobus:private", f"earlier_{name}": value}
    assert not re.search(r"<|!\[", head) and not CONTROL.search(head) and head.count("\n") == 3


@given(texts)
def test_a_charter_runs_and_fetches_nothing(text):
    tokens = parse(markup.document(f"# Aims\n\n{text}"))[1:]
    kinds = {one.type for token in tokens for one in (token, *(token.children or ()))}
    assert "heading_open" in kinds and not kinds & {"html_block", "html_inline", "image"}


def write(path, **texts):
    folder = Folder(str(path))
    files = {name.replace("_", "/"): File.of(text) if isinstance(text, str) else text for name, text in texts.items()}
    return folder.write(folder.record_of("shop", "m1-a"), files, ["optional"])


def test_what_a_person_wrote_or_changed_is_neither_overwritten_nor_removed(tmp_path):
    (tmp_path / "theirs").write_text("mine")
    write(tmp_path, theirs="1", edited="1", kept="1", optional="1", history="1")
    for name in ("edited", "optional"):
        (tmp_path / name).write_text("mine")
    assert write(tmp_path, theirs="2", edited="2", kept="2").left_alone == ["edited", "theirs"]
    found = {name: content for name, content in snapshot(tmp_path).items() if name != RECORD}
    assert found == {"theirs": b"mine", "edited": b"mine", "optional": b"mine", "kept": b"2", "history": b"1"}
    for name in ("edited", "optional"):
        (tmp_path / name).write_text("1")
    assert write(tmp_path, edited="3").changed == ["edited", "optional"]


def test_nothing_is_written_through_a_link(tmp_path):
    (outside := tmp_path / "outside").mkdir()
    (out := tmp_path / "out").mkdir()
    (out / "folder").symlink_to(outside)
    (out / "dangling").symlink_to(outside / "new")
    (out / ".sisobus-export.tmp").symlink_to(outside / "new")
    (out / "file").write_text("not a folder")
    left = write(out, folder_deep_a="1", dangling="1", file_a="1", fine="1").left_alone
    assert (left, os.listdir(outside)) == (["dangling", "file/a", "folder/deep/a"], [])


def test_after_an_export_that_broke_off_its_files_are_still_told_from_a_persons(tmp_path):
    def die():
        raise KeyboardInterrupt

    write(tmp_path, a="1", b="1", c="1", d="1")
    for version in "23":
        with pytest.raises(KeyboardInterrupt):
            write(tmp_path, a=version, new=version, b=version, c=File("x", die), d=version)
    (tmp_path / "b").write_text("mine")
    assert write(tmp_path, a="4", new="4", b="4", c="4", d="4").left_alone == ["b"]


def test_an_edit_that_is_made_during_an_export_is_kept(tmp_path):
    def edit():
        (tmp_path / "b").write_text("mine")
        return b"2"

    write(tmp_path, a="1", b="1")
    assert write(tmp_path, a=File(File.of("2").digest, edit), b="2").left_alone == ["b"]
    assert (tmp_path / "b").read_text() == "mine"


def test_a_record_with_a_merge_conflict_stops_the_export(tmp_path):
    (tmp_path / RECORD).write_text("<<<<<<< HEAD\n")
    with pytest.raises(Refused, match="Restore it"):
        write(tmp_path, a="1")


def commit(path, **texts):
    branch = git.prepare(str(path))
    return git.commit(str(path), branch, write(path, **texts).own)


def test_a_commit_has_only_our_files_and_runs_no_hook(tmp_path):
    assert commit(tmp_path, a="1", b="1", c="1") and commit(tmp_path, a="1", b="1", c="1") is None
    for hook in ("pre-commit", "post-commit", "reference-transaction", "post-index-change"):
        (script := tmp_path / ".git/hooks" / hook).write_text(f"#!/bin/sh\ntouch {tmp_path}/ran; exit 1\n")
        script.chmod(0o755)
    run_git(tmp_path, "config", "commit.gpgSign", "true")
    for name in ("staged", "loose", "b", "c"):
        (tmp_path / name).write_text("mine")
    (tmp_path / ".gitignore").write_text("ignored\n")
    run_git(tmp_path, "add", "staged", "c")
    (tmp_path / "c").write_text("1")
    commit(tmp_path, a="2", b="2", c="2", ignored="2")
    assert run_git(tmp_path, "show", "--name-only", "--format=").split() == [RECORD, "a", "c"]
    assert run_git(tmp_path, "status", "-s").splitlines() == [" M b", "MM c", "A  staged", "?? .gitignore", "?? loose"]
    assert run_git(tmp_path, "show", ":c") == "mine"


def test_a_commit_waits_for_a_persons_git_and_then_catches_up(tmp_path):
    commit(tmp_path, a="1")
    (tmp_path / ".git/index.lock").touch()
    with pytest.raises(Refused, match=r"index\.lock"):
        commit(tmp_path, a="2")
    (tmp_path / ".git/index.lock").unlink()
    assert commit(tmp_path, a="2") and not run_git(tmp_path, "status", "-s")
    run_git(tmp_path, "checkout", "-q", "HEAD^")
    with pytest.raises(Refused, match="on no branch"):
        commit(tmp_path, a="3")
    assert (tmp_path / "a").read_text() == "1"


def test_a_clone_with_other_line_ends_is_still_ours(tmp_path):
    (first := tmp_path / "first").mkdir()
    commit(first, a="1\n", b="1\n", c="1\n")
    run_git(tmp_path, "clone", "-q", "-c", "core.autocrlf=true", "first", "clone")
    clone = tmp_path / "clone"
    assert (clone / "a").read_bytes() == b"1\r\n"
    (clone / "c").write_bytes(b"mine\r\n")
    commit(clone, a="2\n", b="1\n", c="2\n")
    assert run_git(clone, "show", "--name-only", "--format=").split() == [RECORD, "a"]
    assert run_git(clone, "status", "-s") == " M c\n"


def test_inside_a_code_repo_it_gets_a_repo_of_its_own_unless_a_person_committed_it_there(tmp_path):
    run_git(tmp_path, "init", "-q")
    (tmp_path / "[a] b/.git").mkdir(parents=True)  # As a kill in `git init` leaves it.
    commit(tmp_path / "[a] b", a="1")
    assert not run_git(tmp_path, "status", "-s") and not run_git(tmp_path, "log", "--all")
    (chosen := tmp_path / "chosen").mkdir()
    write(chosen, a="1")
    (tmp_path / "a").write_text("code")
    run_git(tmp_path, "add", ".")
    run_git(tmp_path, "commit", "-qm", "Keep it here")
    commit(chosen, a="2")
    assert run_git(tmp_path, "show", "--name-only", "--format=").split() == [f"chosen/{RECORD}", "chosen/a"]
    assert not run_git(tmp_path, "status", "-s")


def test_a_folder_with_files_that_a_code_repo_tracks_is_not_hidden_from_it(tmp_path):
    run_git(tmp_path, "init", "-q")
    (docs := tmp_path / "docs").mkdir()
    (docs / "old.md").touch()
    run_git(tmp_path, "add", ".")
    with pytest.raises(Refused, match=r"such as docs/old\.md"):
        git.prepare(str(docs))
    (docs / "new.md").touch()
    assert "?? docs/new.md" in run_git(tmp_path, "status", "-s") and not (docs / ".git").exists()


def test_an_export_that_a_person_committed_to_a_code_repo_is_not_hidden_from_our_commits(tmp_path):
    run_git(tmp_path, "init", "-q")
    (tmp_path / ".git/info/exclude").write_text("theirs")
    (chosen := tmp_path / "chosen").mkdir()
    git.exclude(str(chosen))
    write(chosen, a="1")
    run_git(tmp_path, "add", "--force", ".")
    run_git(tmp_path, "commit", "-qm", "Keep it here")
    commit(chosen, a="2")
    git.exclude(str(chosen))
    assert run_git(tmp_path, "show", "HEAD:chosen/a") == "2"
    assert (tmp_path / ".git/info/exclude").read_text() == "theirs\n"


def test_a_copy_is_the_same_however_its_transcript_grew(tmp_path, monkeypatch):
    def follow(name, content, secrets=()):
        (tmp_path / "source").write_bytes(content)
        (copy := conversations.Copy(tmp_path / name, list(secrets))).follow(str(tmp_path / "source"), redacted=False)
        return [file.content() for _, file in copy.files("a")]

    monkeypatch.setattr(conversations, "PART_BYTES", 100)
    whole = lines(*[{"n": number, "text": "q7Zx-91kkLm2 \x9b"} for number in range(9)])
    for end in range(0, len(whole), 31):
        follow("grown", whole[:end])
    parts = follow("grown", whole)
    assert parts == follow("at-once", whole) and len(parts) > 2
    assert [json.loads(line)["n"] for part in parts for line in part.splitlines()[1:]] == list(range(9))
    assert b"q7Zx" not in b"".join(follow("grown", whole, ["q7Zx-91kkLm2"]))
    assert follow("grown", lines({"n": 0})) == [conversations.OPENING + b'{"n":0}\n']


def read(tmp_path, name, content, zone=UTC):
    (path := tmp_path / "file.md").write_bytes(content.encode())
    return reading.read(path, f"intent/{name}", "intent", zone).item


@pytest.mark.parametrize(
    ("name", "head", "at"),
    [
        ("20260131-0930-a1.md", "", "2026-01-31T09:30Z"),
        ("20260131-0930-123456.md", "", "2026-01-31T09:30Z"),
        ("20260131-0930-12.md", "", "2026-01-31T09:30Z"),
        ("20260131-093015.md", "", "2026-01-31T09:30:15Z"),
        ("2026-01-31 09.30.15 (copy).md", "", "2026-01-31T09:30:15Z"),
        ("cart_2026_01_31.md", "", "2026-01-31T00:00Z"),
        ("2026/01/31/cart.md", "", "2026-01-31T00:00Z"),
        ("20260131-0930-a.md", "date: 2026-01-31", "2026-01-31T09:30Z"),
        ("20260131-0930-a.md", "date: 01/02/2026", "2026-01-31T09:30Z"),
        ("20260131-0930-a.md", "At: 2026-01-31T18:30:07+09:00", "2026-01-31T09:30:07Z"),
        ("a.md", "date: 2026/01/31\ntime: 09:30", "2026-01-31T09:30Z"),
        ("a.md", "date: '2026-01-31 09:30 UTC'\ntags: [a, b]", "2026-01-31T09:30Z"),
        ("2026-01-31 at 09.30.15.md", "", "2026-01-31T09:30:15Z"),
        ("a.md", "date: Jan 5, 2026", "2026-01-05T00:00Z"),
        ("a.md", "date: 2026-1-5 9:30", "2026-01-05T09:30Z"),
        ("a.md", "date: 31.01.2026", "2026-01-31T00:00Z"),
        ("a.md", "date: Sat Jan 31 2026 18:30:00 GMT+0900", "2026-01-31T09:30Z"),
        ("20260131.md", "date: 2026-01-31 9:30 PM", "2026-01-31T21:30Z"),
        ("20260131.md", "time: 09:30", "2026-01-31T09:30Z"),
        ("20260131-0930.md", "date: 31 January 2026", "2026-01-31T09:30Z"),
        ("a.md", "date: 2026-01-31\ntime: 9:30", "2026-01-31T09:30Z"),
        ("a.md", "at: null\ndate: 2026-01-31", "2026-01-31T00:00Z"),
    ],
)
def test_a_time_is_found_as_people_write_it(tmp_path, name, head, at):
    item = read(tmp_path, name, f"---\n{head}\n---\nAdd a cart.\n" if head else "Add a cart.")
    assert (item.at, item.text) == (datetime.fromisoformat(at), "Add a cart.")


def test_a_time_with_no_zone_is_in_the_one_given_and_an_unclear_one_is_refused(tmp_path):
    assert read(tmp_path, "20260131-0930.md", "a", ZoneInfo("Asia/Seoul")).at == datetime(
        2026, 1, 31, 0, 30, tzinfo=UTC
    )
    for unclear in ("01/02/2026", "26-01-31", "January 2026", "Jan 31", "1769851800", "2026-01-31 09:30+99:00", "soon"):
        with pytest.raises(Refused, match="is not clear"):
            read(tmp_path, "a.md", f"---\ndate: {unclear}\n---\na")


def test_a_zones_letters_count_only_if_they_are_those_of_the_zone_given(tmp_path):
    text = "---\ndate: 2026-01-31 09:30 KST\n---\na"
    assert read(tmp_path, "20260101.md", text, ZoneInfo("Asia/Seoul")).at == datetime(2026, 1, 31, 0, 30, tzinfo=UTC)
    with pytest.raises(Refused, match="--zone"):
        read(tmp_path, "20260101.md", text)


def test_a_file_from_windows_reads_the_same_and_no_front_matter_is_lost(tmp_path):
    text = (
        "---\nStatus: Done\nplane: https://plane.test/acme/browse/LABS-13/\nwho: [한, b]\nn: 1\n---\n\n# Cart\n\nNow.\n"
    )
    item = read(tmp_path, "20260131.md", text)
    assert item == read(tmp_path, "20260131.md", "\ufeff" + text.replace("\n", "\r\n"))
    assert (item.text, item.status, item.plane, item.facts["who"]) == (
        "# Cart\n\nNow.",
        "covered",
        "LABS-13",
        "[한, b]",
    )
    for odd in ("---\nA rule, not front matter.\n---\nMore.", "---\n- a\n---\nb"):
        assert read(tmp_path, "20260131.md", odd).text == odd


def test_front_matter_that_is_not_quite_yaml_is_still_read(tmp_path):
    item = read(tmp_path, "a.md", "---\ntitle: Bug: the cart\nfrom: @ada\ndate: 2026-01-31\nstatus: done\n---\nWords.")
    assert (item.text, item.status, item.at.day, item.facts["title"]) == ("Words.", "covered", 31, "Bug: the cart")


@pytest.mark.parametrize(
    "head",
    [
        "# Notes\ntitle: Bug: it\nstatus: 'dropped'\ntags:\n  - a\n- b\nplane: \"LABS-13\"\ndate: '2026-01-31'",
        "status:dropped\nplane:labs-13\ndate:2026-01-31",
        "status: Won't fix\nplane: [LABS-13](https://plane.test/i/7)\ndate: 2026-01-31\nsee: sisobus:private",
    ],
)
def test_one_odd_entry_loses_none_of_the_others(tmp_path, head):
    item = read(tmp_path, "a.md", f"---\n{head}\n---\nWords.")
    assert (item.text, item.status, item.plane, item.at.day) == ("Words.", "dismissed", "LABS-13", 31)


def test_a_key_with_two_values_is_refused_and_empty_front_matter_is_no_words(tmp_path):
    with pytest.raises(Refused, match="'status' twice"):
        read(tmp_path, "a.md", "---\nstatus: open\nstatus: done\n---\nWords.")
    assert read(tmp_path, "a.md", "---\n---\nWords.").text == "Words."
