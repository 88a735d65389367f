"""A laptop and a server, each with a HOME and a data folder of its own, and a real sshd between them."""

import asyncio
import json
import os
import signal
import sys
from pathlib import Path

import httpx2
import psutil
import pytest

from sisobus import AsyncClient, Client, NotNow
from sisobus.cli import machines
from tests.support import tools
from tests.support.installation import Installation
from tests.support.sshd import Sshd, free_port
from tests.support.terminal import at_a_terminal
from tests.support.waiting import running, until

pytestmark = pytest.mark.xdist_group("ssh")

AWKWARD = 'it\'s "a" $HOME `pwd` $(pwd); * \\ \\\\ é\nnext'
TRANSCRIPTS = str(tools.ROOT / "tests/recorded/pi/sessions")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """As on most servers, sisobus is in ~/.local/bin, and only a login's PATH has the user's own programs."""
    with Installation(tmp_path_factory.mktemp("server"), data="the data", SISOBUS_DELIVERY_WORKERS="1") as server:
        home = Path(server.env["HOME"])
        (home / ".local/bin").mkdir(parents=True)
        (home / ".local/bin/sisobus").symlink_to(Path(sys.executable).with_name("sisobus"))
        (home / ".profile").write_text('echo Welcome; PATH="$HOME/tools:$PATH"\n')
        env = server.env | {"PATH": server.env["PATH"].partition(":")[2], "SISOBUS_HOME": str(home / "unused")}
        with Sshd(server.folder / "sshd", env) as server.sshd:
            server.far = {
                "SISOBUS_URL": f"ssh://{server.sshd.destination}{server.home.path.replace(' ', '%20')}",
                "SISOBUS_SSH": server.sshd.ssh(server.sshd.key("operator")),
            }
            yield server
        assert not (home / "unused").exists()


@pytest.fixture
def laptop(server, tmp_path, monkeypatch):
    monkeypatch.setenv("SISOBUS_SSH", server.far["SISOBUS_SSH"])
    name = f"far{len(list(tmp_path.parent.iterdir()))}"
    laptop = Installation(tmp_path, **server.far, SISOBUS_TEAM=name)
    laptop.json("team", "new", name)
    laptop.there, laptop.how = server.client(name), {"team": name, "url": server.far["SISOBUS_URL"]}
    yield laptop
    assert not os.path.exists(laptop.home.path)


def test_mail_and_text_arrive_as_they_were_from_the_cli_and_both_clients(laptop):
    async def send_and_wait():
        async with AsyncClient(**laptop.how) as bus:
            return await asyncio.gather(bus.inbox("operator", wait=60), bus.send("operator", "Async."))

    large = "x" * (1 << 20)
    laptop.json("send", "zero", AWKWARD)
    with Client(**laptop.how) as bus:
        bus.send("zero", large)
        assert [(mail.sender, mail.text) for mail in bus.inbox("zero")] == [("operator", AWKWARD), ("operator", large)]
    token = laptop.there.agent_token("zero").token
    laptop.json("report", "With a token.", token=token)
    assert laptop.refusal("team", "upgrade", token=token)["code"] == "not_allowed"
    assert laptop.refusal("status", token="wrong")["code"] == "bad_token"
    assert asyncio.run(send_and_wait())[0][0].sender == "zero"


def test_the_commands_that_keep_a_connection_or_read_input_work(laptop):
    laptop.json("subscription", "create", "audit")
    laptop.json("send-many", "-", stdin='{"to": "zero", "text": "Grüße"}\n'.encode())
    assert laptop.run("chat", "zero", stdin=b"Hello.\n").returncode == 0
    assert [mail.text for mail in laptop.there.inbox("zero")] == ["Grüße", "Hello."]
    for words in (("search", "grüße"), ("subscription", "take", "audit")):
        assert "Grüße" in laptop.run(*words).stdout
    assert (
        '"report"'
        in laptop.run(
            "mcp",
            stdin=b'{"jsonrpc": "2.0", "id": 1, "method": "tools/list"}\n',
            token=laptop.there.agent_token("zero").token,
        ).stdout
    )


def test_an_agent_gets_the_servers_folder_home_and_path_and_the_laptops_brief(laptop, server):
    (laptop.folder / "brief.md").write_text("From the laptop.")
    (work := server.folder / "work").mkdir()
    program = ["--", "sh", "-c", 'printf "%s\\n" "$HOME" "$PATH" "$0" >seen.new; mv seen.new seen; exec cat', AWKWARD]
    spawn = ["spawn", "ada", "--harness", "command", "--brief", "brief.md"]
    assert laptop.refusal(*spawn, "--cwd", "work", *program)["code"] == "relative_path"
    assert "--cwd" in laptop.refusal(*spawn, *program)["message"]
    laptop.json(*spawn, "--cwd", str(work), *program)
    until((work / "seen").exists)
    home, path, word = (work / "seen").read_text().split("\n", 2)
    assert (home, path.split(":")[0], word) == (server.env["HOME"], f"{home}/tools", f"{AWKWARD}\n")
    until(lambda: "From the laptop." in laptop.there.screen("ada").text)
    laptop.json("term", "new", "t", "--cwd", str(work), "--", "sh", "-c", "echo $HOME >term; cat")
    until(lambda: (work / "term").exists() and (work / "term").read_text() == f"{home}\n")

    for command in (["sisobus", "attach", "ada"], laptop.json("attach", "ada")["command"]):
        with at_a_terminal(command, laptop.env):
            until(lambda: server.tmux("list-clients"))
        until(lambda: not server.tmux("list-clients"))


