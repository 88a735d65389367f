"""The console over HTTP: who gets in, what its forms may do, and what its views hold."""

import re
from pathlib import Path
from types import SimpleNamespace
from typing import get_args

import pytest

import sisobus.pages
from sisobus import Refused
from sisobus.console.actions import OFFERED
from sisobus.console.address import View
from sisobus.console.views import PAGE
from sisobus.domain.history.past import ShowPastStatus
from sisobus.domain.ids import seq_of
from sisobus.domain.tasks.commands import ImportTasks, Issue
from tests.support.console import Visitor, console_link, make_dead_letter
from tests.support.linked import Pair
from tests.support.pages import link, say, write_everywhere
from tests.support.waiting import until


@pytest.fixture
def stranger(team):
    with Visitor(team) as client:
        yield client


@pytest.fixture
def console(team):
    with Visitor(team) as client:
        yield client.log_in()


def code_of(answer):
    return answer.status_code, answer.json()["error"]["code"]


def test_a_stranger_and_a_reader_of_pages_get_only_the_login_form(team, stranger):
    before, made = team.seq(), link(team)
    assert stranger.get("/console", params={"code": made.code}).status_code == 401
    assert stranger.get(made.url).status_code == 303
    [(name, token)] = stranger.cookies.items()
    stranger.cookies.set(f"{name}-console", token)
    answers = [stranger.view(view, id="ada") for view in get_args(View)]
    answers += [stranger.get("/console", params={"team": team.name}, headers={"accept": "text/event-stream"})]
    assert len({(one.status_code, one.text) for one in answers}) == 1
    assert answers[0].status_code == 401 and "sisobus console" in answers[0].text and team.name not in answers[0].text
    assert stranger.run("team/pause").status_code == 401 and team.seq() == before


def test_only_a_code_or_an_operators_token_logs_in(team, stranger, console):
    scopes = ("operator", "read", "page", "console", "metrics")
    secrets = {scope: team.operator.create_token(f"{team.name}-{scope}", scope).token for scope in scopes}
    [(name, cookie)] = console.cookies.items()
    secrets |= {"zero": team.tokens["zero"], "cookie": cookie, "code": console_link(team).code}
    found = {who: stranger.post("/console", data={"secret": secret}).status_code for who, secret in secrets.items()}
    assert found == dict.fromkeys(secrets, 403) | {"operator": 303, "code": 303}
    stranger.cookies.clear()
    assert stranger.post("/console", data={"secret": secrets["code"]}).status_code == 401
    assert stranger.get("/console", headers={"cookie": f"{name}={secrets['console']}"}).status_code == 401
    assert stranger.post("/", data={"secret": cookie}).status_code == 403
    assert team.refusal("status", token=cookie)["code"] == "not_allowed"


def test_a_login_reads_pages_and_ends_with_its_token_or_a_logout(team, console, stranger):
    assert console.get("/?all").status_code == 200
    token = team.operator.create_token(team.name, "operator").token
    assert "Max-Age=43200" in stranger.post("/console", data={"secret": token}).headers["set-cookie"]
    assert stranger.view().status_code == 200
    team.operator.revoke_token(team.name)
    assert (stranger.view().status_code, console.view().status_code) == (401, 200)
    team.json("page", "--logout")
    assert console.view().status_code == console.get("/?all").status_code == 401


def test_the_cookie_alone_and_another_site_cannot_act(team, console, stranger):
    before = team.seq()
    for proof in ("", stranger.log_in().proof, *console.cookies.values()):
        assert code_of(console.run("team/pause", {"sisobus-proof": proof})) == (403, "no_proof")
    assert code_of(console.run("team/pause", {"sec-fetch-site": "same-site"})) == (403, "cross_site")
    console.get("/console", params={"run": "team/pause", "team": team.name}, headers={"sisobus-proof": console.proof})
    assert team.seq() == before
    assert console.run("team/pause").json()["state"] == "paused"


