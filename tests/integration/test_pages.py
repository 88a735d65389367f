"""The team page over HTTP: who may read it, how current it is, and what never reaches it."""

import html
import os
import re
import shutil
import time
from datetime import UTC, datetime
from pathlib import Path

import httpx2
import pytest
from msgspec.structs import replace

from sisobus import Refused
from sisobus.domain.intents.commands import CaptureIntents, Utterance
from sisobus.domain.pages.commands import CheckPage, RenderPage
from sisobus.hub import logins
from sisobus.pages import stored
from tests.support.fake_secrets import samples
from tests.support.pages import link, write_everywhere
from tests.support.waiting import until


def visitor(team, **how):
    return httpx2.Client(base_url=team.operator.info().url, verify=False, timeout=60, **how)


def bearer(token):
    return {"authorization": f"Bearer {token}"}


@pytest.fixture
def path(team):
    return f"/{team.name}.html"


@pytest.fixture
def stranger(team):
    with visitor(team) as client:
        yield client


@pytest.fixture
def reader(team):
    with visitor(team) as client:
        assert client.get(link(team).url).status_code == 303
        yield client


def test_a_stranger_gets_the_same_login_form_wherever_they_ask(team, stranger, path):
    with visitor(team, transport=httpx2.HTTPTransport(uds=team.site.home.hub_socket, verify=False)) as local:
        places = ("/", "/?all", path, "/no-such-team.html", f"{path}?screenshot={'0' * 64}")
        answers = [client.get(place) for client in (stranger, local) for place in places]
        assert local.post("http://sisobus/v1/info").status_code == 200
        assert local.post("http://sisobus/v1/info", headers={"x-forwarded-proto": "https"}).status_code == 401
    assert len({(one.status_code, one.text) for one in answers}) == 1
    assert answers[0].status_code == 401 and "<form" in answers[0].text and team.name not in answers[0].text
    assert len({stranger.get(path, headers=bearer(f"sb.{log}.0")).text for log in (team.name, "nobody")}) == 1
    assert not team.operator.call(CheckPage()).kept and stored.load(team.site.home, team.name) is None


def test_which_tokens_read_pages_and_log_in(team, stranger, path):
    scopes = ("metrics", "notify", "read", "page", "operator")
    tokens = {scope: team.operator.create_token(f"{team.name}-{scope}", scope).token for scope in scopes}
    tokens |= {"own": Path(team.site.home.file("operator.token")).read_text().strip(), "wrong": "x", **team.tokens}
    read = {name: stranger.get(path, headers=bearer(token)).status_code for name, token in tokens.items()}
    assert read == dict.fromkeys(tokens, 403) | {"wrong": 401} | dict.fromkeys(("own", *scopes[2:]), 200)
    for name, token in tokens.items():
        answer = stranger.post(path, data={"secret": f" {token}\n"})
        assert answer.status_code == (303 if read[name] == 200 else read[name])
        assert ("set-cookie" in answer.headers) == (read[name] == 200) and token not in answer.cookies.values()


def test_a_link_works_once_and_its_cookie_can_only_read_pages(team, stranger, path):
    made = team.json("page")
    assert stranger.head(made["url"]).status_code == 401
    answer = stranger.get(made["url"], headers={"x-forwarded-proto": "https"})
    pair, *attributes = answer.headers["set-cookie"].split("; ")
    name, _, token = pair.partition("=")
    assert (answer.headers["location"], name) == (f".{path}", f"sisobus-{team.operator.info().installation}")
    assert set(attributes) == {"HttpOnly", "Max-Age=34560000", "SameSite=lax", "Secure"}
    stranger.cookies.clear()
    assert (
        stranger.get(made["url"]).status_code == stranger.post(path, data={"secret": made["code"]}).status_code == 401
    )
    assert stranger.get(path, headers={"cookie": pair, "authorization": "Basic eDp5"}).status_code == 200
    assert stranger.get("/metrics", headers=bearer(token)).status_code == 403
    assert team.refusal("status", token=token)["code"] == team.refusal("page", token=token)["code"] == "not_allowed"
    assert not any(token.encode() in str(entry).encode() for entry in team.site.redis().xrange("sisobus:{_system}:log"))


