"""The hub and the CLI, with a stand-in for camofox."""

import hashlib
import json
import os
import shutil
import signal
import socket
import subprocess
from base64 import b64decode
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from sisobus.domain.browser.commands import CheckBrowser, Click, OpenPage, TakeScreenshot, TakeSnapshot, TypeText
from sisobus.domain.errors import Refused
from tests.integration.test_mcp import call, connect, tool_and_arguments
from tests.support import camofox, tools
from tests.support.camofox import schema
from tests.support.waiting import running, until

SHOP = "https://shop.example"
PASSWORD = "correct horse battery"


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def program(tmp_path):
    program = camofox.stand_in(tmp_path / "camofox")
    yield program
    if schema.PATH.exists():
        assert schema.violations(camofox.traffic(program), schema.PATH.read_text()) == []


@pytest.fixture
def folder(team, program):
    yield camofox.give_browser(team, program)
    team.apply("{}")


def refusal(bus, command):
    with pytest.raises(Refused) as refused:
        bus.call(command)
    return refused.value


def health(team):
    return team.operator.call(CheckBrowser())


def saved(folder, pid):
    return os.path.exists(folder.file(f"profile/saved-by-{pid}"))


def test_each_agent_acts_in_its_own_tab_as_the_teams_user(team, program, folder):
    ada = {"token": team.tokens["ada"]}
    assert team.refusal("browse", "click", "e2", **ada)["code"] == "no_tab"
    assert team.json("browse", "open", f"{SHOP}/cart", **ada) == {"url": f"{SHOP}/cart", "status": 200}
    assert "HTTP 404" in team.run("browse", "open", f"{SHOP}/missing").stdout
    assert '  - button "Save" [e2]' in team.run("browse", "snapshot", **ada).stdout
    team.json("browse", "type", "e1", "-", "--enter", stdin=b"two\nlines\r\n", **ada)
    assert team.json("browse", "click", "[e2]", **ada) == {"url": f"{SHOP}/cart"}
    assert "snapshot" in refusal(team.ada, Click("e99")).message
    assert refusal(team.ada, OpenPage(f"{SHOP}/broken")).code == "destination_unavailable"
    team.json("browse", "close", **ada)

    assert refusal(team.ada, TakeSnapshot()).code == "no_tab"
    assert team.operator.call(TakeSnapshot()).url == f"{SHOP}/missing"
    opened = [given for given in camofox.asked(program, "/tabs") if "sessionKey" in given]
    assert opened == [{"userId": team.name, "sessionKey": name} for name in ("ada", "operator")]
    assert camofox.asked(program, "/type") == [
        {"userId": team.name, "ref": "e1", "text": "two\nlines", "mode": "fill", "pressEnter": True}
    ]


def test_a_page_is_text_however_long_or_odd(team, folder):
    team.operator.call(OpenPage(f"{SHOP}/escapes"))
    shown = team.run("browse", "snapshot").stdout
    assert "\x1b" not in shown and "\\x1b[2J<script>" in shown and "\n  At https://bank.example/" in shown

    team.operator.call(OpenPage(f"{SHOP}/long"))
    assert team.run("browse", "snapshot").stdout.endswith("`sisobus browse snapshot --offset 80000`.\n")
    rest = team.json("browse", "snapshot", "--offset", "80000")
    assert (rest["text"], rest["next_offset"]) == ("? and the end", None)


def test_an_expired_tab_is_explained_and_a_pop_up_is_entered_only_by_a_snapshot(team, program, folder):
    team.ada.call(OpenPage(f"{SHOP}/cart"))
    team.ada.call(Click("#expire"))
    gone = refusal(team.ada, Click("e2"))
    assert gone.code == "tab_gone" and f"{SHOP}/cart" in gone.message
    team.ada.call(OpenPage(f"{SHOP}/pay"))

    team.ada.call(Click("#popup"))
    assert team.ada.call(Click("e2")).url == f"{SHOP}/pay"
    assert team.ada.call(TakeSnapshot()).url == "https://login.example/"
    team.ada.call(Click("#close"))
    assert refusal(team.ada, TakeScreenshot()).code == "popup_closed"
    assert team.ada.call(TakeSnapshot()).url == f"{SHOP}/pay"


def test_a_repeat_never_clicks_again_even_if_the_server_died_over_it(team, program, folder):
    team.ada.call(OpenPage(SHOP))
    with ThreadPoolExecutor() as pool:
        clicks = [pool.submit(team.ada.call, Click("#slow", key="pay")) for _ in range(3)]
        until(lambda: camofox.asked(program, "/click"))
        team.zero.send("ada", "A slow page holds up no mail.")
        (program.parents[1] / "traffic.jsonl.go").touch()
    assert {click.result().url for click in clicks} == {team.ada.call(Click("#slow", key="pay")).url} == {SHOP}
    assert refusal(team.ada, Click("e2", key="pay")).code == "key_reused"

    first = health(team)
    assert refusal(team.ada, Click("#die", key="fatal")).code == "outcome_unknown"
    until(lambda: (server := folder.server()) and server.started.pid != first.pid)
    assert refusal(team.ada, Click("#die", key="fatal")).code == "outcome_unknown"
    assert [given["selector"] for given in camofox.asked(program, "/click")] == ["#slow", "#die"]
    assert health(team).port == first.port