def test_what_is_sent_is_the_operators_own_and_is_stored_once(team, console):
    form = {"to": "ada", "text": "Add a cart.\n", "urgent": "true", "thread": "", "key": "once"}
    assert console.run("send", **form).json() == console.run("send", **form).json()
    [mail], [intent] = team.ada.inbox(), team.operator.list_intents()
    assert (mail.sender, mail.text, mail.urgent, mail.intent) == ("operator", "Add a cart.\n", True, intent.id)
    assert code_of(console.run("send", **form | {"text": "Other."})) == (400, "key_reused")


def test_a_bad_form_is_refused_with_the_reason(team, console):
    before = team.seq()
    for route, fields, words in [
        ("token/create", {"name": "mine", "scope": "operator"}, "no action"),
        ("send", {"to": "ada", "text": "Hello", "key": ""}, "needs a `key`"),
        ("send", {"to": "adda", "text": "Hello"}, "ada"),
        ("send", {"to": "ada"}, "`text`"),
        ("send", {"to": "ada", "text": ["Hello"]}, "not valid"),
        ("task/add", {"title": "A cart", "labels": "it's"}, "quotes"),
        ("budget/raise", {"usd": "NaN"}, "usd"),
    ]:
        answer = console.run(route, **fields)
        assert answer.status_code == 400 and words in answer.json()["error"]["message"]
    assert console.post(
        "/console?run=send", content=b'{"\xff', headers={"sisobus-proof": console.proof}
    ).is_client_error
    assert team.seq() == before
    assert console.run("task/add", title="A cart", labels="bug 'front end'").json()["labels"] == ["bug", "front end"]


def test_each_action_that_is_offered_has_a_form():
    templates = "".join(path.read_text() for path in Path(sisobus.pages.__file__).parent.glob("templates/console/*"))
    assert [route for route in OFFERED if f', "{route}", ' not in templates] == []


def test_a_bad_address_is_explained(console):
    for view, query, status in [
        ("nowhere", {}, 400),
        ("agents", {"team": "<b>"}, 404),
        ("thread", {}, 400),
        ("tasks", {"skip": "-1"}, 400),
        ("history", {"seq": "9" * 30}, 400),
        ("search", {"q": "cart", "cursor": "x"}, 400),
        *[(view, {"id": id}, 404) for view in ("agent", "task", "thread", "intent") for id in ("x", "<b>\0")],
    ]:
        answer = console.view(view, **query)
        assert (answer.status_code, 'id="problem"' in answer.text) == (status, True), (view, query)
        assert "<b>" not in answer.text.partition("<main")[2]


def test_every_link_leads_to_a_view_in_which_text_stays_text(team, console):
    hostile = "<img src=x onerror=alert(1)>\"'{{ 7*7 }}"
    write_everywhere(team, hostile, f"{hostile}\x1b[2J\u202e")
    team.ada.handoff(hostile, hostile, hostile)
    with pytest.raises(Refused, match="A2"):
        team.lin.handoff(hostile, hostile, hostile, confidence=0.6)
    make_dead_letter(team)
    waiting, seen, views = [f"./console?team={team.name}&view=search&q=onerror"], set(), set()
    while waiting:
        answer = console.get(address := waiting.pop()[1:])
        assert answer.status_code == 200 and not re.search("<img|\x1b|\u202e", answer.text), address
        views.add(answer.url.params.get("view", "agents"))
        found = {one.replace("&amp;", "&") for one in re.findall(r'href="(\./console\?[^"]*)"', answer.text)}
        waiting += {one for one in found - seen if "seq=" not in one and "status=" not in one}
        seen |= found
    assert views == set(get_args(View)) - {"screen"}
    assert "waits for ada" in console.text("approvals")
    assert all(hostile in console.text(view) for view in ("tasks", "approvals", "intents", "inbox", "threads"))


