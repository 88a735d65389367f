"""What only herdr does: a session shared with a person, shells in new workspaces, restarts, and a socket."""

import json
import os
import shutil
import signal
import socket
import socketserver
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import psutil
import pytest

from sisobus_workers.panes.herdr import Herdr
from sisobus_workers.panes.host import PaneError
from tests.support.herdr_stand_in import REAL_MARKS, Real, Refusal, Server, schema
from tests.support.waiting import running, until

linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux lists who is attached")


@pytest.fixture(scope="module", params=[Server, pytest.param(Real, marks=REAL_MARKS)], ids=["stand-in", "real"])
def _server(request, tmp_path_factory):
    with request.param(tmp_path_factory.mktemp("herdr")) as server:
        yield server


@pytest.fixture
def herdr(_server):
    yield _server
    for workspace in _server.call("workspace.list")["workspaces"]:
        _server.call("workspace.close", workspace_id=workspace["workspace_id"])


@pytest.fixture
def host(herdr):
    return Herdr(herdr.socket)


@pytest.fixture
def space(herdr, host, new_space, tmp_path):
    return new_space(host, herdr.env, tmp_path)


def layout(herdr):
    """Each workspace's label, with the labels of its tabs."""
    tabs = herdr.call("tab.list")["tabs"]
    return [
        (workspace["label"], [tab["label"] for tab in tabs if tab["workspace_id"] == workspace["workspace_id"]])
        for workspace in herdr.call("workspace.list")["workspaces"]
    ]


def persons_pane(herdr, label="mine"):
    pane = herdr.call("workspace.create", label=label, focus=True)["root_pane"]
    return pane["pane_id"]


def exchange(path, line):
    with socket.socket(socket.AF_UNIX) as stream, suppress(ConnectionError):
        stream.connect(path)
        stream.sendall(line)
        return stream.makefile("rb").read()
    return b""


@contextmanager
def relay(answer):
    """A host whose requests go to `answer(method, line)`. An empty answer closes the connection."""

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            line = self.rfile.readline()
            with suppress(ConnectionError):
                self.wfile.write(answer(json.loads(line)["method"], line))

    folder = tempfile.mkdtemp(prefix="relay-")
    with socketserver.UnixStreamServer(f"{folder}/herdr.sock", Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield Herdr(server.server_address)
        finally:
            server.shutdown()
            shutil.rmtree(folder)


def cut_after(herdr, last):
    """herdr does what `last` asks, and its caller hears no more."""
    passed = []

    def answer(method, line):
        if last in passed:
            return b""
        passed.append(method)
        reply = exchange(herdr.socket, line)
        return b"" if method == last else reply

    return relay(answer)


def test_a_team_has_one_workspace_with_a_tab_for_each_agent_until_the_last_is_killed(herdr, host, space):
    ada, lin = space.open("ada"), space.open("lin")
    assert layout(herdr) == [(space.name, ["ada", "lin"])]
    host.kill(ada)
    assert layout(herdr) == [(space.name, ["lin"])]
    host.kill(lin)
    assert layout(herdr) == []


def test_workers_that_open_at_the_same_moment_share_the_workspace(herdr, space):
    names = ["ada", "kay", "lin", "tom"]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda name: Herdr(herdr.socket).open(space.name, name, space.tag(name), ["cat"]), names))
    assert [(label, sorted(tabs)) for label, tabs in layout(herdr)] == [(space.name, names)]


def test_a_workspace_of_a_person_or_another_installation_is_not_ours_whatever_its_label(herdr, host, space):
    mine = persons_pane(herdr, space.name)
    host.open(space.name, "bob", f"sisobus.ffff.{space.name}.bob.1", ["cat"])
    before = layout(herdr)
    ada = space.open()
    assert layout(herdr) == [*before, (space.name, ["ada"])]
    assert herdr.call("pane.get", pane_id=mine)["pane"]["focused"]
    assert list(host.tagged(space.prefix)) == [space.tag("ada")]
    host.kill(ada)
    assert layout(herdr) == before


