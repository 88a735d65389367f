"""A program that adds a long stretch of the log to the index. In the hub, that would take the interpreter from sends.

It reads its order from standard input, and ends when that closes. What it could not do, it prints.
"""

import asyncio
import gc
import os
import sqlite3
import sys
import threading
from contextlib import aclosing
from pathlib import Path

import msgspec

from sisobus.domain.errors import SisobusError
from sisobus.domain.event import Record
from sisobus.domain.state import Head
from sisobus.store.connection import Store
from sisobus.store.reader import Reader
from sisobus.store.search import tables

BATCH_EVENTS = 20_000
BATCH_BYTES = 16 << 20


class Order(msgspec.Struct, frozen=True):
    url: str
    archive: str | None
    team: str
    path: str
    after: Head
    upto: int


async def fill(order: Order) -> None:
    store, head = Store(order.url, order.archive), order.after
    batch, size = list[Record](), 0
    try:
        async with aclosing(Reader(store, order.team).pages(head.seq, order.upto)) as pages:
            async for page in pages:
                batch += page
                size += sum([len(body) for _, body in page])
                last = page[-1][0]
                if len(batch) >= BATCH_EVENTS or size >= BATCH_BYTES or last.seq == order.upto:
                    # In a thread, or the read of the next page would time out behind a slow disk.
                    if not await asyncio.to_thread(tables.add, Path(order.path), head, batch):
                        return
                    head, batch, size = Head(last.seq, last.commit), [], 0
    finally:
        await store.close()


def _end_with_the_hub() -> None:
    os.read(0, 1)
    os._exit(1)


def main() -> None:
    order = msgspec.json.decode(sys.stdin.buffer.readline(), type=Order)
    threading.Thread(target=_end_with_the_hub, daemon=True).start()
    os.nice(1)  # Behind the hub, but someone may be waiting for it on a busy machine.
    gc.disable()  # Nothing here makes cycles.
    try:
        asyncio.run(fill(order))
    except SisobusError as error:
        sys.stdout.buffer.write(msgspec.json.encode((error.status, error.code, error.message)))
    except sqlite3.Error as error:
        sys.exit(f"The search index of {order.team} failed: {error}")


if __name__ == "__main__":
    main()
