"""`publish` through the real wrangler, against a stand-in for Cloudflare's API and sites."""

import hashlib
import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import psutil
import pytest

from sisobus.operations.checks.publishing import check
from tests.support import tools
from tests.support.installation import Installation
from tests.support.mock_cloudflare import ACCOUNT, TOKEN, Cloudflare, connect
from tests.support.waiting import running, until


@pytest.fixture(scope="module")
def path():
    wrangler = tools.need(tools.service("wrangler"), "wrangler is not installed: run `make test-services`")
    return f"{wrangler.parent}:{tools.node().parent}:{os.environ['PATH']}"


@pytest.fixture(scope="module")
def site(tmp_path_factory, path):
    """Its data folder is in a repository with a Worker, and its hub starts with another token and no wrangler."""
    folder = tmp_path_factory.mktemp("publishing")
    (folder / "wrangler.json").write_text("not even JSON")
    (folder / ".wrangler/deploy").mkdir(parents=True)
    (folder / ".wrangler/deploy/config.json").write_text('{"configPath": "gone.json"}')
    git = "git init -q && git -c user.name=op -c user.email=op@example.com commit -qm 'A private plan' --allow-empty"
    subprocess.run(git, shell=True, cwd=folder, check=True)
    env = {"SISOBUS_DELIVERY_WORKERS": "1", "CLOUDFLARE_API_TOKEN": "the-hubs-own", "CLAUDECODE": "1"}
    with Installation(folder, **env) as installation:
        installation.json("up")
        installation.env["PATH"] = path
        yield installation


@pytest.fixture
def cloudflare():
    with Cloudflare() as cloudflare:
        yield cloudflare


@pytest.fixture
def team(site, new_team, cloudflare):
    connect(team := new_team(site), cloudflare)
    return team


def folder_of(folder, page):
    folder.mkdir(exist_ok=True)
    (folder / "index.html").write_text(page)
    return str(folder)


def status(team):
    return team.json("publish", "--status")


def ends(team):
    return until(lambda: (last := status(team))["status"] in ("live", "failed") and last, 60, lambda: status(team))


def wranglers(team):
    hub = psutil.Process(*team.site.pids("hub"))
    return [one for one in hub.children(recursive=True) if running(one.pid) and "--project-name" in one.cmdline()]


def held_in_mid_deploy(team, cloudflare, *words):
    cloudflare.may_upload.clear()
    assert team.refusal("publish", *words, "--wait", "0", exit=75)["code"] == "not_yet"
    assert cloudflare.uploading.wait(60), status(team)
    found = wranglers(team)
    assert len(found) == 2, "its launcher, and the real one"
    return found


def test_the_front_page_goes_live_once_and_a_replay_is_silent(team, cloudflare):
    done = team.json("publish", "--key", "first")
    assert (done["status"], done["url"]) == ("live", cloudflare.url)
    assert done["sha256"] == hashlib.sha256(cloudflare.live["index.html"]).hexdigest()
    assert b"The Shop" in cloudflare.live["index.html"]
    assert set(cloudflare.live) == {"index.html", "404.html", "sisobus-publish.json"}
    assert cloudflare.deployments[0]["form"] == {"branch": "main", "commit_dirty": "true"}
    copies = Path(team.site.home.file("teams", team.name, "publishing/copies"))
    until(lambda: not any(copies.iterdir()))

    asked, seq = len(cloudflare.requests), team.seq()
    team.json("replay")
    assert team.json("publish", "--key", "first") == done
    assert (len(cloudflare.requests), team.seq()) == (asked, seq)
    log = team.run("--json", "log").stdout + Path(team.site.home.file("hub.log")).read_text()
    assert "publish.succeeded" in log and TOKEN not in log and ACCOUNT not in log


def test_a_folder_goes_live_as_the_dry_run_said_after_an_outage(team, cloudflare, tmp_path):
    folder = folder_of(tmp_path / "-my site", "<h1>Shop</h1>")
    (tmp_path / "-my site/docs").mkdir()
    for name in ("docs/index.html", "docs/größe 100%?.html", ".env", "_headers"):
        Path(folder, name).write_text(f"# {name}")
    listed = {file["path"]: file["sha256"] for file in team.json("publish", folder, "--dry-run")["files"]}
    assert not cloudflare.requests
    cloudflare.outages = 2
    done = team.json("publish", folder)
    assert (done["attempts"], done["left_out"], len(cloudflare.deployments)) == (3, [".env"], 1)
    sent = cloudflare.live | {"_headers": cloudflare.deployments[0]["form"]["_headers"].encode()}
    assert {name: hashlib.sha256(content).hexdigest() for name, content in sent.items()} == listed


def test_a_stale_page_fails_though_wrangler_succeeds(team, cloudflare):
    cloudflare.live, cloudflare.stale = {"index.html": b"Last week's page"}, True
    connect(team, cloudflare, live_seconds=1)
    refusal = team.refusal("publish")
    assert refusal["code"] == "stale_page" and cloudflare.url in refusal["message"]
    assert len(cloudflare.deployments) == 1 and not team.operator.inbox()


def test_a_preview_deploy_fails_even_if_the_live_page_is_the_same(team, cloudflare, tmp_path):
    team.json("publish", folder := folder_of(tmp_path, "The same"))
    cloudflare.previews = True
    assert team.refusal("publish", folder)["code"] == "preview_deploy"
    assert len(cloudflare.deployments) == 2