def test_a_tab_that_a_person_added_outlives_the_agents(herdr, host, space):
    ada = space.open()
    herdr.call("tab.create", workspace_id=herdr.call("pane.get", pane_id=ada.id)["pane"]["workspace_id"], label="notes")
    space.close()
    assert layout(herdr) == [(space.name, ["notes"])]


def test_a_pane_keeps_its_tag_when_a_person_renames_it(herdr, host, space):
    ada = space.open()
    herdr.call("pane.rename", pane_id=ada.id, label="the clever one")
    assert host.tagged(space.prefix) == {space.tag("ada"): ada}


@pytest.mark.parametrize("last", ["workspace.create", "pane.rename", "workspace.rename", "layout.apply"])
def test_what_a_dying_worker_leaves_is_found_by_its_tag(herdr, host, space, last):
    with cut_after(herdr, last) as dying, pytest.raises(PaneError):
        dying.open(space.name, "ada", space.tag("ada"), ["cat"])
    until(lambda: host.tagged(space.prefix)[space.tag("ada")].dead == (last != "layout.apply"), 10)
    space.close()
    assert layout(herdr) == []


def test_a_leftover_does_not_hide_the_pane_that_was_opened_after_it(herdr, host, space):
    space.open("lin")
    with cut_after(herdr, "workspace.create") as dying, pytest.raises(PaneError):
        dying.open("elsewhere", "ada", space.tag("ada"), ["cat"])
    ada = space.open("ada")
    assert host.tagged(space.prefix)[space.tag("ada")] == ada


def test_a_refused_tab_leaves_no_workspace(herdr, space):
    def answer(method, line):
        refusal = b'{"id":"","error":{"code":"layout_apply_failed","message":"out of ptys"}}\n'
        return refusal if method == "layout.apply" else exchange(herdr.socket, line)

    with relay(answer) as host, pytest.raises(PaneError, match="out of ptys"):
        host.open(space.name, "ada", space.tag("ada"), ["cat"])
    assert layout(herdr) == []


def test_a_submission_whose_outcome_was_not_noted_is_unknown(herdr, host, space):
    pane = space.recorder()
    with cut_after(herdr, "pane.send_input") as dying, pytest.raises(PaneError):
        dying.submit(pane, b"hello", 1)
    assert space.recorded(b"\r") == b"hello\r"
    assert host.get(pane.id).last_submitted is None


def test_a_persons_shell_is_never_waited_for(tmp_path, new_space):
    (tmp_path / "shell").write_text("#!/bin/sh\ntrap '' HUP TERM\nsleep 600\n")
    (tmp_path / "shell").chmod(0o755)
    with Server(tmp_path, {"SHELL": str(tmp_path / "shell")}) as herdr:
        space = new_space(Herdr(herdr.socket), herdr.env, tmp_path)
        pane = space.script('echo "in $HERDR_PANE_ID."; sleep 600', shows="in w")
        assert f"in {pane.id}." in space.host.screen(pane)
        assert layout(herdr) == [(space.name, ["ada"])]


def test_nothing_that_a_person_types_at_a_dead_pane_runs(herdr, host, space):
    pane = space.dead(space.script("echo last words; exit 3", shows="last words"))
    keeper = psutil.Process(pane.pid)

    def asleep():
        with suppress(psutil.NoSuchProcess):
            return [child for child in keeper.children() if child.name() == "sleep"]

    sleep = until(asleep, 10)
    herdr.call("pane.send_text", pane_id=pane.id, text=f"\x03\x1a\x1c\x04touch {space.folder}/ran\n")
    # It is still there for us to read, so nothing in the pane has read it.
    with open(pane.tty, "rb", buffering=0, opener=lambda path, flags: os.open(path, flags | os.O_NOCTTY)) as tty:
        assert (tty.readline() or tty.readline()).startswith(b"touch ")
    assert asleep() == sleep
    assert host.get(pane.id) == pane
    assert host.screen(pane).strip() == "last words"


