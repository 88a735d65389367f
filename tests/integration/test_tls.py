"""A hub that listens for other machines, here on loopback, and its clients."""

import asyncio
import os
import socket
import ssl
from contextlib import ExitStack

import httpx2
import pytest

from sisobus import AsyncClient, Client, Refused
from sisobus.config import settings
from sisobus.config.home import Home
from sisobus.hub.listeners import Public
from sisobus.hub.peers import MOST_STRANGERS
from tests.support.certificates import with_tls
from tests.support.installation import Installation
from tests.support.pages import proxy
from tests.support.sshd import free_port

pytestmark = pytest.mark.xdist_group("tls")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tls")
    hub, clients = with_tls(folder)
    with Installation(folder, **hub, SISOBUS_PUBLIC_HOSTS="Bus.Example", SISOBUS_DELIVERY_WORKERS="1") as server:
        server.json("team", "new", "labs")
        token = server.client().create_token("laptop", "operator").token
        server.far = clients | {"SISOBUS_TOKEN": token}
        server.url, server.how = clients["SISOBUS_URL"], {"token": token, "ca_file": clients["SISOBUS_CA_FILE"]}
        yield server


@pytest.fixture
def laptop(server, tmp_path):
    yield (laptop := Installation(tmp_path, **server.far))
    assert not os.path.exists(laptop.home.path)


def test_both_clients_and_the_cli_reach_it_while_loopback_stays_plain(server, laptop):
    async def send():
        async with AsyncClient(url=server.url, **server.how) as bus:
            await bus.send("zero", "Async.")

    Client(url=server.url, **server.how).send("zero", "Sync.")
    asyncio.run(send())
    laptop.json("send", "zero", "CLI.")
    found = server.client().info()
    near = Client(token=server.how["token"], url=found.url)
    assert [mail.text for mail in near.inbox("zero")] == ["Sync.", "Async.", "CLI."]
    assert found.public_url == server.url.replace("127.0.0.1", "bus.example")


def test_a_call_with_no_second_try_does_not_use_a_connection_to_a_hub_that_has_gone(server):
    with Client(url=server.url, **server.how) as bus:
        bus.status()
        server.json("down")
        server.json("up")
        assert bus.post("/v1/info", b"{}", 30)[0] == 200


def test_what_cannot_succeed_is_refused_and_not_tried_again(server):
    async def info(**how):
        async with AsyncClient(**how) as bus:
            await bus.info()

    plain = server.client().info().url
    for code, how in [
        ("bad_certificate", {"ca_file": None}),
        ("bad_certificate", {"url": server.url.replace("127.0.0.1", "localhost")}),
        ("not_tls", {"url": plain.replace("http", "https")}),
        ("invalid_setting", {"ca_file": "/no/such/file"}),
        ("invalid_setting", {"ca_file": __file__}),
        ("bad_token", {"token": "wrong"}),
    ]:
        given = {"url": server.url, "timeout": 600} | server.how | how
        for attempt in (lambda how: Client(**how).info(), lambda how: asyncio.run(info(**how))):
            with pytest.raises(Refused) as refused:
                attempt(given)
            assert refused.value.code == code


@pytest.mark.parametrize(
    "url",
    [
        "http://bus.invalid",
        "http://127.0.0.1.invalid",
        "https://me:hunter2@bus.invalid",
        "https://bus.invalid:99999",
        "https://bus.invalid/a\r\nb",
        "https://bus.invalid/?hunter2",
        "https://bus..invalid",
        "bus.invalid",
        "ssh://-oOption",
        "ssh://me@bus$x.invalid",
    ],
)
def test_an_address_that_is_unsafe_or_malformed_is_never_dialled(url):
    with pytest.raises(Refused) as refused:
        Client(url=url, token="secret").info()
    assert refused.value.code == "invalid_setting" and "hunter2" not in str(refused.value)


def test_a_proxys_prefix_is_kept_and_its_own_errors_are_told_apart(server):
    with proxy(server.client().info().url) as base:
        assert Client(url=base, **server.how).status().team == "labs"
        with pytest.raises(Refused, match="HTTP 404, and is not the hub"):
            Client(url=f"{base[:-1]}s", **server.how).status()