def test_commands_that_need_the_hubs_files_run_on_the_server(laptop, server):
    folder = server.folder / AWKWARD.replace("\n", " ")
    done = laptop.run("export", str(folder))
    assert done.returncode == 0 and f"paths are those of {server.sshd.destination}" in done.stderr
    assert any(folder.iterdir())
    assert laptop.json("history", "import", TRANSCRIPTS)["folder"].startswith(server.home.path)
    assert laptop.json("replay")["matched"]
    assert any(server.home.path in check["detail"] for check in laptop.json("doctor")["checks"])
    assert laptop.json("team", "apply", "-", stdin=b"budgets: {day: 7}\n")["changed"]
    assert laptop.refusal("team", "apply", "/no/such.yaml")["code"] == "unreadable_file"
    laptop.json("kit", "new", str(server.folder / "kit"))
    server.sshd.key("cron", authorised=False)
    allow = ("gate", "allow", "cron", "-", "--verb", "notify")
    line = laptop.json(*allow, stdin=server.sshd.public_key("cron").encode())["line"]
    assert server.home.path in line and "--team" not in line
    (laptop.folder / "team.yaml").write_text(f"team: {laptop.there.team}\n")
    assert laptop.refusal("team", "apply", "team.yaml")["code"] == "relative_path"
    assert "team apply - <" in laptop.refusal("team", "apply")["message"]


def test_files_that_are_only_read_or_written_are_the_laptops(laptop):
    (laptop.folder / "sessions").symlink_to(TRANSCRIPTS)
    assert laptop.json("intent", "capture", "sessions")["added"] == len(laptop.there.list_intents()) > 0
    assert laptop.json("render", "page")["path"] == str(laptop.folder / "page/index.html")


@pytest.mark.parametrize("command", machines.IN_A_BROWSER)
def test_a_browser_gets_a_tunnel_that_ends_with_the_command(laptop, command):
    with laptop.start("--json", command) as opened:
        try:
            url = json.loads(opened.stdout.readline())["url"]
            assert not url.startswith(laptop.there.info().url)  # On one machine, the hub's own port is taken.
            assert httpx2.get(url).status_code == 303
            [tunnel] = [one for one in psutil.Process(opened.pid).children() if "--hold" in " ".join(one.cmdline())]
        finally:
            opened.send_signal(signal.SIGINT if command == "page" else signal.SIGKILL)
    assert opened.returncode == (0 if command == "page" else -signal.SIGKILL)
    until(lambda: not running(tunnel.pid))


def test_only_the_operator_brings_the_hub_back_after_down(laptop, server):
    with Client(**laptop.how) as bus:
        token = bus.agent_token("zero").token
        laptop.json("down")
        assert laptop.refusal("inbox", token=token, exit=75)["code"] == "hub_down"
        with pytest.raises(NotNow, match="does not answer"):
            Client(**laptop.how, autostart=False, timeout=0.1).status()
        assert laptop.json("up")["home"] == server.home.path
        assert bus.send("zero", "On a new connection.")


def test_each_way_in_which_ssh_fails_is_named(laptop, server):
    sshd = server.sshd
    sshd.key("forced", authorised=False)
    sshd.authorise(f'command="echo Only this" {sshd.public_key("forced")}')
    sshd.key("portless", authorised=False)
    sshd.authorise(f"no-port-forwarding {sshd.public_key('portless')}")
    for code, words, env in [
        ("ssh_failed", "status", {"SISOBUS_SSH": sshd.ssh(sshd.key("unknown", authorised=False))}),
        ("no_relay", "status", {"SISOBUS_SSH": sshd.ssh(sshd.folder / "forced")}),
        ("no_tunnel", "page", {"SISOBUS_SSH": sshd.ssh(sshd.folder / "portless")}),
        ("no_ssh", "status", {"SISOBUS_SSH": "/no/such/ssh"}),
        ("no_ssh", "replay", {"SISOBUS_SSH": "/no/such/ssh"}),
        ("no_remote_program", "status", {"SISOBUS_REMOTE_COMMAND": "/no/such/sisobus"}),
    ]:
        assert laptop.refusal(words, env=env)["code"] == code
    assert laptop.json("status", env={"SISOBUS_REMOTE_COMMAND": "printf 'No line end'; ~/.local/bin/sisobus"})
    with pytest.raises(NotNow, match="Connection refused"):
        Client(url=f"ssh://{sshd.destination}:{free_port()}", timeout=0.1).status()
