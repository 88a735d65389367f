"""What every pane host promises."""

import os
import re
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
import pytest

from sisobus_workers.panes import terminal
from sisobus_workers.panes.host import PaneError
from tests.support.waiting import running, until

BRACKETS, START, END = "\x1b[?2004h", b"\x1b[200~", b"\x1b[201~"


def test_the_command_runs_in_the_foreground_group_that_the_first_process_leads(space, host):
    probe = "import os; print('at', os.getpid(), os.getpgrp(), os.tcgetpgrp(0), os.ttyname(0), 'end'); input()"
    pane = space.open(command=[sys.executable, "-I", "-S", "-c", probe])
    space.shows(pane, "end")
    _, pid, group, foreground, tty, _ = host.screen(pane).split()
    assert (int(group), int(foreground), tty) == (pane.pid, pane.pid, pane.tty)
    assert pane.pid in [int(pid), *[parent.pid for parent in psutil.Process(int(pid)).parents()]]
    assert (pane.dead, pane.exit_status, pane.last_submitted) == (False, "", 0)


def test_a_pane_opens_while_the_last_one_is_being_closed(space, host):
    def come_and_go(name):
        for _ in range(15):
            host.kill(pane := space.open(name))
        return pane

    with ThreadPoolExecutor(2) as pool:
        assert all(pane.pid for pane in pool.map(come_and_go, ("ada", "lin")))


def test_arguments_arrive_as_they_were_given(space):
    words = ["two words", "", "it's", '"$HOME" `id` $(id)', "back\\slash", "a\nb", "*", "{x} #{pane_id}", "é☃", "a;b"]
    script = 'printf "%s\\0" "$@" > "$0"; echo written; sleep 600'
    pane = space.open(command=["sh", "-c", script, str(space.folder / "words"), *words])
    space.shows(pane, "written")
    assert (space.folder / "words").read_text().split("\0")[:-1] == words


def test_another_worker_finds_panes_by_tag_and_by_id(space, connect):
    ada, lin = space.open("ada"), space.open("lin")
    other = connect()
    assert other.tagged(space.prefix) == {space.tag("ada"): ada, space.tag("lin"): lin}
    assert other.tagged(space.prefix + "lin.") == {space.tag("lin"): lin}
    assert other.tagged(f"sisobus.ffff.{space.name}.") == {}
    assert other.get(ada.id) == ada
    assert ada.tab != lin.tab


def test_panes_opened_at_the_same_moment_all_run(space, host, connect):
    names = ["ada", "lin", "kay", "tom"]
    with ThreadPoolExecutor(4) as pool:
        panes = list(pool.map(lambda name: connect().open(space.name, name, space.tag(name), ["sleep", "600"]), names))
    assert host.tagged(space.prefix) == dict(zip(map(space.tag, names), panes, strict=True))


def test_without_a_server_there_are_no_panes(space, connect):
    pane, nowhere = space.open(), connect("/nonexistent/host.sock")
    assert nowhere.get(pane.id) is None
    assert nowhere.tagged("sisobus.") == {}
    nowhere.kill(pane)
    with pytest.raises(PaneError):
        nowhere.screen(pane)


@pytest.mark.parametrize("status", ["0", "7"])
def test_a_program_that_ended_leaves_its_status_and_its_last_screen(space, host, status):
    pane = space.script("echo last words; read status; exit $status", shows="last words")
    host.submit(pane, status.encode(), 1)
    until(lambda: space.dead(pane).exit_status == status, 10)
    assert "last words" in host.screen(pane)
    assert host.tagged(space.prefix)[space.tag("ada")].dead


def test_a_program_that_cannot_start_leaves_a_dead_pane(space):
    pane = space.open(command=["/nonexistent/program", "--flag"])
    assert until(lambda: space.dead(pane).exit_status, 10) != "0"


def test_submitting_to_a_pane_that_has_died_since_is_refused(space, host):
    pane = space.script("echo $$ waits; exec sleep 600", shows="waits")
    os.kill(int(host.screen(pane).split()[0]), signal.SIGKILL)
    space.dead(pane)
    with pytest.raises(PaneError):
        host.submit(pane, b"echo hello", 1)


def test_ctrl_c_is_for_the_program_to_handle(space, host):
    pane = space.script("trap 'echo interrupted' INT; echo ready; while :; do read line; done", shows="ready")
    host.paste(pane, b"\x03")
    space.shows(pane, "interrupted")
    assert not host.get(pane.id).dead


def test_a_program_that_ctrl_c_ends_leaves_a_dead_pane(space, host):
    pane = space.script("echo ready; exec sleep 600", shows="ready")
    host.paste(pane, b"\x03")
    assert "ready" in host.screen(space.dead(pane))