def test_a_browser_uses_a_public_name_and_gets_a_cookie_for_tls_only(server, laptop):
    with httpx2.Client(verify=ssl.create_default_context(cafile=server.how["ca_file"])) as browser:
        made = laptop.json("page")
        assert made["url"].startswith(server.url)
        assert "Secure" in browser.get(made["url"], headers={"host": "bus.example"}).headers["set-cookie"]
        probe = f"{server.url}/healthz"
        assert browser.get(probe, headers={"origin": "https://bus.example"}).status_code == 200
        assert browser.get(probe, headers={"host": "other.example"}).status_code == 403


def test_commands_that_need_the_hubs_machine_say_so(laptop):
    for words in ("team new x", "team apply /x", "attach zero", "export /x", "history import /x", "replay", "down"):
        refusal = laptop.refusal(*words.split())
        assert refusal["code"] == "not_local" and "ssh://" in refusal["message"]
    for words in ("up --foreground", "agent add bo --pane %1", "browse serve"):
        assert laptop.refusal(*words.split())["code"] == "not_local"
    for words in ("lease take src", "term new t --cwd .", "publish --dry-run site"):
        assert laptop.refusal(*words.split())["code"] == "relative_path"
    checks = {check["name"]: check["status"] for check in laptop.json("doctor")["checks"]}
    assert checks == {"hub": "ok", "public": "ok", "machine": "warn", "team labs": "ok"}


def test_idle_strangers_make_way_and_those_with_a_token_stay(server):
    trusting, address = ssl.create_default_context(cafile=server.how["ca_file"]), server.url.rpartition(":")[2]
    with ExitStack() as stack:
        known = stack.enter_context(Client(url=server.url, **server.how))
        known.status()
        plain = (socket.create_connection(("127.0.0.1", address), 30) for _ in range(MOST_STRANGERS + 1))
        idle = [stack.enter_context(trusting.wrap_socket(one, server_hostname="127.0.0.1")) for one in plain]
        assert idle[0].recv(1) == b""
        assert known.post("/v1/info", b"{}", 30)[0] == 200 and known._idle


@pytest.mark.parametrize(
    ("given", "named"),
    [
        ({"LISTEN": "0.0.0.0:8443"}, "SISOBUS_PROXY_SUPPLIES_TLS"),
        ({"LISTEN": "0.0.0.0:8443", "TLS_KEY": "/key"}, "SISOBUS_TLS_CERT"),
        ({"LISTEN": "0.0.0.0:8443", "PROXY_SUPPLIES_TLS": "no"}, "in the clear"),
        ({"LISTEN": "8443"}, "ADDRESS:PORT"),
        ({"LISTEN": "0.0.0.0:0"}, "ADDRESS:PORT"),
        ({"TLS_CERT": "hub.crt"}, "whole path"),
        ({"PUBLIC_HOSTS": "https://bus.example"}, "SISOBUS_PUBLIC_HOSTS"),
        ({"PUBLIC_HOSTS": "*"}, "SISOBUS_PUBLIC_HOSTS"),
    ],
)
def test_settings_that_are_unsafe_or_malformed_are_refused_by_name(tmp_path, given, named):
    with pytest.raises(Refused, match=named):
        settings.load(Home(tmp_path), {f"SISOBUS_{name}": value for name, value in given.items()})


def test_the_word_about_a_proxy_holds_for_one_address(tmp_path):
    home, address = Home(tmp_path), f"127.0.0.1:{free_port()}"
    settings.remember(home, settings.load(home, {"SISOBUS_LISTEN": address, "SISOBUS_PROXY_SUPPLIES_TLS": "1"}))
    with (public := Public(settings.load(home, {}).settings)).socket:
        assert public.url == f"http://{address}"
    with pytest.raises(Refused, match="in the clear"):
        settings.load(home, {"SISOBUS_LISTEN": "0.0.0.0:8443"})
    assert settings.load(home, {"SISOBUS_LISTEN": "off"}).settings == settings.Settings()
