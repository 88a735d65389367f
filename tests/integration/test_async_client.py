import asyncio
import inspect

import pytest

from sisobus import AsyncClient, Client, NotNow, Refused

pytestmark = pytest.mark.anyio


@pytest.fixture
def anyio_backend():
    return "asyncio"


def client(team, name=None, **how):
    return AsyncClient(team.name, team.tokens.get(name), home=team.site.home.path, **how)


def test_both_clients_have_the_same_methods():
    def public(kind):
        return {name for name, _ in inspect.getmembers(kind) if not name.startswith("_")}

    assert public(Client) - public(AsyncClient) == {"call_once"} and public(AsyncClient) <= public(Client)


async def test_many_tasks_share_a_client_and_a_wait_holds_up_none(team):
    async with client(team, "ada") as ada, client(team, "zero") as zero:
        waiting = asyncio.create_task(ada.inbox(wait=60))
        stored = await asyncio.gather(*[ada.report(f"é {number}", key=f"k{number}") for number in range(30)])
        assert await ada.report("é 3", key="k3") == stored[3] and not waiting.done()
        assert (await zero.ack(*[message.id for message in await zero.inbox()])).acked == 30
        await zero.send("ada", "x" * 1_000_000)
        assert [len(message.text) for message in await waiting] == [1_000_000]
        with pytest.raises(Refused, match="has no agent"):
            await ada.send("nobody", "Hello.")


async def test_a_cancelled_wait_takes_no_mail(team):
    async with client(team, "ada") as ada:
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(ada.inbox(wait=60, take=True), 0.2)
        await ada.inbox(wait=0.1)
        stored = team.zero.send("ada", "Still there?")
        team.zero.send("lin", "Stored after any take that the first one woke.")
        assert [message.id for message in await ada.inbox()] == [stored.id]


async def test_it_follows_the_log_through_a_killed_hub(battered, new_team):
    team = new_team(battered)
    async with client(team) as operator:
        events = operator.log(team.seq(), "message.stored", follow=True)
        await operator.send("zero", "Before.")
        assert (await anext(events))["body"] == "Before."
        battered.kill("hub")
        await operator.send("zero", "After.")
        assert (await anext(events))["body"] == "After."


async def test_following_from_now_misses_nothing_that_is_stored_while_the_reader_is_cut_off(team):
    class CutOff(AsyncClient):
        """Its first wait is broken off, and a report is stored before it asks again."""

        missed = None

        async def post(self, path, request, *how):
            if b'"wait"' in request and not self.missed:
                self.missed = team.ada.report("Meanwhile.")
                raise ConnectionResetError
            return await super().post(path, request, *how)

    async with CutOff(team.name, home=team.site.home.path) as reader:
        event = await asyncio.wait_for(anext(reader.log("now", "report", follow=True)), 20)
    assert event["body"] == "Meanwhile."


async def test_with_no_hub_a_write_gives_the_key_to_repeat_it_with(tmp_path):
    with pytest.raises(NotNow) as raised:
        await AsyncClient(home=tmp_path, autostart=False, timeout=0.05).send("zero", "Hello.")
    assert raised.value.key in raised.value.message


def test_a_client_outlives_its_event_loop(team):
    operator = client(team)
    assert [asyncio.run(operator.status()).team for _ in range(2)] == [team.name] * 2


async def test_a_token_that_is_revoked_during_its_wait_is_shown_nothing(team):
    token = team.operator.create_token(f"{team.name}-waiter", "read").token
    async with AsyncClient(team.name, token, home=team.site.home.path) as reader:
        waiting = asyncio.create_task(reader.inbox("zero", wait=60))
        await reader.inbox("zero", wait=0.2)
        team.operator.revoke_token(f"{team.name}-waiter")
        team.ada.report("Not for them.")
        with pytest.raises(Refused, match="token"):
            await waiting
