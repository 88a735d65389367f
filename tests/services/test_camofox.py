"""The real camofox server. It has no Camoufox here, so where pages are loaded it drives Chromium."""

import json
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import httpx2
import psutil
import pytest

from sisobus.domain.browser.commands import Click, ClosePage, OpenPage, TakeScreenshot, TakeSnapshot, TypeText
from sisobus.domain.errors import Refused
from tests.support import camofox, tools
from tests.support.camofox import site
from tests.support.waiting import running, until

PASSWORD = "correct-horse-battery"
UNIT = tools.ROOT / "deploy/systemd/sisobus-browser@.service"


def on_path(program, monkeypatch):
    monkeypatch.setenv("PATH", f"{program.parent}:{os.environ['PATH']}")


def listening(folder):
    return until(lambda: (server := folder.server()) and server.holds_its_port() and server, 60)


def status(server, key=None, method="GET", path="/tabs"):
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    url = f"http://127.0.0.1:{server.started.port}{path}"
    return httpx2.request(method, url, headers=headers, trust_env=False, timeout=30).status_code


def refusal(bus, command):
    with pytest.raises(Refused) as refused:
        bus.call(command)
    return refused.value


def test_two_teams_get_private_servers_that_are_kept_up_and_stopped_cleanly(own, new_team, tmp_path, monkeypatch):
    on_path(camofox.real(tmp_path / "camofox"), monkeypatch)
    own.env |= {"SENTRY_DSN": "http://key@127.0.0.1:9/1", "HTTP_PROXY": "http://127.0.0.1:9", "PORT": "9"}
    own.json("up")
    teams = [new_team(own), new_team(own)]
    folders = [camofox.give_browser(team) for team in teams]
    one, two = servers = [listening(folder) for folder in folders]

    for server, other, folder in zip(servers, (two, one), folders, strict=True):
        key, env = server.started.access_key, server.process.environ()
        assert server.addresses() == {("127.0.0.1", server.started.port)}
        assert [status(server, given) for given in (None, other.started.access_key, key)] == [401, 401, 200]
        assert [status(server, key, "POST", path) for path in ("/stop", "/sessions/any/cookies")] == [403, 403]
        assert key not in " ".join(server.process.cmdline()) and camofox.holds(own, key) == ["server.json"]
        assert not {"HTTP_PROXY", "PORT", "SISOBUS_HOME"} & env.keys()
        assert os.stat(folder.path).st_mode & 0o777 == 0o700
        # What camofox itself makes of the environment that it was given.
        config = tools.service("camofox-browser").resolve().parents[1] / "lib/config.js"
        script = f"console.log(JSON.stringify((await import({json.dumps(str(config))})).loadConfig()))"
        read = json.loads(subprocess.check_output([tools.node(), "--input-type=module", "-e", script], env=env))
        assert (read["crashReportEnabled"], read["sentryDsn"], read["disableDefaultAddons"]) == (False, "", True)
        places = [read[f"{name}Dir"] for name in ("profile", "cookies", "uploads", "traces")] + [env["TMPDIR"]]
        assert {os.path.dirname(place) for place in places} == {folder.path}

    assert "Could not find Camoufox" in camofox.doctor(teams[0])["detail"]
    unlaunched = teams[0].refusal("browse", "cookies", "-", stdin=b"shop.example\tFALSE\t/\tFALSE\t0\tsid\tyes\n")
    assert "Could not find Camoufox" in unlaunched["message"]

    (profile := Path(folders[1].file("tmp/playwright_firefoxdev_profile-idle"))).mkdir()
    os.utime(profile, (time.time() - 3600,) * 2)
    one.process.send_signal(signal.SIGKILL)
    until(lambda: not running(one.started.pid))
    again = listening(folders[0])
    assert again.started.port == one.started.port and status(again, one.started.access_key) == 401
    assert profile.exists()

    camofox.give_browser(teams[0], port=two.started.port)
    assert f"the browser of team {teams[1].name} has it" in refusal(teams[0].ada, TakeSnapshot()).message

    own.kill("hub")
    assert refusal(teams[1].operator, TakeSnapshot()).code == "no_tab" and own.pids("browser") == [two.started.pid]
    own.json("down")
    assert not running(two.started.pid) and not running(again.started.pid)
    assert all("shutting down" in Path(folder.log).read_text() for folder in folders)


