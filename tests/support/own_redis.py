"""A Redis that the hub does not run, and knows only by its URL."""

import asyncio
import tempfile

import pytest
import redis

from sisobus.config.home import Home
from sisobus.config.settings import Settings
from sisobus.store.connection import Store
from sisobus.store.embedded import EmbeddedServer
from tests.support import tools


@pytest.fixture
def external():
    """Its URL, and a client."""
    with tempfile.TemporaryDirectory() as folder, asyncio.Runner() as runner:
        (home := Home(folder)).create()
        store = Store(Settings().store_url(home))
        server = EmbeddedServer(tools.server(), home, store, print)
        runner.run(server.start())
        with redis.Redis.from_url(store.url) as client:
            yield store.url, client
        runner.run(server.stop())
        runner.run(store.close())
