"""The store's suite runs on two real servers: Debian's Redis 7 and conda-forge's Valkey."""

import asyncio
import os
import shutil

import pytest

from sisobus.config.home import Home
from sisobus.config.settings import Settings
from sisobus.domain.command import Caller
from sisobus.domain.installation.commands import NewTeam
from sisobus.domain.messages.commands import SendMany
from sisobus.domain.teams.commands import FoundTeam
from sisobus.hub.bus import THE_OPERATOR, Bus
from sisobus.store import lease
from sisobus.store.connection import Store
from sisobus.store.embedded import EmbeddedServer
from tests.support import tools


@pytest.fixture(params=["redis-7", "valkey"])
def program(request):
    if request.param == "valkey":
        return tools.need(tools.conda("valkey-server"), "conda-forge's Valkey is not installed; run `make test`")
    return tools.need(tools.redis_7(), "no Redis 7 is on PATH; Debian 12's redis-server is one")


class Rig:
    """An embedded server and the hub's write path, in the test's own process."""

    def __init__(self, program, folder):
        self.home = Home(folder)
        self.home.create()
        self.notes = []
        self.store = Store(Settings().store_url(self.home))
        self.server = EmbeddedServer(program, self.home, self.store, self.notes.append)
        self.aof = self.server.folder / "appendonlydir/appendonly.aof.1.incr.aof"
        self.bus = None

    async def start(self):
        await self.server.start()
        holder = lease.holder_for(self.home, os.urandom(4).hex())
        await lease.take(self.store, holder)
        self.bus = Bus(self.home, self.store, holder, 3)
        await self.bus.open("operator token", "worker token")

    async def found(self, team):
        await self.bus.write(self.bus.writer(team), FoundTeam(), THE_OPERATOR)
        await self.bus.write(self.bus.system, NewTeam(team), THE_OPERATOR)

    async def stop(self):
        if self.bus:
            await self.bus.close()
        self.bus = None
        await self.server.stop()
        await self.store.close()

    def forget(self):
        shutil.rmtree(self.home.file("derived"))

    async def write(self, command, who=THE_OPERATOR, team="labs"):
        return (await self.bus.write(self.bus.writer(team), command, who)).events

    async def send(self, *texts, key=None):
        return await self.write(SendMany([("zero", text) for text in texts], key=key), Caller("operator", "operator"))

    async def texts(self):
        reader = self.bus.writer("labs").reader
        return [body.decode() async for page in reader.pages(0, await reader.last_seq()) for _, body in page if body]

    async def state(self, team="labs"):
        return await self.bus.writer(team).settled()


@pytest.fixture
def run():
    with asyncio.Runner() as runner:
        yield runner.run


@pytest.fixture
def rig(program, tmp_path, run):
    rig = Rig(program, tmp_path)
    run(rig.start())
    run(rig.found("labs"))
    yield rig
    run(rig.stop())
    shutil.rmtree(rig.home.run)
