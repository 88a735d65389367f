"""`publish` as far as it goes without wrangler, for which `false` stands here."""

import shutil
from pathlib import Path

import pytest

from sisobus.domain.errors import Refused
from sisobus.domain.publishing.commands import Publish
from sisobus.domain.teams.state import FrontPage
from sisobus.operations.checks.publishing import check
from sisobus.publishing.account import Account
from sisobus.publishing.copies import Shelf
from sisobus.publishing.privacy import Censor
from sisobus.publishing.project import live_url
from tests.support.mock_cloudflare import TOKEN, Cloudflare, connect
from tests.support.waiting import until

FALSE = shutil.which("false")


@pytest.fixture
def cloudflare(team):
    with Cloudflare() as cloudflare:
        connect(team, cloudflare, program=FALSE)
        yield cloudflare
        team.run("publish", "--cancel")
        team.apply("project: The Shop")  # Others run `doctor` in this installation.


def test_the_front_page_has_the_counts_and_none_of_the_teams_words(team, cloudflare):
    connect(team, cloudflare, about="We sell tea.")
    team.json("intent", "add", "Undercut Zanzibar.")
    team.json("task", "add", "Undercut Zanzibar")
    team.json("send", "ada", "Undercut Zanzibar.")
    team.json("brief", "ada", "Undercut Zanzibar.")
    seq, contents = team.seq(), team.json("publish", "--dry-run")
    page = Path(contents["page"]).read_text()
    assert "The Shop" in page and "We sell tea." in page and '<progress max="2" value="0"' in page
    assert not any(private in page for private in ("Zanzibar", ">ada", "$", str(team.site.folder), team.name))
    assert (team.seq(), cloudflare.requests) == (seq, [])


def test_no_agent_may_publish_or_look_into_folders(team):
    for words in ((), ("--dry-run",), ("--cancel",)):
        assert team.refusal("publish", *words, token=team.tokens["zero"])["code"] == "not_allowed"


@pytest.mark.parametrize(
    ("env", "front_page", "named"),
    [
        ({"API_TOKEN": ""}, {}, "CLOUDFLARE_API_TOKEN is not set"),
        ({"ACCOUNT_ID": ""}, {}, "CLOUDFLARE_ACCOUNT_ID is not set"),
        ({"API_BASE_URL": "127.0.0.1:1"}, {}, "CLOUDFLARE_API_BASE_URL in"),
        ({}, {"program": "/nowhere/wrangler"}, "/nowhere/wrangler cannot be run"),
    ],
)
def test_what_is_missing_is_named_by_publish_and_doctor_and_nothing_is_stored(team, cloudflare, env, front_page, named):
    connect(team, cloudflare, env, **{"program": FALSE} | front_page)
    seq = team.seq()
    assert named in team.refusal("publish")["message"] and team.seq() == seq
    checks = check(team.operator, team.operator.setup().manifest)
    assert any(one.status == "fail" and named in one.detail for one in checks)


def test_a_request_that_is_refused_leaves_no_copy(team, cloudflare):
    assert team.refusal("publish", "--key", "")["code"] == "invalid_key"
    assert not any(Shelf(team.site.home, team.name).copies.iterdir())


def test_wrangler_is_looked_for_on_the_callers_path(team, cloudflare, tmp_path):
    connect(team, cloudflare)
    with pytest.raises(Refused, match="wrangler is not on PATH"):
        team.operator.call(Publish(path=str(tmp_path)))
    (tmp_path / "wrangler").symlink_to(FALSE)
    with pytest.raises(Refused, match=f"{tmp_path}/wrangler does not run"):
        team.operator.call(Publish(path=str(tmp_path)))


@pytest.mark.parametrize(
    ("env", "front_page", "code"),
    [
        ({}, {"branch": "trunk"}, "preview_deploy"),
        ({"API_TOKEN": TOKEN[::-1]}, {}, "token_rejected"),
        ({"ACCOUNT_ID": "0" * 32}, {}, "no_account"),
    ],
)
def test_what_cloudflare_would_refuse_is_found_before_any_upload(team, cloudflare, env, front_page, code):
    connect(team, cloudflare, env, program=FALSE, **front_page)
    with pytest.raises(Refused) as refused:
        live_url(Account(team.site.home, team.name), team.operator.setup().manifest.front_page)
    assert refused.value.code == code


def test_a_missing_project_is_named_to_the_caller_alone(team, cloudflare):
    connect(team, cloudflare, program=FALSE, project="shoop")
    assert "no Pages project shoop" in team.refusal("publish")["message"]
    assert len(cloudflare.requests) == 1 and not team.operator.inbox()


def test_without_a_url_the_page_is_looked_for_where_cloudflare_says(team, cloudflare):
    cloudflare.subdomain = "shop-4x2.example"
    assert live_url(Account(team.site.home, team.name), FrontPage("shop")) == "https://shop-4x2.example"


def test_a_folder_with_an_export_is_refused_and_nothing_is_stored_or_sent(team, cloudflare, tmp_path):
    team.json("intent", "add", "Undercut Zanzibar.")
    (tmp_path / "site").mkdir()
    (tmp_path / "site/index.html").write_text("Hello")
    (tmp_path / "site/.agents").symlink_to(tmp_path / "companion")
    team.json("export", str(tmp_path / "companion"))
    seq = team.seq()
    assert team.refusal("publish", "site", cwd=tmp_path)["code"] == "private_folder"
    assert (team.seq(), cloudflare.requests) == (seq, [])


def test_each_file_of_an_export_or_a_render_is_refused_by_itself(team, tmp_path):
    team.json("intent", "add", "Undercut Zanzibar.")
    team.json("brief", "ada", "Undercut Zanzibar.")
    team.json("export", str(tmp_path / "companion"))
    team.json("render", str(tmp_path / "page"))
    private = [file for file in tmp_path.rglob("*") if file.is_file() and b"Zanzibar" in file.read_bytes()]
    assert {file.suffix for file in private} >= {".html", ".json", ".md"}
    for file in private:
        with pytest.raises(Refused, match="is marked"):
            Censor(team.site.home, team.name, ["*"]).check(file.name, file, file.read_bytes())


def test_an_outage_is_retried_and_a_failure_that_nobody_waits_for_is_mailed(team, cloudflare):
    cloudflare.outages = 100
    assert team.refusal("publish", "--wait", "0", "--key", "k", exit=75)["key"] == "k"
    until(lambda: "HTTP 503" in (team.json("publish", "--status")["reason"] or ""))
    [copy] = Shelf(team.site.home, team.name).copies.iterdir()
    (copy / "index.html").write_text("Not what was checked")
    [notice] = team.operator.inbox(wait=30)
    assert notice.text.startswith("Publishing failed. The checked copy")
    assert team.refusal("publish", "--key", "k")["code"] == "copy_changed"
    assert team.refusal("publish", "/srv/other", "--key", "k")["code"] == "key_reused"
    assert [*check(team.operator, team.operator.setup().manifest)][-1].status == "warn"
    until(lambda: not copy.exists())
