"""A full disk and a Redis out of memory: writes are refused by name, reads go on, and all recovers by itself."""

import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from sisobus.domain.errors import NotNow
from tests.support import tools
from tests.support.installation import Installation
from tests.support.own_redis import external as external
from tests.support.waiting import until


class Sender:
    def __init__(self, site):
        self.bus, self.stored = site.client("labs", timeout=2), []
        site.client().new_team("labs")

    def refusal(self, size=10):
        """Of a new message. It is repeated under its key until it is stored."""
        text = f"{len(self.stored)} {'x' * size}"
        try:
            self.bus.send("zero", text, key=f"{len(self.stored)}-{size}")
        except NotNow as error:
            return error
        self.stored.append(text)
        return None

    def has_all(self):
        with suppress(NotNow):
            return [mail.text for mail in self.bus.inbox("zero", limit=10_000)] == self.stored


def fill(path):
    with suppress(OSError), open(path, "ab", buffering=0) as file:
        while True:
            file.write(bytes(4096))


def on_a_small_disk(folder):
    filler = folder / "disk/filler"
    with Installation(folder, "disk/data", SISOBUS_DELIVERY_WORKERS="1") as site:
        sender = Sender(site)
        [redis] = site.pids("redis")
        until(lambda: os.path.exists(site.home.file("redis", "ballast")))

        fill(filler)  # Another program takes all that is left, and would take any more.
        assert until(sender.refusal).code == "disk_full"
        fill(filler)
        assert sender.has_all() and site.pids("redis") == [redis]
        assert "is full" in site.run("doctor").stdout
        assert site.json("backup", str(folder / "b.zip"))["events"]["labs"] > len(sender.stored)

        site.kill()  # And the machine starts again, with its disk still full.
        site.json("up")
        assert until(sender.refusal).code == "disk_full" and sender.has_all()
        filler.unlink()
        until(lambda: not sender.refusal())

        filler.write_bytes(bytes(8 << 20))  # Now the log itself takes the rest, faster than the hub looks.
        while not (error := sender.refusal(1_000_000)):
            pass
        assert error.code == "disk_full"
        filler.unlink()
        until(lambda: not sender.refusal(1_000_000))
        assert sender.has_all() and site.json("replay")["matched"]


def test_a_full_disk(tmp_path):
    (tmp_path / "disk").mkdir()
    mounted = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o size=24m small disk && exec "$@"', "sh"]
    tools.need(not subprocess.call(["env", *mounted, "true"], cwd=tmp_path), "no tmpfs can be mounted in a namespace")
    env = os.environ | {"PYTHONPATH": str(tools.ROOT)}
    assert subprocess.call([*mounted, sys.executable, __file__], cwd=tmp_path, env=env, timeout=200) == 0


def test_redis_out_of_memory(external, own):
    url, server = external
    own.env["SISOBUS_REDIS_URL"] = url
    own.json("up")
    sender, agent = Sender(own), own.stand_in("labs", "bo")
    server.config_set("maxmemory", server.info()["used_memory"] + (4 << 20))
    while not sender.refusal(100_000):
        pass
    server.config_set("maxmemory", 1 << 20)  # What a refused write leaves in buffers comes and goes.
    assert "memory" in sender.refusal().message and sender.has_all()
    with pytest.raises(NotNow, match="memory"):
        sender.bus.add_agent("cy")
    assert "maxmemory" in own.run("doctor").stdout

    server.config_set("maxmemory", 0)
    until(lambda: not sender.refusal(100_000))
    sender.bus.send("bo", "Delivered.")
    until(lambda: agent.texts() == ["Delivered."])
    assert sender.has_all() and own.json("replay")["matched"]
    own.json("down")


if __name__ == "__main__":
    on_a_small_disk(Path.cwd())
