"""Two linked installations, either of which dies with mail on its way. sshd's turn is in tests/services."""

import os
import signal

import pytest

from tests.support.linked import Pair, survives_a_kill
from tests.support.waiting import until


@pytest.fixture
def pair(tmp_path):
    with Pair(tmp_path, "tls") as pair:
        yield pair


@pytest.mark.parametrize("victim", ["laptop", "server"])
def test_mail_arrives_once_and_in_order_when_a_side_is_killed_mid_message(pair, victim):
    survives_a_kill(pair, getattr(pair, victim))


def test_an_absent_peer_costs_no_event_and_gets_its_mail_when_it_is_back(pair):
    laptop, server = pair.laptop, pair.server
    server.site.json("down")
    sent = laptop.zero.send("labs/zero@server", "Whenever.")
    until(lambda: laptop.link().state == "away")
    laptop.site.json("down")
    laptop.site.json("up")
    until(lambda: laptop.link().state == "away")
    assert (laptop.operator.status().seq, laptop.link().backlog) == (sent.seq, 1)
    assert laptop.link().last_contact is not None
    server.site.json("up")
    assert [message.text for message in server.mail(1)] == ["Whenever."]


def test_a_connection_that_falls_silent_is_noticed(pair):
    until(lambda: pair.server.link().state == "connected")
    [hub] = pair.server.site.pids("hub")
    os.kill(hub, signal.SIGSTOP)
    try:
        pair.laptop.zero.send("labs/zero@server", "Anyone?")
        until(lambda: pair.laptop.link().state == "away", 60)
    finally:
        os.kill(hub, signal.SIGCONT)
    pair.laptop.drained()
    assert [message.text for message in pair.server.zero.inbox()] == ["Anyone?"]
