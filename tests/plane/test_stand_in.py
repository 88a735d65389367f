"""The stand-in answers as Plane does. A test that takes `plane` holds for a real Plane too."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest

from tests.support import tools
from tests.support.plane_person import Person
from tests.support.plane_stand_in import PlaneStandIn
from tests.support.plane_stand_in.api import UUID
from tests.support.waiting import until

PAIR = {"external_source": "sisobus", "external_id": "one"}
NOBODY = "00000000-0000-4000-8000-000000000000"
VARYING = r'"\d{4}-\d\d-\d\dT[\d:.]+Z"|(?<="sort_order": )[\d.]+'
HEADERS = ("Content-Type", "Location", "Retry-After", "X-RateLimit-Remaining", "X-RateLimit-Reset")


def member_of(plane):
    return Person(plane.url, plane.token, plane.workspace, plane.project)


@pytest.fixture
def member(plane):
    with member_of(plane) as member:
        yield member


@pytest.fixture
def items(member):
    return f"{member.root}/work-items/"


def keys(person):
    return [item["key"] for item in person.items()]


def twice_at_once(member, path, body):
    with ThreadPoolExecutor() as pool:
        return list(pool.map(lambda _: member.request("POST", path, body), range(2)))


class Replay:
    """Sends the recorded requests. A method named after a case does what went unrecorded just before it."""

    def __init__(self, plane, member):
        self.plane, self.member = plane, member
        self.other = plane.records.add_project("OTHER", owner=None)
        self.ours = {"dd11a1f4-7412-456f-85bf-48d2b5d722fe": member.root.removeprefix("projects/")}
        """The stand-in's id for each recorded one."""
        self.tokens = {
            "auth_missing": "",
            "auth_bad_token": "unknown",
            "forbidden_not_project_member": plane.records.add_user("outsider"),
        }

    def check(self, recorded):
        case = recorded["case"]
        getattr(self, case, lambda: None)()
        path, sent = self.translated([recorded["path"], recorded["sent"]])
        headers = {"X-API-Key": self.tokens.get(case, self.plane.token)}
        answer = self.member.http.request(recorded["method"], self.plane.url + path, json=sent, headers=headers)
        body = answer.json() if answer.content else None
        got = self.comparable(answer.status_code, answer.headers, body)
        wanted = self.comparable(recorded["status"], recorded["headers"], recorded["body"])
        for theirs, ours in zip(re.findall(UUID, wanted), re.findall(UUID, got), strict=False):
            if ours not in self.ours.values():
                self.ours.setdefault(theirs, ours)
        assert json.loads(got) == self.translated(json.loads(wanted)), case

    def translated(self, value):
        return json.loads(re.sub(UUID, lambda found: self.ours.get(found[0], found[0]), json.dumps(value)))

    def comparable(self, status, headers, body):
        """Without the times and counts that differ from run to run, and an item's place on the board."""
        headers = {name: re.sub(r"^\d+$", "NUMBER", headers[name]) for name in HEADERS if name in headers}
        return re.sub(VARYING, '"ANY"', json.dumps([status, headers, body], sort_keys=True))

    def fill_to(self, count):
        for _ in range(count - len(self.member.items())):
            self.member.call("POST", f"{self.member.root}/work-items/", {"name": "Earlier"})

    def item_create(self):
        self.fill_to(12)

    def item_patch_state_other_project(self):
        self.ours["f8460730-976c-45e2-9862-9dc76c321cbb"] = next(iter(self.other.states))

    def items_page_first(self):
        self.member.move("LABS-13", "started")
        first = self.member.item("LABS-1")["id"]
        self.member.call("POST", f"{self.member.root}/work-items/{first}/comments/", {"comment_html": "<p>Hm</p>"})

    def item_description_unescaped(self):
        self.fill_to(30)

    def item_by_external_id_after_race(self):
        self.plane.create_delay = 0.2
        twice_at_once(
            self.member, f"{self.member.root}/work-items/", PAIR | {"name": "Raced", "external_id": "race-19"}
        )
        self.ours["5103a9bc-759f-4d95-ae5e-5c3f54d96f25"] = self.member.items()[-1]["id"]

    def rate_limited(self):
        self.plane.limit = 60

    def item_create_500_but_stored(self):
        self.plane.limit, self.plane.create_delay = None, 0
        self.member.delete("LABS-13")
        [self.ours["df636c88-af32-4127-ad84-ac69e04e4f05"]] = self.member.labels()
        self.plane.fail("POST", "/work-items/", 500, stored=True)


def test_each_recorded_exchange_gets_the_recorded_answer(stand_in, member):
    lines = (tools.ROOT / "tests/recorded/plane/exchanges.jsonl").read_text().splitlines()
    replay = Replay(stand_in, member)
    for line in lines:
        replay.check(json.loads(line))
    assert len(lines) == 30