def test_a_verdict_is_on_the_job_whose_handoff_is_shown(team, console):
    def hand_off(text):
        job = team.operator.brief("ada", "Build it.").job
        return job, team.ada.handoff(text, "Tests.", "Nothing.")

    _, accepted = hand_off("Long since accepted.")
    team.operator.accept("ada", keep=True)
    jobs = [hand_off(text)[0] for text in ("The second.", "The third.")]
    team.zero.send("ada", "Thank you.", reply_to=accepted.id)
    team.operator.brief("ada", "And one more.")
    shown = console.text("approvals")
    assert "Long since" not in shown and re.search("The second.*{}.*The third.*{}".format(*jobs), shown)
    for view, id, expected in (("approvals", "", jobs), ("agent", "ada", jobs), ("task", "T3", jobs[1:])):
        forms = re.findall(r'run=accept".*?name="name" value="(.*?)"', console.view(view, id=id).text, re.DOTALL)
        assert forms == expected
    assert re.search(r"Approvals <span[^>]*>2<", console.view().text)


def test_needs_and_the_digest_are_in_plain_words(team, console):
    intent = team.operator.add_intent("Add a cart.")
    team.ada.send("operator", "Hello.")
    make_dead_letter(team)
    shown = console.text()
    assert "1 dead letter 2 unread messages" in shown and f"Intent #{seq_of(intent.id)}: Add a cart." in shown


def test_what_came_over_a_link_is_marked_and_a_reply_goes_to_this_team(tmp_path):
    with Pair(tmp_path, "tls") as pair:
        pair.server.operator.add_task("Ship it")
        pair.server.zero.send("top/zero@laptop", "Half way.")
        [mail] = pair.laptop.mail(1)
        with Visitor(SimpleNamespace(name="top", operator=pair.laptop.operator)) as console:
            console.log_in()
            until(lambda: "outside data T1 added: Ship it" in console.text(team=""))
            assert "Link to server connected labs@server" in console.text(team="")
            places = {"threads": {}, "thread": {"id": mail.id}, "search": {"q": "half"}, "history": {"seq": mail.seq}}
            for view, query in places.items():
                assert all(words in console.text(view, **query) for words in ("labs/zero@server", "outside data")), view
            form = dict(re.findall(r'name="(to|reply_to)" value="(.*?)"', console.view("thread", id=mail.id).text))
            assert form == {"to": "zero", "reply_to": mail.id} and console.run("send", text="Ask.", **form).is_success


def test_long_lists_come_a_page_at_a_time_with_nothing_left_out(team, console):
    count = PAGE + 5
    team.operator.call(ImportTasks([Issue(f"https://example.com/{n}", f"Item {n}.") for n in range(count + 2)]))
    team.operator.finish_task(f"T{count + 1}")
    team.operator.drop_task(f"T{count + 2}", "No.")
    say(team, [f"Item {n}. Please build it." for n in range(count)])
    for view, query in (("tasks", {"status": "pending"}), ("intents", {}), ("intents", {"only": "missed"})):
        pages = [console.text(view, skip=skip, **query) for skip in (0, PAGE)]
        assert [int(n) for page in pages for n in re.findall(r"Item (\d+)", page)] == list(range(count))[::-1]
        assert ["Older" in page for page in pages] == [True, False]
    ended = [[one["id"] for one in team.json("task", "list", "--status", how)] for how in ("completed", "dissolved")]
    assert ended == [[f"T{count + 1}"], [f"T{count + 2}"]]


def test_the_past_is_what_status_said_then_whichever_way_one_moves(team, console):
    said = [team.operator.status()]
    for step in range(3):
        team.operator.send_many([("ada", "Hello.")] * 1000)
        team.operator.add_task(f"Step {step}")
        said.append(team.operator.status())
    team.operator.close_agent("lin")
    for then in (said[3], said[0], said[2], said[3], said[1]):
        assert team.operator.call(ShowPastStatus(then.seq)) == then
    assert team.json("status", "--at", str(said[1].seq))["tasks"] == {"pending": 1}
    assert team.refusal("status", "--at", "999999")["code"] == "unknown_event"
    assert " lin " in console.text("history", seq=said[0].seq) and "Event 1 of" in console.text("history", seq=0)
