"""What is served over TCP, and what is refused."""

import http.client
import json
import socket
from contextlib import closing
from pathlib import Path

import pytest
from msgspec import inspect

from sisobus.domain.catalogue import COMMANDS
from sisobus.hub import feed, site
from tests.support.pages import link

COMMAND_ROUTES = [("POST", f"/v1/{route}") for route in COMMANDS]
PAGES = ["/", "/console", "/some-team.html"]
OTHERS = [
    *[(method, path) for path in ("/metrics", "/mcp", "/openapi.json") for method in ("GET", "POST", "DELETE")],
    *[("GET", route.path) for route in feed.routes(None)],
    *[("GET", path) for path in ("/v1/send", "/v1/nothing", "/nothing", "/a/b.html", "/healthz/", "//", "/%0a")],
    *[("PUT", path) for path in (*PAGES, "/healthz")],
    ("OPTIONS", "/v1/send"),
]
EVERY = [*COMMAND_ROUTES, *OTHERS, *[(method, path) for path in (*PAGES, "/healthz") for method in ("GET", "POST")]]


@pytest.fixture
def ask(team):
    with closing(http.client.HTTPConnection(team.operator.info().url.removeprefix("http://"))) as connection:

        def ask(method, path, token=None, body=None, **headers):
            headers = {name.replace("_", "-"): value for name, value in headers.items()}
            connection.request(method, path, body, headers | ({"authorization": f"Bearer {token}"} if token else {}))
            response = connection.getresponse()
            ask.headers = response.headers
            return response.status, response.read().decode()

        yield ask


@pytest.fixture
def operator(team):
    return Path(team.site.home.file("operator.token")).read_text().strip()


def code(answer):
    return answer[0], json.loads(answer[1])["error"]["code"]


def test_a_stranger_gets_one_answer_on_every_route_and_on_those_that_do_not_exist(team, ask):
    revoked, before = team.operator.create_token(team.name, "operator").token, team.seq()
    team.operator.revoke_token(team.name)
    wrong = ("sb._system.wrong", f"sb.{team.name}.wrong", "sb.no-such-team.wrong", revoked)
    for tokens, expected in (([None], "no_token"), (wrong, "bad_token")):
        [answer] = {ask(*route, token, "{") for route in (*COMMAND_ROUTES, *OTHERS) for token in tokens}
        assert code(answer) == (401, expected)
    assert code(ask("GET", "/nothing", cookie=f"sisobus-x={team.tokens['ada']}")) == (401, "no_token")
    assert team.seq() == before


def test_a_stranger_is_served_the_login_form_and_the_liveness_probe(team, ask, operator):
    assert (ask("GET", "/healthz"), ask("HEAD", "/healthz")) == ((200, "ok\n"), (200, ""))
    for route in site.routes(None):
        status, page = ask("GET", route.path.format(team=team.name))
        assert (status, "<form" in page, team.name in page) == (401, True, False)
    assert code(ask("GET", "/nothing", operator)) == (404, "unknown_route")


def test_a_foreign_host_is_refused_everywhere_even_with_a_token(ask, operator):
    assert {code(ask(*route, operator, host="rebound.example:80")) for route in EVERY} == {(403, "foreign_host")}
    for host in ("", "sisobus", "localhost.example", "127.0.0.1.example", "localhost:1@example", "localhost:x", "\xe9"):
        status, said = ask("POST", "/v1/info", operator, host=host)
        assert status == 403 and "SISOBUS_PUBLIC_HOSTS" in said
    for host in ("localhost", "LocalHost.:9", "127.0.0.1:1", "[::1]:8080"):
        assert ask("POST", "/v1/info", operator, host=host)[0] == 200


@pytest.mark.parametrize(
    "headers",
    [
        {"origin": "https://other.example"},
        {"origin": "null"},
        {"origin": "http://127.0.0.1:1"},
        {"sec_fetch_site": "cross-site"},
        {"sec_fetch_site": "same-site", "sec_fetch_mode": "navigate", "sec_fetch_dest": "iframe"},
    ],
)
def test_a_cross_site_request_is_refused_everywhere_even_with_a_token(ask, operator, headers):
    assert {code(ask(*route, operator, **headers)) for route in EVERY} == {(403, "cross_site")}


