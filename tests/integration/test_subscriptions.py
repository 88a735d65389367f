import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from sisobus import Refused
from sisobus.domain.subscriptions.commands import (
    AckEvents,
    CreateSubscription,
    ListSubscriptions,
    RemoveSubscription,
    TakeEvents,
)
from tests.integration.test_prometheus import Endpoint
from tests.support.tools import ROOT


def consumer(team, **how):
    team.operator.call(CreateSubscription("ci", consumer=team.name, **how))
    return team.site.client(team.name, team.operator.create_token(team.name, "read").token)


def bodies(deliveries):
    return [one.event.get("body") for one in deliveries]


def refusal(bus, command):
    with pytest.raises(Refused) as refused:
        bus.call(command)
    return refused.value.code


def test_a_waiting_consumer_gets_what_it_wants_and_gets_it_again_unless_it_acks(team):
    team.ada.report("before")
    bus = consumer(team, type="report,task", agent="lin")
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(bus.call, TakeEvents("ci", wait=30, hide_for=0.2))
        team.ada.report("not by lin")
        team.lin.send("ada", "no report")
        sent = team.lin.report("wanted")
        [first] = waiting.result()
    [again] = bus.call(TakeEvents("ci", wait=30))
    assert (first.id, first.deliveries, again.id, again.deliveries) == (sent.id, 1, sent.id, 2)
    assert again.event == next(team.operator.log(sent.seq - 1))
    assert [bus.call(AckEvents("ci", [sent.id])).acked for _ in range(2)] == [1, 0]


def test_subscriptions_to_everything_come_to_rest_and_then_write_nothing(team):
    log = list(team.operator.log())
    for name, since in (("one", "beginning"), ("two", 2)):
        team.operator.call(CreateSubscription(name, since=since))
    for name, wanted in (("one", log), ("two", log[2:])):
        taken = team.operator.call(TakeEvents(name))
        assert [one.event for one in taken] == wanted
        team.operator.call(AckEvents(name, [one.id for one in taken]))
    seq = team.seq()
    assert [team.operator.call(TakeEvents(name, wait=0.1)) for name in ("one", "two")] == [[], []]
    assert [one.lag for one in team.operator.call(ListSubscriptions())] == [0, 0] and team.seq() == seq


def test_a_repeated_take_gives_the_first_answer_and_large_events_come_a_few_at_a_time(team):
    bus = consumer(team)
    team.ada.send_many([("lin", letter * 2**20) for letter in "abcde"])
    first = bus.call(TakeEvents("ci", key="k"))
    assert [body[0] for body in bodies(first)] == list("abcd") and bus.call(TakeEvents("ci", key="k")) == first
    assert refusal(bus, TakeEvents("ci", limit=1, key="k")) == "key_reused"
    assert [body[0] for body in bodies(bus.call(TakeEvents("ci")))] == ["e"]


def test_only_its_own_token_consumes_and_only_until_that_is_revoked(team):
    bus = consumer(team, type="report")
    other = team.site.client(team.name, team.operator.create_token("onlooker", "read").token)
    for who, command in [
        (other, TakeEvents("ci")),
        (other, AckEvents("ci", [])),
        (team.zero, TakeEvents("ci")),
        (bus, CreateSubscription("mine")),
        (bus, RemoveSubscription("ci")),
    ]:
        assert refusal(who, command) == "not_allowed"
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(refusal, bus, TakeEvents("ci", wait=30))
        assert team.operator.call(TakeEvents("ci", wait=0.1)) == []  # By now the other is waiting too.
        team.operator.revoke_token(team.name)
        team.operator.create_token(team.name, "read")
        team.ada.report("secret")
        assert waiting.result() == "bad_token"


def test_bad_input_makes_no_subscription(team):
    team.operator.call(CreateSubscription("ci"))
    for code, command in {
        "subscription_exists": CreateSubscription("ci"),
        "invalid_name": CreateSubscription("C I"),
        "unknown_type": CreateSubscription("x", type="reprot"),
        "invalid_request": CreateSubscription("x", type="task, subscription.acked"),
        "unknown_agent": CreateSubscription("x", agent="~subscription"),
        "unknown_event": CreateSubscription("x", since=999),
        "unknown_subscription": TakeEvents("x"),
    }.items():
        assert refusal(team.operator, command) == code


def test_a_dead_letter_is_told_shown_and_retried_from_the_command_line(team):
    team.json("subscription", "create", "ci", "--type", "report", "--max-deliveries", "1")
    lost, _ = team.ada.report("lost"), team.ada.report("next")
    assert team.json("subscription", "take", "ci", "--limit", "1", "--hide-for", "0.001")[0]["id"] == lost.id
    assert "'next'" in team.run("subscription", "take", "ci").stdout
    assert lost.id in team.operator.inbox()[0].text and lost.id in team.run("dead-letters").stdout
    series = Endpoint(team.site).series(team)
    assert (series["sisobus_subscription_lag", "ci"], series["sisobus_dead_letters",]) == (1, 1)
    assert team.json("dead-letters", "retry", "subscription:ci") == {"id": "subscription:ci"}
    assert bodies(team.operator.call(TakeEvents("ci"))) == ["lost"]
    assert team.json("subscription", "ack", "ci", lost.id) == {"acked": 1}
    team.json("subscription", "remove", "ci")
    assert team.json("subscription", "list") == team.operator.dead_letters() == []


def test_a_consumer_hears_that_its_team_was_dissolved(team):
    bus = consumer(team, type="team.dissolved")
    team.operator.dissolve_team(force=True)
    [last] = bus.call(TakeEvents("ci"))
    assert bus.call(AckEvents("ci", [last.id])).acked == 1


def test_the_manuals_examples_run_as_written(shared):
    page = (ROOT / "docs/subscriptions.md").read_text()
    blocks = dict(re.findall(r"```\w+ (\w+)\n(.*?)```", page, re.DOTALL))
    env = shared.env | {"SISOBUS_TEAM": "news"}

    def run(*command):
        return subprocess.check_output(command, env=env, cwd=shared.folder, text=True, timeout=60)

    assert re.search(r"ci +message +- +ci +\d+ +1 +0 +0", run("sh", "-ec", blocks["create"]))
    assert run(sys.executable, "-c", blocks["consume"]) == "operator Build 7 is green.\n"
    assert shared.client("news").call(ListSubscriptions())[0].lag == 0
    assert "message.stored Build 7 is green.\n" in run(sys.executable, "-c", blocks["connect"] + blocks["log"])
    [mail] = shared.client("news").inbox("zero")
    assert run(sys.executable, "-c", blocks["connect"] + blocks["inbox"]) == f"{mail.id} Build 7 is green.\n"
    assert shared.client("news").inbox("zero") == []