def test_what_a_program_leaves_running_is_hung_up_on(host, space):
    pane = space.script("sleep 600 & echo $! left", shows="left")
    space.dead(pane)
    until(lambda: not running(int(host.screen(pane).split()[0])), 10)


def test_term_to_the_first_process_leaves_the_program_time_to_end(host, space):
    pane = space.script(f"echo ready; read line; touch {space.folder}/finished", shows="ready")
    os.kill(pane.pid, signal.SIGTERM)
    host.press(pane, "Enter")
    until(lambda: host.get(pane.id) is None, 10)
    assert (space.folder / "finished").exists()


def test_a_persons_pane_can_be_adopted_but_not_by_position(herdr, host, space):
    pane = host.get(persons_pane(herdr))
    assert (pane.dead, pane.last_submitted) == (False, None)
    host.submit(pane, b'echo "I am $$ on $(tty)."', 1)
    space.shows(pane, f"I am {pane.pid} on {pane.tty}.")
    assert host.tagged("sisobus.") == {}
    assert host.get("1-1") is None


def test_after_a_restart_the_shell_in_an_agents_place_is_dead_and_is_never_typed_into(herdr, host, space):
    before = space.open()
    herdr.restart()
    after = host.tagged(space.prefix)[space.tag("ada")]
    assert (after.id, after.dead, after.exit_status) == (before.id, True, "")
    assert after.pid != before.pid
    for pane in (before, after):
        for typing, *what in ((host.submit, b"exit", 1), (host.paste, b"exit\n"), (host.press, "Enter")):
            with pytest.raises(PaneError):
                typing(pane, *what)
    host.kill(before)
    space.open("lin")
    assert layout(herdr) == [(space.name, ["ada", "lin"])]
    host.kill(after)
    assert layout(herdr) == [(space.name, ["lin"])]


def test_an_id_that_comes_back_as_a_persons_pane_is_left_alone(tmp_path):
    with Server(tmp_path) as herdr:
        host = Herdr(herdr.socket)
        ada = host.open("labs", "ada", "sisobus.0a1b.labs.ada.1", ["cat"])
        host.kill(ada)
        herdr.restart()
        workspace = herdr.call("workspace.create", label="labs")["workspace"]["workspace_id"]
        assert herdr.call("tab.create", workspace_id=workspace)["root_pane"]["pane_id"] == ada.id
        host.kill(ada)
        with pytest.raises(PaneError, match="another process"):
            host.submit(ada, b"exit", 1)
        assert not host.get(ada.id).dead


@linux
def test_with_two_people_attached_any_pane_may_be_watched(host, space):
    ada, lin = space.open("ada"), space.open("lin")
    with space.person(ada), space.person(ada):
        until(lambda: host.get(lin.id).watched, 10)


def test_where_clients_cannot_be_counted_the_tab_in_front_is_watched(herdr, space):
    ada, lin = space.open("ada"), space.open("lin")
    with relay(lambda method, line: exchange(herdr.socket, line)) as host:
        host.reveal(lin)
        assert [host.get(pane.id).watched for pane in (ada, lin)] == [False, True]


@linux
def test_a_pane_that_was_left_scrolled_shows_its_latest_rows(herdr, host, space):
    if herdr.call("ping")["protocol"] < 22:
        pytest.skip("this herdr has no pane.scroll")
    pane = space.script("seq 200; echo latest; sleep 600", shows="latest")
    herdr.call("pane.scroll", pane_id=pane.id, offset_from_bottom=100)
    assert "latest" in host.screen(pane)
    assert not host.get(pane.id).being_scrolled
    with space.person(pane):
        until(lambda: host.get(pane.id).being_scrolled, 10)


def test_bytes_that_are_not_utf_8_are_refused_before_anything_is_typed(host, space):
    pane = space.recorder()
    with pytest.raises(PaneError, match="UTF-8"):
        host.submit(pane, b"x" * 200_000 + b"\xff", 1)
    host.submit(pane, b"next", 2)
    assert space.recorded(b"\r") == b"next\r"