def test_pages_logins_and_pop_ups_through_the_real_server(own, new_team, tmp_path, monkeypatch):
    on_path(camofox.real(tmp_path / "camofox", tools.need(tools.chromium(), "Chromium is missing")), monkeypatch)
    own.json("up")
    team = new_team(own)
    folder, ada, lin = camofox.give_browser(team), team.ada, team.lin
    with site.serving() as web:
        assert ada.call(OpenPage(f"{web.url}/login")).status == 200
        assert '- textbox "Password" [e1]' in ada.call(TakeSnapshot()).text
        assert PASSWORD not in refusal(ada, TypeText("#age", PASSWORD)).message
        assert refusal(ada, Click("e99")).code == "stale_refs"
        assert "--keys" in refusal(ada, TypeText("#size", "Large")).message
        ada.call(TypeText("#size", "Large", keys=True))
        assert 'option "Large" [selected]' in ada.call(TakeSnapshot()).text
        ada.call(TypeText("e1", PASSWORD))
        ada.call(TypeText("e1", "!", enter=True, keys=True))
        assert until(lambda: web.posts) == [f"password={PASSWORD}%21"]
        jar = "".join(f"#HttpOnly_127.0.0.1\tFALSE\t/\tFALSE\t0\t{name}\tyes\n" for name in ("__Secure-x", "imported"))
        assert team.json("browse", "cookies", "-", stdin=jar.encode())["left_out"]["refused"] == 1

        assert lin.call(OpenPage(f"{web.url}/missing")).status == 404
        assert refusal(lin, OpenPage(f"{web.url}/broken")).code == "destination_unavailable"
        lin.call(OpenPage(f"{web.url}/popups"))
        heights = [int.from_bytes(lin.call(TakeScreenshot(whole)).png[20:24]) for whole in (False, True)]
        assert heights[0] < 3000 <= heights[1]
        lin.call(Click("button"))
        until(lambda: lin.call(TakeSnapshot()).url == f"{web.url}/popup")
        lin.call(Click("e1"))
        until(lambda: lin.call(TakeSnapshot()).url == f"{web.url}/popups")
        lin.call(ClosePage())
        assert ada.call(TakeSnapshot()).url == f"{web.url}/me"

        ada.call(OpenPage(f"{web.url}/last-moment"))
        processes = [folder.server().process, *folder.server().process.children(recursive=True)]
        own.json("down")
        assert not any(running(process.pid) for process in processes)
        own.json("up")
        lin.call(OpenPage(f"{web.url}/me"))
        seen = lin.call(TakeSnapshot()).text
    assert all(cookie in seen for cookie in ("login=by-form", "imported=yes", "late=yes"))
    assert camofox.holds(own, PASSWORD) == []
    down = refusal(lin, OpenPage(web.url)).message
    assert "CONNECTION_REFUSED" in down and "HTTP" not in down

    processes = psutil.Process(pid := folder.server().started.pid).children(recursive=True)
    os.kill(pid, signal.SIGKILL)
    until(lambda: not any(running(process.pid) for process in processes))


def test_systemd_accepts_the_template(tmp_path):
    analyze = tools.need(shutil.which("systemd-analyze"), "systemd is not installed")
    (tmp_path / ".local/bin").mkdir(parents=True)
    (tmp_path / ".local/bin/sisobus").symlink_to(shutil.which("sisobus"))
    unit = shutil.copy(UNIT, tmp_path / "sisobus-browser@labs.service")
    env = {"HOME": str(tmp_path), "XDG_RUNTIME_DIR": str(tmp_path)}
    done = subprocess.run([analyze, "--user", "verify", unit], env=env, capture_output=True, text=True)
    assert done.returncode == 0 and "sisobus-browser" not in done.stderr, done.stderr