def test_a_link_on_another_site_opens_a_page_and_nothing_else(team, ask, operator):
    followed = {"sec_fetch_site": "cross-site", "sec_fetch_mode": "navigate", "sec_fetch_dest": "document"}
    assert ask("GET", f"/?code={link(team).code}", **followed)[0] == 303
    cookie = ask.headers["set-cookie"].partition(";")[0]
    assert ask("GET", "/?all", cookie=cookie, **followed)[0] == 200
    for route in (("POST", "/"), ("GET", "/metrics")):
        assert code(ask(*route, operator, **followed)) == (403, "cross_site")
    assert ask("POST", "/v1/info", cookie=cookie)[0] == 401
    assert ask("POST", "/v1/info", operator, origin=team.operator.info().url)[0] == 200
    assert ask("POST", "/v1/info", operator, origin="https://proxy.example", sec_fetch_site="same-origin")[0] == 200


def _least(kind):
    """A value that has only what the type demands."""
    match kind:
        case inspect.Metadata(type=inner) | inspect.UnionType(types=[inner, *_]):
            return _least(inner)
        case inspect.LiteralType(values=[first, *_]):
            return first
        case inspect.StructType():
            tag = {kind.tag_field: kind.tag} if kind.tag else {}
            return tag | {field.encode_name: _least(field.type) for field in kind.fields if field.required}
        case inspect.CollectionType():
            return [_least(kind.item_type)] * (kind.min_length or 0)
    plain = {inspect.StrType: "aaaa", inspect.IntType: 1, inspect.FloatType: 1, inspect.BoolType: True}
    return plain.get(type(kind), {})


def test_another_teams_token_and_a_metrics_token_are_refused_by_every_command(team, new_team, ask):
    other, metrics = new_team(team.site), team.operator.create_token(team.name, "metrics").token
    before, invalid = team.seq(), set()
    for route, command in COMMANDS.items():
        body = json.dumps(_least(inspect.type_info(command)) | {"team": team.name})
        for token in (other.tokens["zero"], metrics):
            answer = code(ask("POST", f"/v1/{route}", token, body))
            if answer == (400, "invalid_request"):
                invalid.add(route)
            else:
                assert answer in ((403, "other_team"), (403, "not_allowed")), route
    assert len(invalid) < len(COMMANDS) / 20, invalid  # Those need a value of a particular form.
    assert {event["type"] for event in team.operator.log(before)} <= {"command.refused"}
    assert ask("GET", f"/{team.name}.html", other.tokens["zero"])[0] == 403


@pytest.mark.parametrize(("host", "status"), [("sisobus", 200), ("localhost", 401), ("bus.example", 403)])
def test_a_bare_proxy_on_the_unix_socket_does_not_make_its_callers_the_operator(shared, host, status):
    with closing(http.client.HTTPConnection(host)) as connection:
        connection.sock = socket.socket(socket.AF_UNIX)
        connection.sock.connect(shared.home.hub_socket)
        connection.request("POST", "/v1/info")
        answer = connection.getresponse()
        assert answer.status == status and (status == 200 or b"Host: sisobus" in answer.read())


@pytest.mark.parametrize("path", ["/", "/console", "/console?run=team/pause", "/v1/info"])
def test_a_form_from_another_site_is_refused_on_the_unix_socket_too(shared, path):
    with closing(http.client.HTTPConnection("sisobus")) as connection:
        connection.sock = socket.socket(socket.AF_UNIX)
        connection.sock.connect(shared.home.hub_socket)
        connection.request("POST", path, headers={"sec-fetch-site": "same-site"})
        answer = connection.getresponse()
        assert code((answer.status, answer.read())) == (403, "cross_site")
