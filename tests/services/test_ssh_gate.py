"""The gate, and links through it, on a real sshd."""

import json
import shlex
import socket
import subprocess
from pathlib import Path

import pytest

from sisobus import Refused
from sisobus.domain.links.commands import Access
from sisobus.linking import access
from sisobus.linking.ssh_command import command_for
from tests.support.installation import Installation
from tests.support.linked import Pair, survives_a_kill
from tests.support.sshd import Sshd
from tests.support.waiting import until


class Gate:
    def __init__(self, site, sshd):
        self.site, self.sshd = site, sshd

    def key(self, name, *verbs, team=None):
        key = self.sshd.key(name, authorised=False)
        words = [*[f"--verb={verb}" for verb in verbs], *([f"--team={team}"] if team else [])]
        self.sshd.authorise(self.site.run("gate", "allow", name, f"{key}.pub", *words).stdout)
        return key

    def ask(self, key, verb, **note):
        done = self.sshd.run(key, verb, json.dumps(note).encode())
        return done.returncode, json.loads(done.stdout or done.stderr)

    def refusal(self, key, verb, stdin=b""):
        done = self.sshd.run(key, verb, stdin)
        assert (done.returncode, done.stdout) == (1, b""), done
        return json.loads(done.stderr)["error"]["code"]

    def ssh(self, key, *options, verb):
        return [*shlex.split(self.sshd.ssh(key)), *options, self.sshd.destination, *verb]


@pytest.fixture(scope="module")
def gate(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gate")
    # The folder's name has to survive both authorized_keys and a shell, and sshd's environment does not give it.
    with Installation(folder, """it's "$data\\" x""", SISOBUS_DELIVERY_WORKERS="1") as site:
        env = site.env | {"SISOBUS_HOME": str(folder / "unused")}
        with Sshd(folder / "sshd", env) as sshd:
            for team in ("labs", "shop"):
                site.json("team", "new", team)
            yield Gate(site, sshd)


def test_notify_stores_a_report_once_in_the_keys_name_and_team(gate):
    key, text = gate.key("ci", "notify", team="labs"), "Build 7: $(touch x); \x1b[31m grün"
    first = gate.ask(key, "notify", id="build-7", text=text)
    assert first[0] == 0 and gate.ask(key, "notify", id="build-7", text=text) == first
    [report] = gate.site.client("labs").inbox("zero")
    assert (report.sender, report.kind, report.text, report.outside) == ("service:ci", "report", text, True)
    assert gate.refusal(key, "notify", b'{"id": "build-7", "text": "Other."}') == "key_reused"
    assert gate.refusal(key, "notify", b'{"team": "shop", "text": "Hello."}') == "other_team"


def test_fleet_shows_the_keys_teams_and_writes_nothing(gate):
    every, one = gate.key("wall", "fleet"), gate.key("shopwall", "fleet", "notify", team="shop")
    before = gate.site.client("shop").status().seq
    assert [team["team"] for team in gate.ask(every, "fleet")[1]["teams"]] == ["labs", "shop"]
    [shop] = gate.ask(one, "fleet")[1]["teams"]
    assert (shop["agents"][0]["name"], shop["seq"]) == ("zero", before)


def test_only_a_whole_verb_of_the_key_is_taken(gate):
    key, marker = gate.key("strict", "notify"), gate.site.folder / "ran"
    for verb in ("fleet", "link", "", "notify\n", "notify --team shop", "NOTIFY", f"notify; touch {marker}", "status"):
        assert gate.refusal(key, verb, b'{"text": "Hello."}') == "not_allowed"
    assert not marker.exists()


def test_the_key_forwards_nothing(gate):
    key = gate.key("tunnel", "fleet")
    with socket.create_server(("127.0.0.1", 0)) as ours:
        command = gate.ssh(key, "-W", f"127.0.0.1:{ours.getsockname()[1]}", verb=[])
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=30)
    assert b"administratively prohibited" in done.stderr


def test_bad_large_or_endless_input_is_refused(gate):
    key = gate.key("careless", "notify", team="shop")
    for content in (b"", b"Hello.", b'{"text": 1}', b'{"text": "a", "from": "operator"}', b'{"text": "\xff"}'):
        assert gate.refusal(key, "notify", content) == "invalid_request"
    assert gate.refusal(key, "notify", b" " * (3 << 20)) == "request_too_large"
    with subprocess.Popen(gate.ssh(key, "-T", verb=["notify"]), stdin=subprocess.PIPE, stderr=subprocess.PIPE) as slow:
        assert slow.wait(60) == 75
    assert gate.site.client("shop").inbox("zero") == []


def test_a_link_key_relays_nothing_but_a_links_calls(gate):
    key = gate.key("peer", "link")
    assert gate.refusal(key, "link", b'{"route": "team/list", "request": {}}\n') == "invalid_request"


def test_a_key_without_its_token_is_nobody_and_never_the_operator(gate):
    key = gate.key("gone", "fleet")
    Path(gate.site.home.file("gate", "gone.fleet")).write_text("")
    assert gate.refusal(key, "fleet") == "bad_token"
    gate.site.json("gate", "revoke", "gone")
    assert gate.refusal(key, "fleet") == "bad_token"