def test_two_creates_at_once_make_twins_which_break_the_look_up_until_one_is_deleted(plane, member, items):
    plane.create_delay = 0.2
    for attempt in range(20):  # A real Plane has no such delay, and loses the race only most of the time.
        pair = PAIR | {"external_id": f"race-{attempt}"}
        answers = twice_at_once(member, items, {"name": "Raced", **pair})
        if all(answer.is_success for answer in answers):
            break
    assert [answer.status_code for answer in answers] == [201, 201]
    twins = member.items()[-2:]
    assert member.request("GET", items, **pair).status_code == 500
    repeat = member.request("POST", items, {"name": "Raced", **pair})
    newer = max(twins, key=lambda twin: twin["created_at"])
    assert (repeat.status_code, repeat.json()["id"]) == (409, newer["id"])
    member.delete(twins[1]["key"])
    assert member.call("GET", items, **pair)["id"] == twins[0]["id"]


def test_comments_race_too(stand_in, member, items):
    item = member.create("Discussed")
    stand_in.create_delay = 0.2
    twice_at_once(member, f"{items}{item['id']}/comments/", {"comment_html": "<p>Hm</p>", **PAIR})
    assert len(member.comments(item["key"])) == 2


def test_a_create_is_stored_though_the_client_hung_up(stand_in, member, items):
    stand_in.create_delay = 0.2
    with pytest.raises(httpx2.ReadTimeout):
        member.http.post(items, json={"name": "Abandoned"}, timeout=httpx2.Timeout(30, read=0.01))
    assert [item["name"] for item in until(member.items)] == ["Abandoned"]


@pytest.mark.parametrize(("stored", "repeat"), [(True, 409), (False, 201)])
def test_a_create_that_gets_500_may_have_been_stored(stand_in, member, items, stored, repeat):
    stand_in.fail("POST", "/work-items/", 500, stored=stored)
    assert [member.request("POST", items, {"name": "Once", **PAIR}).status_code for _ in range(2)] == [500, repeat]
    assert keys(member) == ["LABS-1"]


def test_a_fault_strikes_only_its_token_and_only_so_often(stand_in, member, person, items):
    stand_in.fail("GET", "/work-items/", 429, times=2, token=stand_in.token)
    answers = [who.http.get(items) for who in (person, member, member, member)]
    assert [answer.status_code for answer in answers] == [200, 429, 429, 200]
    assert answers[1].headers["Retry-After"] == "1"


def test_while_it_is_down_nothing_is_answered_or_stored(stand_in, member, items):
    stand_in.before = lambda request: setattr(stand_in, "down", request.method == "POST")
    with pytest.raises(httpx2.RemoteProtocolError):
        member.create("Lost")
    assert member.items() == []
    lost, listed = stand_in.requests[-2:]
    assert (lost.token, lost.body, lost.status) == (stand_in.token, {"name": "Lost"}, None)
    assert (listed.query["expand"], listed.status) == ("state", 200)


def test_each_token_has_its_own_limit_and_a_person_waits_it_out():
    with PlaneStandIn(limit=2, window=1) as plane, member_of(plane) as member:
        items = f"{member.root}/work-items/"
        last, refused = (member.http.post(items, json={"name": name}) for name in ("Stored", "Throttled"))
        assert (last.status_code, last.headers["X-RateLimit-Remaining"]) == (201, "0")
        assert (refused.status_code, refused.headers["Retry-After"]) == (429, "1")
        assert member.http.get(items, headers={"X-API-Key": plane.human_token}).status_code == 200
        assert [item["name"] for item in member.items()] == ["Stored"]


def test_pages_are_found_by_offset_and_need_their_size_each_time(member, items):
    for name in "abc":
        member.create(name)
    query = {"per_page": 2, "order_by": "sequence_id", "fields": "name"}
    assert member.listing(items, **query) == [{"name": name} for name in "abc"]
    cursor = member.call("GET", items, **query)["next_cursor"]
    assert member.call("GET", items, cursor=cursor)["results"] == []
    member.delete(keys(member)[0])
    assert member.call("GET", items, cursor=cursor, **query)["results"] == []


def test_a_person_reads_every_page(stand_in, person):
    stand_in.max_page = 2
    made = [person.create(name)["key"] for name in "abcde"]
    assert keys(person) == made
    assert stand_in.requests[-1].query["cursor"] == "2:2:0"


def test_a_deleted_item_frees_its_pair_but_not_its_number(plane, member, person):
    key = member.create("First", **PAIR)["key"]
    person.delete(key)
    assert person.item(key) is None
    member.create("Second", **PAIR)
    assert keys(person) == [f"{plane.project}-2"]


def test_a_deleted_item_takes_its_sub_items_along_yet_still_accepts_comments(member, items):
    parent = member.create("Parent")
    member.create("Child", parent=parent["id"])
    member.delete(parent["key"])
    until(lambda: not member.items())
    assert member.request("PATCH", f"{items}{parent['id']}/", {}).status_code == 404
    assert member.request("POST", f"{items}{parent['id']}/comments/", {"comment_html": "Hm"}).status_code == 201