@pytest.mark.parametrize("url", ["example.com/bus/", "https://example.com/?a=b", "https://example.com/\x1b[2J"])
def test_a_link_is_made_only_for_a_plain_address(team, url):
    assert "is no address" in team.refusal("page", "--url", url)["message"]


def test_a_code_runs_out_and_may_be_typed_loosely(monkeypatch):
    typed, late = logins.new_code("page"), logins.new_code("page")
    assert logins.use_code("page", typed.lower().replace("-", " "))
    then = time.time() + logins.CODE_SECONDS + 1
    monkeypatch.setattr(time, "time", lambda: then)
    assert not logins.use_code("page", late)


def test_a_form_from_another_site_or_of_any_size_logs_nobody_in_or_out(team, reader, path):
    assert reader.post(path, data={"logout": 1}, headers={"sec-fetch-site": "same-site"}).status_code == 403
    assert reader.post(path, content=b"secret=" + b"\xff" * 5000).status_code == 401
    assert reader.get("/%5Cexample.com.html?code=x").headers["location"] == "./%5Cexample.com.html"
    assert (reader.get("/no-such-team.html").status_code, reader.get("/?all").status_code) == (404, 200)


def test_only_a_screenshot_is_served_from_the_teams_folder(team, reader, path):
    kept = Path(team.site.home.file("teams", team.name, "screenshots"))
    kept.mkdir()
    for file in (kept / f"{'a' * 64}.png", kept.parent / "other.png"):
        file.write_bytes(b"picture")
    asked = ("a" * 64, "b" * 64, "../other")
    assert [reader.get(path, params={"screenshot": one}).status_code for one in asked] == [200, 404, 404]


def test_words_with_an_impossible_date_do_not_stop_the_page(team, reader, path):
    said = [Utterance(str(at), at.replace(tzinfo=UTC), f"Said in {at.year}.") for at in (datetime.min, datetime.max)]  # noqa: DTZ901
    team.operator.call(CaptureIntents("claude", "s1", "/s1.jsonl", said))
    assert re.findall(r'"words">Said in (\d+)', reader.get(path).text) == ["9999", "1"]


def test_a_login_outlasts_the_hub_and_ends_with_its_token_or_a_logout(own, new_team):
    team = new_team(own)
    token = team.operator.create_token("wall", "read").token
    with visitor(team) as client:
        cookies = []
        for secret in (token, link(team).code, link(team).code, token):
            client.cookies.clear()
            cookies.append({"cookie": client.post("/", data={"secret": secret}).headers["set-cookie"].split(";")[0]})
    own.json("down")
    with visitor(team) as client:

        def admitted():
            return [client.get("/?all", headers=cookie).status_code == 200 for cookie in cookies]

        assert admitted() == [True] * 4
        client.post("/", data={"logout": 1}, headers=cookies[1])
        assert admitted() == [True, False, True, True]
        own.json("token", "revoke", "wall")
        assert admitted() == [False, False, True, False]
        kept = team.operator.create_token("other", "read").token
        assert own.json("page", "--logout") == {"logins": 1} and not any(admitted())
        assert client.get("/", headers=bearer(kept)).headers["location"] == f"./{team.name}.html"


def test_the_page_is_current_cached_privately_and_follows_a_burst_by_itself(team, reader, path):
    first = reader.get(path)
    wanted = {"content-encoding": "gzip", "cache-control": "private, no-cache", "x-frame-options": "DENY"}
    assert wanted.items() <= dict(first.headers).items()
    assert reader.get(path, headers={"accept-encoding": "identity"}).text == first.text
    known = {"if-none-match": first.headers["etag"]}
    assert reader.get(path, headers=known).status_code == 304
    team.operator.add_task("Seen at once")
    assert "Seen at once" in reader.get(path, headers=known).text
    began, seen = time.monotonic(), set()
    for number in range(40):
        team.operator.add_task(f"Task {number}")
        seen.add(reader.get(path, headers={"prefer": "wait=0"}).headers["etag"])
    assert len(seen) <= 2 + time.monotonic() - began
    until(lambda: stored.load(team.site.home, team.name).seq == team.seq())