def test_a_line_that_was_left_behind_gets_nothing_from_the_next_key_of_its_name(gate):
    old = gate.key("cron", "fleet")
    gate.site.json("gate", "revoke", "cron")
    new = gate.sshd.key("cron2", authorised=False)
    allow = ("gate", "allow", "cron", f"{new}.pub")
    gate.sshd.authorise(gate.site.json(*allow, "--verb=fleet")["line"])
    assert (gate.refusal(old, "fleet"), gate.ask(new, "fleet")[0]) == ("bad_token", 0)
    assert gate.site.refusal(*allow, "--verb=link", "--peer=abcdef")["code"] == "link_exists"
    gate.site.json(*allow, "--verb=fleet", "--team=labs")
    assert gate.refusal(new, "fleet") == "bad_token", "its line is for every team"


def test_the_gate_starts_a_hub_that_died_but_not_one_that_was_stopped(gate):
    key = gate.key("early", "notify", team="labs")
    gate.site.json("down")
    assert gate.ask(key, "notify", id="1", text="Morning.")[0] == 75
    gate.site.json("up")
    gate.site.kill()
    assert gate.ask(key, "notify", id="1", text="Morning.")[0] == 0


@pytest.fixture
def pair(tmp_path):
    with Pair(tmp_path, "ssh") as pair:
        yield pair


def logins_with(sshd, key):
    listed = subprocess.run(["ssh-keygen", "-lf", sshd.folder / key], capture_output=True, text=True, check=True)
    return sshd.log.read_text().count(listed.stdout.split()[1])


def test_a_link_goes_the_way_that_the_operators_config_gives_but_never_with_their_key(gate, tmp_path):
    sshd, own, key = gate.sshd, gate.sshd.key("own"), gate.key("far", "link")
    (known := tmp_path / 'known "50%" hosts').write_bytes((sshd.folder / "known_hosts").read_bytes())
    (config := tmp_path / "a 100% config").write_text(
        f"UserKnownHostsFile {tmp_path}/none '{str(known).replace('%', '%%')}'\n"
        f"Include {shlex.split(sshd.ssh(own))[-1]}\nHost server\nProxyJump first,{sshd.user}@second:{sshd.port}\n"
    )

    def run(*ssh):
        secrets = Access(private_key=key.read_text(), ssh=list(ssh))
        access.keep(folder := str(tmp_path / '50% "link"'), secrets)
        command = command_for(f"ssh://{sshd.destination}", folder, secrets)
        return subprocess.run(command, input=b"?\n", capture_output=True, timeout=60).stderr

    # ssh's own ProxyJump cannot pass on a config whose path has a space.
    (plain := tmp_path / "config").symlink_to(config)
    assert b"invalid_request" in run("env", "A=1", "ssh", "-F", str(plain))
    assert logins_with(sshd, "own") == 2, "the two jumps"
    lines = sshd.authorized_keys.read_text().splitlines(keepends=True)
    sshd.authorized_keys.write_text("".join(lines[:-1]))
    assert b"Permission denied" in run("ssh", f"-F{config}", "-i", str(own), "-J", "first")
    assert logins_with(sshd, "own") == 3

    (wrapper := tmp_path / "wrapper").write_text(f'#!/bin/sh\nexec {sshd.ssh(own)} -i {own} "$@"\n')
    wrapper.chmod(0o700)
    with pytest.raises(Refused, match="a key of yours"):
        run(str(wrapper))


def test_link_add_leaves_one_restricted_key_that_needs_the_operators_no_more(pair):
    laptop, server, keys = pair.laptop, pair.server, pair.sshd.authorized_keys
    again = ("link", "add", pair.sshd.destination, f"--authorized-keys={keys}")
    laptop.site.json(*again, env=pair.client_env)
    assert server.link().name == "laptop", "with no --as, and whatever this machine is called now"
    assert laptop.site.refusal(*again, "--name=twin", env=pair.client_env)["code"] == "link_exists"
    own, line = keys.read_text().splitlines()
    assert line.startswith('restrict,command="') and ' laptop link" ssh-ed25519 ' in line
    keys.write_text(f"{line}\n")
    laptop.site.json("down")
    server.zero.send("top/zero@laptop", "While you slept.")
    laptop.site.json("up")
    [message] = laptop.mail(1)
    laptop.zero.send("labs/zero@server", "\x00" * (1 << 20), message.id)
    assert len(server.mail(1)[0].text) == 1 << 20
    assert ("labs@server", "The team was made") in [(one.team, one.text) for one in laptop.zero.digest(all=True)]
    assert {path.stat().st_mode & 0o777 for path in Path(laptop.site.home.file("links/server")).iterdir()} == {0o600}

    keys.write_text(f"{own}\n{line}\n")
    server.site.json("link", "remove", "laptop", "--authorized-keys", str(keys))
    assert keys.read_text() == f"{own}\n"
    until(lambda: "Permission denied" in laptop.link().trouble)
    assert laptop.link().state == "refused"
    assert logins_with(pair.sshd, "me") == 2, "one for each `link add`, though the config still names that key"
    laptop.site.json("link", "remove", "server")
    assert not Path(laptop.site.home.file("links/server")).exists()


@pytest.mark.parametrize("victim", ["laptop", "server"])
def test_mail_through_the_gate_survives_a_kill_mid_message(pair, victim):
    survives_a_kill(pair, getattr(pair, victim))