def test_an_archived_item_is_found_only_by_its_pair_and_can_still_be_changed(stand_in, member, items):
    item = member.create("Old", **PAIR)
    stand_in.archive(item["key"])
    assert (member.items(), member.item(item["key"])) == ([], None)
    assert member.request("GET", f"{items}{item['id']}/").status_code == 404
    assert member.request("POST", items, {"name": "Old", **PAIR}).status_code == 409
    member.call("PATCH", f"{items}{item['id']}/", {"state": stand_in.add_state("Shipped", "completed")})
    assert member.call("GET", items, expand="state", **PAIR)["state"]["name"] == "Shipped"


def test_an_archived_project_looks_empty_yet_takes_new_items(plane, member, person, items):
    old = member.create("Old", **PAIR)
    person.call("POST", f"{person.root}/archive/")
    assert (member.states(), member.items(), member.item(old["key"])) == ([], [], None)
    assert member.request("GET", f"{items}{old['id']}/").status_code == 404
    assert member.call("GET", items, **PAIR)["id"] == old["id"]
    assert all(row["archived_at"] for row in member.listing("projects/") if row["identifier"] == plane.project)
    member.call("POST", items, {"name": "New"})
    person.call("DELETE", f"{person.root}/archive/")
    assert [item["name"] for item in member.items()] == ["Old", "New"]


def test_only_a_completed_item_has_a_time_of_completion(person):
    key = person.create("Moved")["key"]
    for group in ("completed", "started", "cancelled"):
        person.move(key, group)
        item = person.item(key)
        assert (item["group"], bool(item["completed_at"])) == (group, group == "completed")


@pytest.mark.parametrize(
    ("method", "tail", "body"), [("PATCH", "", {"name": "Same"}), ("POST", "comments/", {"comment_html": "<p>Hm</p>"})]
)
def test_updated_at_moves_though_the_item_is_the_same(member, items, method, tail, body):
    before = member.create("Same")
    member.call(method, f"{items}{before['id']}/{tail}", body)
    until(lambda: member.item(before["key"])["updated_at"] > before["updated_at"])


def test_a_comment_is_kept_as_sent_and_its_pair_is_taken_for_the_whole_project(member, person, items):
    first, second = member.create("First"), member.create("Second")
    sent = [{"comment_html": "<script>x</script>", **PAIR}, {"comment_html": "<p>Later</p>"}]
    for comment in sent:
        member.call("POST", f"{items}{first['id']}/comments/", comment)
    assert member.request("POST", f"{items}{second['id']}/comments/", sent[0]).status_code == 409
    assert [row["comment_html"] for row in person.comments(first["key"])] == [row["comment_html"] for row in sent]


def test_a_patch_replaces_the_labels(member, person, items):
    old, new = (member.call("POST", f"{member.root}/labels/", {"name": name})["id"] for name in ("old", "new"))
    item = member.create("Labelled", labels=[old])
    member.call("PATCH", f"{items}{item['id']}/", {"labels": [new]})
    assert [person.labels()[label] for label in person.item(item["key"])["labels"]] == ["new"]


def test_a_deleted_label_leaves_its_items_and_is_refused_from_then_on(member, person, items):
    label = member.call("POST", f"{member.root}/labels/", {"name": "intent"})["id"]
    key = member.create("Labelled", labels=[label])["key"]
    person.call("DELETE", f"{person.root}/labels/{label}/")
    until(lambda: not person.item(key)["labels"])
    assert member.request("POST", items, {"name": "Late", "labels": [label]}).status_code == 400


def test_a_description_is_rewritten(member):
    exact = "<pre><code>\n\n  a &lt; b\t&amp;&nbsp;\x1b[0m 🙂\n</code></pre>"
    stored = {
        exact: exact,
        "<p>a\nb<br>c</p>": "<p>a\nb<br>c</p>",
        "<p>a</p><p>b</p>": "<div><p>a</p><p>b</p></div>",
        "<pre>\n\na</pre>": "<pre>\na</pre>",
        "<p>a\r\nb\rc&#13;\nd</p>": "<p>a\nb\nc\nd</p>",
        "<p>&quot;&#x27;\xa0&#0;</p>": "<p>\"'&nbsp;\ufffd</p>",
        " List<int> &copy <!-- x --><script>x</script>": "<span>List © </span>",
    }
    assert {sent: member.create("Described", description_html=sent)["description_html"] for sent in stored} == stored


def test_what_is_refused_is_not_stored(plane, member, items):
    refused = [
        (400, "POST", items, {"name": " "}),
        (400, "POST", items, {"name": "🙂" * 256}),
        (400, "POST", items, {"name": "x", "labels": ["intent"]}),
        (400, "POST", items, {"name": "x", "state": NOBODY}),
        (400, "POST", items, {"name": "x", "external_id": "x" * 256}),
        (413, "POST", items, {"name": "x", "description_html": "x" * 5_300_000}),
        (405, "PUT", items, {"name": "x"}),
        (403, "POST", f"projects/{NOBODY}/work-items/", {"name": "x"}),
        (404, "POST", f"projects/{plane.project}/work-items/", {"name": "x"}),
        (403, "GET", f"work-items/{plane.project.lower()}-1/", None),
        (500, "GET", f"work-items/{plane.project}-x/", None),
    ]
    assert [member.request(*request).status_code for _, *request in refused] == [status for status, *_ in refused]
    assert member.items() == []