def test_yesterdays_page_and_a_deleted_one_are_rendered_anew(team, reader, path):
    home, today = team.site.home, reader.get(path).text
    yesterday = replace(stored.load(home, team.name).circumstances, day="2000-01-01")
    stored.save(home, team.name, team.seq(), yesterday, "Yesterday's")
    assert reader.get(path, headers={"prefer": "wait=0"}).text == today
    os.unlink(home.file("pages", team.name))
    assert reader.get(path).text == today


def test_a_page_that_cannot_be_rendered_says_that_it_is_behind(team, reader, path):
    seq, locks = team.seq(), Path(team.site.home.file("locks", team.name))
    assert 'id="behind" hidden' in reader.get(path).text
    shutil.rmtree(locks)
    locks.touch()  # No worker can now take the team's lock.
    team.operator.add_task("Not shown yet")
    behind = reader.get(path)
    assert 'id="behind">' in behind.text and f"As of event {seq}," in behind.text and "etag" not in behind.headers
    assert team.operator.call(CheckPage()).trouble
    with pytest.raises(Refused):
        team.operator.call(RenderPage())
    locks.unlink()
    assert "Not shown yet" in reader.get(path).text


def test_no_secret_reaches_the_page(team, reader, path):
    fakes = samples(6)
    write_everywhere(
        team, next(one.line for one in fakes if one.kind == "github-classic"), "\n".join(one.line for one in fakes)
    )
    for one in fakes:
        team.zero.report(f"{'word ' * 36}{one.line}")  # The digest cuts the line inside the secret.
    shown = html.unescape(reader.get(path).text)
    assert (
        "[redacted " in shown
        and [one.kind for one in fakes if one.secret[-12:] in shown or one.secret[:40] in shown] == []
    )


def test_a_value_that_is_added_to_the_env_file_leaves_the_page_at_once(team, reader, path):
    secret, env = "Zq7vK2xw9 Lp4Rt8mN3 Hy6Bc1dF5", Path(team.site.home.team_env(team.name))
    write_everywhere(team, secret, f"{'word ' * 21}{secret}\n{secret}")
    team.zero.report(f"{'word ' * 37}{secret}")
    assert secret in reader.get(path).text
    env.write_bytes(b"\xff")
    unreadable = reader.get(path)
    assert unreadable.status_code == 503 and "UTF-8" in unreadable.text
    env.write_text(f'DOOR="{secret}"\n')
    answer = reader.get(path, headers={"prefer": "wait=0"})
    assert answer.status_code == 200 and not any(word in answer.text for word in secret.split())


def test_handoffs_show_what_became_of_them(team, reader, path):
    for decide in (lambda: team.zero.reject("ada", "No."), lambda: team.zero.accept("ada", keep=True), lambda: None):
        team.ada.handoff("Done.", "Tests.", "Nothing.")
        decide()
    section = re.search(r'(?s)id="handoffs".*?</section>', reader.get(path).text)[0]
    assert re.findall(r'class="badge \w*">(\w+)', section) == ["waiting", "accepted", "rejected"]


def test_render_writes_what_is_served_and_overwrites_only_its_own(team, reader, path, tmp_path):
    written = Path(team.json("render", tmp_path / "new" / "site")["path"])
    assert (written.read_text(), written.stat().st_mode & 0o077) == (reader.get(path).text, 0)
    team.operator.add_task("Later")
    assert team.json("render", written.parent)["seq"] == team.seq() and "Later" in written.read_text()
    for mine in (written.read_text().replace("Later", "Edited"), "<h1>Mine</h1>"):
        written.write_text(mine)
        assert (team.refusal("render", written.parent)["code"], written.read_text()) == ("file_exists", mine)
    assert team.refusal("render", written / "under-a-file")["code"] == "unwritable_file"
    assert team.refusal("render", tmp_path, token=team.tokens["zero"])["code"] == "not_allowed"
