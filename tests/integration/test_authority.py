import http.client
import json
import shlex
import stat
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from sisobus import Client, Refused
from tests.support.waiting import until


def request(site, method, path, token=None, body=None):
    connection = http.client.HTTPConnection(site.client().info().url.removeprefix("http://"))
    connection.request(method, path, body, {"Authorization": f"Bearer {token}"} if token else {})
    response = connection.getresponse()
    return response.status, response.read().decode()


def test_the_api_works_over_tcp_with_the_operators_private_token_file(team):
    path = Path(team.site.home.file("operator.token"))
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    stored = Client(team.name, path.read_text().strip(), url=team.operator.info().url).send("zero", "Over TCP.")
    assert team.zero.message(stored.id).sender == "operator"


@pytest.mark.parametrize(
    ("body", "code"),
    [
        (b"{", "invalid_request"),
        (b'{"to": "zero"}', "invalid_request"),
        (b'{"to": "zero", "text": "x", "from": "operator"}', "invalid_request"),
        (b'{"to": "zero", "text": "\\ud800"}', "invalid_request"),
        (b'{"to": "zero", "text": "caf\xe9"}', "invalid_request"),
        (b'{"to": "zero", "text": "%b"}' % (b"x" * (1 << 20 | 1)), "text_too_large"),
        (b" " * (16 << 20 | 1), "request_too_large"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_a_malformed_request_stores_nothing(team, body, code):
    before = team.seq()
    status, answer = request(team.site, "POST", "/v1/send", team.tokens["ada"], body)
    assert (status, json.loads(answer)["error"]["code"], team.seq()) == (400, code, before)


def test_a_refusal_on_grounds_of_authority_is_one_event_however_often_it_is_tried(team, new_team):
    other = new_team(team.site)
    for _ in range(5):
        for attempt in (
            lambda: team.ada.add_agent("bo"),
            lambda: team.ada.inbox("zero"),
            lambda: team.ada.inbox("zero", take=True),
            lambda: team.ada.send("zero", "Hello.", team=other.name),
            lambda: team.ada.create_token("mine", "operator"),
        ):
            with pytest.raises(Refused):
                attempt()
    assert [(e["actor"], e["command"], e["code"]) for e in team.operator.log(type="command.refused")] == [
        ("ada", "agent/add", "not_allowed"),
        ("ada", "inbox", "not_allowed"),
        ("ada", "send", "other_team"),
        ("ada", "token/create", "not_allowed"),
    ]
    assert other.zero.inbox() == []


@pytest.mark.parametrize(
    ("scope", "may"),
    [("metrics", "scrape"), ("read", "scrape status"), ("notify", "report"), ("operator", "scrape status send take")],
)
def test_a_service_token_can_do_what_its_scope_says_until_it_is_revoked(team, scope, may):
    token = team.json("token", "create", team.name, "--scope", scope)["token"]
    bus = team.site.client(team.name, token)
    done = ["scrape"] * (request(team.site, "GET", "/metrics", token)[0] == 200)
    tries = {
        "status": bus.status,
        "send": lambda: bus.send("zero", "x"),
        "report": lambda: bus.report("x"),
        "take": lambda: bus.inbox("zero", take=True),
    }
    for name, attempt in tries.items():
        try:
            attempt()
            done.append(name)
        except Refused as refused:
            assert refused.code == "not_allowed"
    assert done == may.split()
    team.json("token", "revoke", team.name)
    assert request(team.site, "GET", "/metrics", token)[0] == 401


def test_a_retried_token_command_gives_a_new_token_and_only_hashes_are_stored(team):
    first, second = (team.operator.add_agent("bo", key="k").token for _ in range(2))
    assert first != second
    assert [team.site.client(token=token).inbox() for token in (first, second)] == [[], []]
    third = team.operator.agent_token("bo", rotate=True).token
    assert team.refusal("inbox", token=first)["code"] == "bad_token"
    assert team.json("inbox", token=third) == []
    on_disk = b"".join(path.read_bytes() for path in Path(team.site.home.file("redis")).rglob("*.aof"))
    assert b"token_hash" in on_disk and first.encode() not in on_disk


def test_a_process_in_a_pane_is_that_agent_even_with_no_token(team, tmp_path):
    bare = f"env -i PATH=$PATH SISOBUS_HOME={shlex.quote(team.site.home.path)} sisobus"
    script = f"{bare} send zero 'Who am I?'; {bare} agent add mine 2>refused; exec cat"
    team.operator.spawn("bo", "command", ["sh", "-c", script], str(tmp_path))
    assert [mail.sender for mail in team.zero.inbox(wait=20)] == ["bo"]
    until(lambda: (tmp_path / "refused").exists() and "may not use" in (tmp_path / "refused").read_text())


def test_metrics_show_the_fleet(team):
    team.zero.ack(team.ada.report("One.").id)
    team.ada.report("Two.")
    status, text = request(team.site, "GET", "/metrics", team.operator.create_token("prometheus", "metrics").token)
    samples = {
        (sample.name, *[value for name, value in sample.labels.items() if name != "team"]): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
        if sample.labels.get("team") == team.name
    }
    assert status == 200
    assert samples["sisobus_events_total", "report.published"] == 2
    assert samples["sisobus_inbox_depth", "zero"] == 1
    assert samples["sisobus_agents", "pulling"] == 3
    assert samples["sisobus_delivery_seconds_count",] == 1
    assert request(team.site, "GET", "/metrics", team.tokens["ada"])[0] == 403
