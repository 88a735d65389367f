"""Two installations, linked over TLS. The gate's way is in tests/services, and the crashes in tests/faults."""

import asyncio
import os
import socket
from pathlib import Path

import pytest

from sisobus import NotNow, Refused
from sisobus.domain.links.commands import AcceptLink, Access, ListLinks, RemoveLink
from sisobus.domain.links.protocol import Letter, Pull, Push, Receipt
from sisobus.linking import access
from sisobus.linking.peer import connect
from tests.support.linked import Pair
from tests.support.waiting import until

SERVER, LAPTOP = "labs/zero@server", "top/zero@laptop"

pytestmark = pytest.mark.xdist_group("links")


@pytest.fixture(scope="module")
def _pair(tmp_path_factory):
    with Pair(tmp_path_factory.mktemp("pair"), "tls") as pair:
        yield pair


@pytest.fixture
def pair(_pair):
    for side in (_pair.server, _pair.laptop):
        side.zero.ack(*[message.id for message in side.zero.inbox()])
    return _pair


def test_roots_talk_both_ways_in_one_thread_and_it_is_outside_data(pair):
    server, laptop = pair.server, pair.laptop
    asked = laptop.zero.send(SERVER, "How far is it?")
    laptop.zero.send(SERVER, "I mean the login page.", asked.id)
    question, addition = server.mail(2)
    assert (question.sender, question.outside, addition.reply_to) == (LAPTOP, True, question.id)
    assert "outside data" in server.site.run("inbox", "zero").stdout
    assert "outside=True" in server.site.run("log", "--type", "message.stored").stdout
    assert f"{LAPTOP} (outside data)" in server.zero.orient().sections["Unread mail (2)"]
    server.zero.send(LAPTOP, "Half way.", question.id)
    [answer] = laptop.mail(1)
    assert (answer.sender, answer.reply_to, answer.thread, answer.outside) == (SERVER, asked.id, asked.id, True)
    laptop.zero.send(SERVER, "Good.", answer.id)
    assert server.mail(2)[-1].thread == question.id
    laptop.drained()
    assert (laptop.link().teams, server.link().teams) == (["labs"], ["top"])
    assert f"stored there as {question.id}" in [step.detail for step in laptop.zero.message(asked.id).trail]


def test_what_the_peer_refuses_bounces_and_holds_up_nothing(pair):
    for side, wrong, right in ((pair.laptop, "lab/zero@server", SERVER), (pair.server, "tpo/zero@laptop", LAPTOP)):
        lost = side.zero.send(wrong, "Hello?")
        until(lambda side=side, lost=lost: side.zero.message(lost.id).status == "bounced")
        assert f"Did you mean '{right.partition('/')[0]}'?" in side.mail(1)[0].text


def test_the_servers_digest_reaches_the_top_without_mail_and_once(pair):
    pair.server.operator.add_task("Ship the login page")
    for count in (1, 2):  # Each message ends a poll, whose answer has the digest.
        pair.server.zero.send(LAPTOP, "Ping.", quiet=True)
        pair.laptop.mail(count)
        pair.server.drained()
    lines = [(one.team, one.text, one.outside) for one in pair.laptop.zero.digest(all=True) if "login" in one.text]
    assert lines == [("labs@server", "T1 added: Ship the login page", True)]
    assert len(pair.laptop.zero.inbox()) == 2
    assert "(outside data) T1 added" in pair.laptop.site.run("digest", "--all").stdout
    assert not any(one.outside for one in pair.server.operator.digest(all=True))


def test_the_token_is_only_in_a_private_file(pair):
    home = Path(pair.laptop.site.home.path)
    holding = [path for path in home.rglob("*") if path.is_file() and pair.token.encode() in path.read_bytes()]
    assert [(path.name, os.stat(path).st_mode & 0o777) for path in holding] == [("access.json", 0o600)]


def test_a_link_that_is_refused_says_so_until_it_is_added_again_and_keeps_its_mail(pair):
    pair.server.site.json("link", "accept", "laptop", "--renew")
    until(lambda: pair.laptop.link().state == "refused")
    pair.laptop.zero.send(SERVER, "Still there?")
    doctor = pair.laptop.site.run("doctor")
    assert doctor.returncode == 1 and "refused, with a backlog of 1" in doctor.stdout
    pair.add()
    assert [message.text for message in pair.server.mail(1)] == ["Still there?"]


def test_nothing_is_stored_for_a_link_whose_first_call_fails(pair):
    url, ca = pair.client_env["SISOBUS_URL"], ("--ca-file", pair.client_env["SISOBUS_CA_FILE"])
    add = pair.laptop.site.refusal
    assert add("link", "add", url, *ca, stdin=b"sb._system.wrong")["code"] == "bad_token"
    assert add("link", "add", url, stdin=pair.token.encode())["code"] == "bad_certificate"
    assert pair.server.site.refusal("link", "add", url, *ca, stdin=pair.token.encode())["code"] == "own_installation"
    assert add("link", "add", url, *ca, "--name=twin", stdin=pair.token.encode())["code"] == "link_exists"
    other = pair.server.operator.create_token("reader", "read").token.encode()
    assert "link accept" in add("link", "add", url, *ca, stdin=other)["message"]
    assert "--ca-file" in add("link", "add", url, "--ca-file", __file__, stdin=pair.token.encode())["message"]
    assert pair.laptop.link().name == "server"


@pytest.mark.parametrize(("proven", "kind"), [(True, NotNow), (False, Refused)])
def test_a_host_that_was_known_is_only_away_on_another_network(tmp_path, monkeypatch, proven, kind):
    def offline(*_):
        raise socket.gaierror(socket.EAI_NONAME, "not known")

    async def call():
        async with connect("https://bus.invalid", str(tmp_path), proven) as peer:
            await peer.ask(Push())

    access.keep(str(tmp_path), Access("token"))
    monkeypatch.setattr(socket, "getaddrinfo", offline)
    with pytest.raises(kind, match="not known"):
        asyncio.run(call())


def test_a_peer_reaches_only_its_team_stores_a_letter_once_and_ends_with_its_link(team, new_team):
    other, name = new_team(team.site), f"peer-{team.name}"
    peer = team.site.client(token=team.operator.call(AcceptLink(name, team.name)).token)
    letters = [Letter("m1-ab", "far", team.name, "Hello."), Letter("m2-ab", "far", other.name, "Hello.")]
    first, again = peer.call(Push(letters)), peer.call(Push(letters))
    assert first == again and first.teams == [team.name] and [bool(one.stored) for one in first.receipts] == [1, 0]
    assert (len(team.zero.inbox()), other.zero.inbox()) == (1, [])
    assert [one.name for one in other.zero.call(ListLinks())] == []

    taken, left = team.zero.send_many([(f"far/zero@{name}", "One."), (f"far/zero@{name}", "Two.")])
    pulled = peer.call(Pull())
    assert [one.text for one in pulled.letters] == ["One.", "Two."]
    [digest] = pulled.digests
    pulled = peer.call(Pull([Receipt(taken.id, team.name, "far", "m7-ab")], {team.name: digest.upto}))
    assert ([one.text for one in pulled.letters], pulled.digests) == (["Two."], [])
    assert peer.call(Pull(digests={team.name: "m999999-ab"})).digests == [digest], "as after a restore"

    assert team.operator.call(RemoveLink(name)).bounced == 1
    assert [team.zero.message(one.id).status for one in (taken, left)] == ["sent", "bounced"]
    with pytest.raises(Refused, match="token"):
        peer.call(Pull())