def test_typed_text_cookies_and_queries_are_kept_nowhere(team, program, folder, tmp_path):
    team.ada.call(OpenPage("https://me:in-the-address@shop.example/in?otp=in-the-query"))
    team.ada.call(TypeText("e1", PASSWORD, key="login"))
    assert refusal(team.ada, TypeText("e1", "another", key="login")).code == "key_reused"
    assert PASSWORD not in refusal(team.ada, TypeText("#broken", PASSWORD)).message
    assert team.ada.call(TakeScreenshot()).url == f"{SHOP}/in"
    lines = [f"shop.example\tFALSE\t/\tTRUE\t0\tc{n}\tin-a-cookie{'x' * (n < 100) * 3000}\r\n" for n in range(1300)]
    (jar := tmp_path / "cookies.txt").write_text("".join(lines), encoding="utf-8-sig")

    assert team.refusal("browse", "cookies", str(jar), token=team.tokens["zero"])["code"] == "not_allowed"
    assert team.run("browse", "cookies", str(jar)).stdout == "Cookies imported: 1,300, for shop.example.\n"
    names = [cookie["name"] for batch in camofox.asked(program, "/cookies") for cookie in batch["cookies"]]
    assert names == [f"c{n}" for n in range(1300)]
    until(lambda: "type failed" in Path(folder.log).read_text())
    assert camofox.holds(team.site, PASSWORD, "in-a-cookie", "in-the-address", "in-the-query") == []
    assert camofox.holds(team.site, folder.server().started.access_key) == ["server.json"]


def test_a_cookie_that_the_browser_refuses_keeps_no_other_out(team, program, folder):
    def jar(count, bad):
        names = [("old.example", f"__Secure-{n}") if n in bad else ("shop.example", f"c{n}") for n in range(count)]
        return "".join(f"{site}\tFALSE\t/\tFALSE\t0\t{name}\tv\n" for site, name in names).encode()

    assert team.run("browse", "cookies", "-", stdin=jar(600, {7, 599})).stdout == (
        "Cookies imported: 598, for shop.example.\nRefused by the browser as not valid: 2, for old.example.\n"
    )
    taken = [one["given"]["cookies"] for one in camofox.traffic(program) if one.get("answer", {}).get("count")]
    assert [cookie["name"] for batch in taken for cookie in batch] == [f"c{n}" for n in range(599) if n != 7]
    assert "took 0 of the 1 cookies" in team.refusal("browse", "cookies", "-", stdin=jar(1, {0}))["message"]
    assert "took 3 of the 90 cookies" in team.refusal("browse", "cookies", "-", stdin=jar(90, range(3, 90)))["message"]
    assert "saved as UTF-8" in team.refusal("browse", "cookies", "-", stdin="[]".encode("utf-16"))["message"]


def test_a_screenshot_is_kept_by_its_hash_and_is_a_handoffs_evidence(team, program, folder, tmp_path):
    pid, ada = health(team).pid, {"token": team.tokens["ada"]}
    camofox.give_browser(team, program, require_screenshot=True)
    team.operator.brief("ada", "Build the cart.")
    handoff = ("handoff", "Built.", "--evidence", "It shows.", "--remains", "Nothing.")
    assert team.refusal(*handoff, **ada)["code"] == "screenshot_required"
    team.ada.call(OpenPage(f"{SHOP}/cart"))
    assert "Name a file" in team.run("browse", "screenshot", "-o", "-", **ada).stderr
    shot = team.json("browse", "screenshot", "-o", str(copy := tmp_path / "cart.png"), "--key", "k", **ada)
    assert hashlib.sha256(copy.read_bytes()).hexdigest() == shot["sha256"] and "png" not in shot
    assert team.json("browse", "screenshot", "--key", "k", **ada) == shot
    assert len(camofox.asked(program, "/screenshot")) == 1 and health(team).pid == pid

    stored = team.json(*handoff, "--screenshot", shot["id"], **ada)
    [mail] = [mail for mail in team.zero.inbox() if mail.id == stored["id"]]
    assert f"Screenshot of {SHOP}/cart: `sisobus browse show {shot['id']}`" in mail.text
    assert team.json("browse", "show", shot["id"], token=team.tokens["zero"]) == shot
    Path(shot["path"]).write_bytes(b"retouched")
    assert team.refusal("browse", "show", shot["id"])["code"] == "screenshot_changed"