@pytest.mark.parametrize(("protocol", "accepted"), [(19, False), (20, True), (99, True)])
def test_the_protocol_is_checked_once_and_only_an_old_one_is_refused(protocol, accepted):
    asked = []

    def answer(method, line):
        asked.append(method)
        pong = {"result": {"type": "pong", "version": "0.7.0", "protocol": protocol, "new": 1}}
        return json.dumps(pong if method == "ping" else {"error": {"code": "pane_not_found"}}).encode() + b"\n"

    with relay(answer) as host:
        if accepted:
            assert (host.get("w1:p1"), host.get("w1:p2")) == (None, None)
        else:
            with pytest.raises(PaneError, match="herdr update"):
                host.get("w1:p1")
    assert asked == ["ping", "pane.get", "pane.get"][: 3 if accepted else 1]


@pytest.mark.parametrize("reply", [b"", b"HTTP/1.1 400 Bad Request\n", b'{"id":"1"}\n', b'{"id":"1","resu'])
def test_an_answer_that_makes_no_sense_is_not_taken_for_a_closed_pane(reply):
    with relay(lambda method, line: reply) as host, pytest.raises(PaneError):
        host.get("w1:p1")


def test_a_hung_herdr_holds_a_worker_for_two_seconds():
    over, started = threading.Event(), time.monotonic()
    with relay(lambda method, line: over.wait(20) and b"") as host:
        with pytest.raises(PaneError, match="did not answer"):
            host.get("w1:p1")
        over.set()
    assert time.monotonic() - started < 5


def test_the_stand_in_has_herdrs_quirks(tmp_path):
    ping = b'{"id":"1","method":"ping","params":{"misspelt":"%s"}}\n'
    with Server(tmp_path, {"FROM": "server"}) as herdr:
        assert [json.loads(line)["id"] for line in exchange(herdr.socket, 2 * (ping % b"")).splitlines()] == ["1"]
        assert exchange(herdr.socket, ping % (b"x" * 2**20)) == b""
        assert exchange(herdr.socket, ping % b"\xff") == b""
        assert json.loads(exchange(herdr.socket, b'{"id":"1","method":"ping"}\n'))["error"]["code"] == "invalid_request"
        made = herdr.call("workspace.create", cwd="/nonexistent", env={"HERDR_ENV": "0"})["root_pane"]
        shell = psutil.Process(Herdr(herdr.socket).get(made["pane_id"]).pid)
        assert (shell.cwd(), shell.environ()["FROM"], shell.environ()["HERDR_ENV"]) == (
            herdr.env["HOME"],
            "server",
            "1",
        )
        with pytest.raises(Refusal, match="invalid_key"):
            herdr.call("pane.send_keys", pane_id=made["pane_id"], keys=["ctrl+u", "C-u"])
        herdr.restart()
        assert herdr.call("pane.get", pane_id=made["pane_id"])["pane"]["terminal_id"] != made["terminal_id"]
        herdr.call("pane.send_input", pane_id=made["pane_id"], text="exit", keys=["enter"])
        until(lambda: layout(herdr) == [], 10)
        herdr.take_traffic()


def test_requests_and_replies_fit_herdrs_schema_and_a_misspelt_one_does_not(tmp_path):
    if not schema.PATH.exists():
        pytest.skip(f"herdr's schema is not ours to ship; put the output of `herdr api schema --json` in {schema.PATH}")
    with pytest.raises(AssertionError, match="fokus"), Server(tmp_path) as herdr:
        host = Herdr(herdr.socket)
        pane = host.open("labs", "ada", "sisobus.0a1b.labs.ada.1", ["cat"])
        host.submit(pane, b"hello", 1)
        host.kill(pane)
        traffic = herdr.take_traffic()
        herdr.call("workspace.create", fokus=True)
    assert "layout.apply" in [request["method"] for request, _ in traffic]
    assert schema.violations(traffic) == []
    assert schema.violations([[{"id": "1", "result": {"type": "pong"}}]])