def test_a_project_that_wrangler_finds_missing_is_named(team, cloudflare):
    answer = cloudflare.answer

    def deleted_after_our_look(*request):
        try:
            return answer(*request)
        finally:
            cloudflare.project = None

    cloudflare.answer = deleted_after_our_look
    refusal = team.refusal("publish")
    assert refusal["code"] == "no_project" and "Pages project shop" in refusal["message"]
    assert {method for method, *_ in cloudflare.requests} == {"GET"} and len(cloudflare.requests) > 1


def test_a_token_that_may_only_read_is_named(team, cloudflare):
    cloudflare.read_only = True
    assert "Pages Write" in team.refusal("publish")["message"]


def test_a_deployment_that_cloudflare_turns_down_fails_without_repeating_the_credentials(team, cloudflare):
    cloudflare.stage = "failure"
    refusal = team.refusal("publish")
    assert refusal["code"] == "deploy_failed" and "Bad _headers" in refusal["message"]
    assert TOKEN not in refusal["message"] and ACCOUNT not in refusal["message"]


def test_exit_0_from_wrangler_while_the_deploy_stage_runs_is_not_success(team, cloudflare):
    cloudflare.stage = "active"
    connect(team, cloudflare, live_seconds=0)
    assert team.refusal("publish")["code"] == "page_missing"


@pytest.mark.parametrize("victim", ["worker", "worker and watcher", "hub", "wrangler"])
def test_a_kill_in_mid_deploy_leaves_no_wrangler_and_the_page_still_goes_live(team, cloudflare, tmp_path, victim):
    first = held_in_mid_deploy(team, cloudflare, folder_of(tmp_path, "As it was checked"))
    assert all(TOKEN not in " ".join(one.cmdline()) and "CLAUDECODE" not in one.environ() for one in first)
    (tmp_path / "index.html").write_text("Changed since")
    worker, watcher = first[0].parent().pid, os.getpgid(first[0].pid)
    victims = {"worker": [worker], "worker and watcher": [watcher, worker], "wrangler": [first[0].pid]}
    for pid in victims.get(victim) or team.site.pids("hub"):
        os.kill(pid, signal.SIGKILL)
    until(lambda: not any(running(one.pid) for one in first))
    cloudflare.may_upload.set()
    assert ends(team)["status"] == "live"
    assert [one["files"]["index.html"] for one in cloudflare.deployments] == [b"As it was checked"]


def test_down_ends_wrangler_and_up_finishes_the_job(team, cloudflare):
    first = held_in_mid_deploy(team, cloudflare)
    team.site.json("down")
    until(lambda: not any(running(one.pid) for one in first))
    cloudflare.may_upload.set()
    team.site.json("up")
    assert ends(team)["status"] == "live"


def test_a_worker_that_dies_before_it_has_recorded_the_deployment_does_not_deploy_again(team, cloudflare):
    worker = held_in_mid_deploy(team, cloudflare)[0].parent()
    worker.suspend()
    cloudflare.may_upload.set()
    until(lambda: cloudflare.live)
    worker.kill()
    assert (ends(team)["status"], len(cloudflare.deployments)) == ("live", 1)


def test_a_newer_publication_ends_the_wrangler_of_an_older_one(team, cloudflare, tmp_path):
    older = held_in_mid_deploy(team, cloudflare, folder_of(tmp_path / "older", "Older"), "--key", "older")
    newer = team.site.start("--team", team.name, "--json", "publish", folder_of(tmp_path / "newer", "Newer"))
    until(lambda: not any(running(one.pid) for one in older))
    cloudflare.may_upload.set()
    assert json.loads(newer.communicate()[0])["status"] == "live"
    assert [one["files"]["index.html"] for one in cloudflare.deployments] == [b"Newer"]
    assert team.refusal("publish", str(tmp_path / "older"), "--key", "older")["code"] == "superseded"


def test_cancelling_ends_wrangler_before_it_deploys(team, cloudflare):
    first = held_in_mid_deploy(team, cloudflare)
    team.json("publish", "--cancel")
    until(lambda: not any(running(one.pid) for one in first))
    assert (status(team)["code"], cloudflare.deployments) == ("cancelled", [])


def test_retries_end(team, cloudflare):
    cloudflare.outages = 100
    refusal = team.refusal("publish")
    assert refusal["code"] == "gave_up" and "HTTP 503" in refusal["message"]
    assert len(cloudflare.requests) == status(team)["attempts"] == 6


def test_a_node_that_is_too_old_or_missing_is_named(team, cloudflare, tmp_path):
    connect(team, cloudflare, program=str(tools.service("wrangler")))
    (tmp_path / "sisobus").symlink_to(shutil.which("sisobus"))
    missing = team.refusal("publish", env={"PATH": str(tmp_path)})
    assert missing["code"] == "wrangler_unusable" and "Node.js 22.19" in missing["message"]
    (tmp_path / "old.cjs").write_text("Object.defineProperty(process.versions, 'node', {value: '20.11.0'})")
    (tmp_path / "node").write_text(f'#!/bin/sh\nexec {tools.node()} --require {tmp_path}/old.cjs "$@"')
    (tmp_path / "node").chmod(0o755)
    assert "You are using v20.11.0" in team.refusal("publish", env={"PATH": str(tmp_path)})["message"]


def test_doctor_finds_wrangler_and_the_project(team, cloudflare, path, monkeypatch):
    monkeypatch.setenv("PATH", path)
    wrangler, project = check(team.operator, team.operator.setup().manifest)
    assert (wrangler.status, project.status) == ("ok", "ok")
    assert wrangler.detail.endswith(tools.SERVICES["wrangler"].replace("wrangler@", "version "))