@pytest.mark.anyio
@pytest.mark.xdist_group("mcp")
async def test_only_a_team_with_a_browser_has_its_tools_and_a_screenshot_is_a_picture(team, new_team, folder):
    async with connect(team.site, new_team(team.site).tokens["ada"]) as other:
        assert not [tool for tool in (await other.list_tools()).tools if tool.name.startswith("browse")]
    async with connect(team.site, team.tokens["ada"]) as client:
        assert "browse" in [tool.name for tool in (await client.list_tools()).tools]
        assert await call(client, "browse_open", url=SHOP) == {"url": SHOP, "status": 200}
        facts, picture = (await client.call_tool("browse", {"command": "browse_screenshot"})).content
        _, instead = (await client.call_tool(*tool_and_arguments("browse_screenshot", {"full_page": True}))).content
    assert hashlib.sha256(b64decode(picture.data)).hexdigest() == json.loads(facts.text)["sha256"]
    assert "too large" in instead.text


def test_it_follows_the_manifest_and_the_team_and_is_always_let_save_its_logins(team, program, folder):
    first = health(team)
    with socket.create_server(("127.0.0.1", 0)) as stranger:
        port = stranger.getsockname()[1]
        camofox.give_browser(team, program, port=port)
        assert f"cannot have port {port}" in refusal(team.ada, OpenPage(SHOP)).message
        stranger.setblocking(False)
        with pytest.raises(BlockingIOError):
            stranger.accept()
    second = health(team)
    assert saved(folder, first.pid) and second.port == port

    team.json("team", "dissolve")
    until(lambda: saved(folder, second.pid))
    team.json("team", "resume")
    third = health(team)
    team.apply("{}")
    until(lambda: saved(folder, third.pid))
    assert "browser: {}" in team.refusal("browse", "snapshot")["message"]


def test_another_camoufox_in_the_env_file_is_used_by_the_next_command(team, folder, tmp_path):
    first, env = health(team), Path(team.site.home.team_env(team.name))
    for same in (env.read_bytes() + b"OTHER=value\n", b"\xff"):
        env.write_bytes(same)
        assert health(team).pid == first.pid
    (other := tmp_path / "other-camoufox").touch()
    env.write_text(f"CAMOUFOX_EXECUTABLE={other}\n")
    assert health(team).pid != first.pid and saved(folder, first.pid)
    assert folder.server().process.environ()["CAMOUFOX_EXECUTABLE"] == str(other)


@pytest.mark.parametrize(
    ("install", "code", "words"),
    [
        ({"version": "1.5.2"}, "camofox_too_old", "camofox 1.5.2"),
        ({"fault": "everywhere"}, "camofox_unsafe", "listened on 0.0.0.0"),
        ({"fault": "no-key"}, "camofox_unsafe", "had no key"),
        ({"fault": "crash"}, "browser_failed", "server.log"),
    ],
)
def test_a_server_that_is_unsafe_or_broken_is_named_and_not_left_running(team, folder, tmp_path, install, code, words):
    camofox.give_browser(team, bad := camofox.stand_in(tmp_path / "bad", **install))
    refused = refusal(team.ada, OpenPage(SHOP))
    assert refused.code == code and words in refused.message
    assert not camofox.asked(bad, "/navigate")
    if code == "browser_failed":
        until(lambda: "Cannot find module" in Path(folder.log).read_text())
    else:
        assert folder.server() is None


def test_a_new_hub_adopts_the_server_and_one_that_is_served_takes_its_place(own, new_team, program):
    own.json("up")
    team = new_team(own)
    team.apply("browser: {}")
    check = camofox.doctor(team)
    assert check["status"] == "fail" and "camofox-browser is not on the PATH" in check["detail"]
    folder = camofox.give_browser(team, program)
    team.ada.call(OpenPage(f"{SHOP}/cart"))
    team.ada.call(Click("e2", key="once"))
    [first] = own.pids("browser")

    own.kill("hub")
    assert team.operator.call(CheckBrowser()).pid == first
    assert refusal(team.ada, Click("e2", key="once")).code == "outcome_unknown"
    assert team.ada.call(TakeSnapshot()).url == f"{SHOP}/cart" and len(camofox.asked(program, "/click")) == 1

    with own.start("browse", "serve") as served:
        try:
            until(lambda: own.pids("browser") == [served.pid])
            assert saved(folder, first) and "run by `browse serve`" in camofox.doctor(team)["detail"]
            assert own.refusal("browse", "serve")["code"] == "browser_running"
            own.json("down")
            assert running(served.pid)
        finally:
            served.send_signal(signal.SIGTERM)
    assert served.returncode == 0 and saved(folder, served.pid)


def test_serve_takes_over_from_inside_a_user_namespace_as_the_unit_has(team, folder):
    confined = ["unshare", "--user", "--map-current-user"]
    tools.need(shutil.which("unshare") and subprocess.run([*confined, "true"]).returncode == 0, "No user namespaces")
    first = health(team)
    with subprocess.Popen([*confined, "sisobus", "browse", "serve", "--team", team.name], env=team.site.env) as served:
        try:
            until(lambda: served.poll() is not None or folder.last_started().pid == served.pid)
            assert saved(folder, first.pid)
            until(lambda: health(team).pid == served.pid)
        finally:
            served.send_signal(signal.SIGTERM)
