import asyncio

import pytest

from sisobus.store.sentinel import Sentinels

VIEW = {"ip": "10.0.0.1", "port": 6379, "config-epoch": 1, "flags": "master", "is_odown": False}
VIEW |= {"down-after-milliseconds": 3000, "last-ok-ping-reply": 100, "num-other-sentinels": 2}


def hear(sentinels, *views):
    answers = iter(views)

    async def view_of(client):
        if (view := next(answers)) is None:
            raise TimeoutError
        return view

    sentinels._view_of = view_of
    asyncio.run(sentinels.primary())


@pytest.mark.parametrize(("third", "seconds"), [(VIEW, 4), (None, 15)])
def test_a_replica_that_has_gone_is_waited_for_while_its_sentinel_could_be_electing_it(third, seconds):
    hear(sentinels := Sentinels("redis+sentinel://a,b,c/bus"), VIEW, VIEW, third)
    needed = []
    for replicas, now in ((2, 100), (1, 101), (1, 100 + seconds), (1, 101 + seconds), (2, 200)):
        sentinels.count(replicas, now)
        needed.append(sentinels.in_step)
    assert needed == [2, 2, 2, 1, 2]


def test_a_new_primary_does_not_wait_for_the_old_ones_replicas():
    hear(sentinels := Sentinels("redis+sentinel://a,b,c/bus"), VIEW, VIEW, VIEW)
    sentinels.count(2, 100)
    hear(sentinels, None, *[VIEW | {"ip": "10.0.0.2", "config-epoch": 2}] * 2)
    sentinels.count(1, 101)
    assert sentinels.in_step == 1