def test_the_screen_is_the_visible_rows_and_has_styles_only_on_request(space, host):
    pane = space.script(r"echo gone; seq 200; printf 'é \033[2mhint\033[0m\n\nend'; sleep 600", shows="end")
    plain, styled = host.screen(pane), host.screen(pane, styled=True)
    assert "200\né hint\n\nend" in plain
    assert "gone" not in plain
    assert re.search(r"\x1b\[(0;)?2mhint", styled)
    assert "200\né hint\n\nend" in re.sub(r"\x1b\[[\d;]*m", "", styled)


@pytest.mark.parametrize(("modes", "sent"), [("", b"\x1b[A\x1b[B\r"), ("\x1b[?1h", b"\x1bOA\x1bOB\r")])
def test_keys_are_sent_as_the_program_expects_them(space, host, modes, sent):
    pane = space.recorder(modes)
    for key in ("Up", "Down", "Enter"):
        host.press(pane, key)
    assert space.recorded(b"\r") == sent


@pytest.mark.parametrize(("modes", "start", "end"), [("", b"", b""), (BRACKETS, START, END)])
def test_a_paste_has_brackets_if_they_were_asked_for_and_no_enter(space, host, modes, start, end):
    pane, text = space.recorder(modes), 'one\n"two" \\ é☃😀\n'.encode()
    host.paste(pane, text)
    host.press(pane, "Up")
    assert space.recorded(b"\x1b[A") == start + text + end + b"\x1b[A"


def test_a_submission_is_a_paste_and_one_enter_and_its_attempt_is_remembered(space, host, connect):
    pane = space.recorder(BRACKETS)
    host.submit(pane, b"one\ntwo", 3)
    assert space.recorded(b"\r") == START + b"one\ntwo" + END + b"\r"
    assert connect().get(pane.id).last_submitted == 3


def test_a_worker_that_missed_a_submission_cannot_add_its_own(space, host, connect):
    pane = space.recorder()
    host.submit(pane, b"first", 1)
    with pytest.raises(PaneError):
        connect().submit(pane, b"late", 2)
    host.submit(host.get(pane.id), b"next", 3)
    assert space.recorded(b"next\r") == b"first\rnext\r"


def test_more_than_a_mebibyte_arrives_whole_and_inside_brackets(space, host):
    pane, text = space.recorder(BRACKETS), ("\x04" * 140_000 + '😀é\n"☃' * 90_000).encode()
    host.submit(pane, text, 1)
    *pastes, after = space.recorded(b"\r").split(END)
    assert after == b"\r"
    assert all(paste.startswith(START) for paste in pastes)
    assert b"".join(paste.removeprefix(START) for paste in pastes) == text


def test_a_long_line_reaches_a_program_that_reads_lines(space, host):
    pane, text = space.recorder("lines"), "é☃x" * 5000
    host.submit(pane, terminal.keystrokes(text, pane.tty), 1)
    assert space.recorded(b"\n").decode() == text + "\n"


def test_killing_ends_one_pane_and_may_be_repeated(space, host):
    ada, lin = space.script("echo $$ waits; sleep 600", shows="waits"), space.open("lin")
    program = int(host.screen(ada).split()[0])
    host.kill(ada)
    host.kill(ada)
    assert host.get(ada.id) is None
    assert list(host.tagged(space.prefix)) == [space.tag("lin")]
    until(lambda: not running(ada.pid) and not running(program), 10)
    assert running(lin.pid)


def test_a_dead_pane_can_be_killed_and_its_space_made_again(space, host):
    host.kill(space.dead(space.open(command=["sh", "-c", "exit 1"])))
    assert host.tagged(space.prefix) == {}
    pane = space.open("lin")
    assert host.tagged(space.prefix) == {space.tag("lin"): pane}


def test_a_child_with_its_own_session_is_left_for_the_caller_to_end(space, host):
    child = "import os, time; os.fork() and os._exit(0); os.setsid(); print(os.getpid(), 'detached'); time.sleep(60)"
    pane = space.script(f'{sys.executable} -I -S -c "{child}"; sleep 600', shows="detached")
    pid = int(host.screen(pane).split()[0])
    try:
        host.kill(pane)
        until(lambda: not running(pane.pid), 10)
        assert running(pid)
    finally:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere, herdr's focused tab always counts as watched")
def test_a_pane_is_watched_while_a_person_has_it_in_front_of_them(space, host):
    ada, lin = space.open("ada"), space.open("lin")

    def watched():
        return [host.get(pane.id).watched for pane in (ada, lin)]

    assert watched() == [False, False]
    with space.person(lin):
        until(lambda: watched() == [False, True], 10, watched)
        assert not space.open("kay").watched
        assert watched() == [False, True]
        host.reveal(ada)
        until(lambda: watched() == [True, False], 10, watched)
    until(lambda: watched() == [False, False], 10, watched)
