"""Made-up transcripts of Claude Code. 500 MB is about 550 files, 170,000 lines and 49,000 requests."""

import json
import random
import uuid
from datetime import UTC, datetime, timedelta

FILE_BYTES = 910_000
MODELS = ("claude-sonnet-4-5-20250929", "claude-opus-4-5-20251101", "claude-haiku-4-5-20251001")
CODE = 'def total(cart):\n    """The sum, in \u20ac."""\n    return sum(line["price"] for line in cart.lines)\n\n'
EVERY_ROW = {
    "userType": "external",
    "entrypoint": "cli",
    "cwd": "/home/dev/shop",
    "version": "2.1.358",
    "gitBranch": "main",
}


def _turn(chance, session, at):
    def row(type, message, **more):
        parent, own = (str(uuid.UUID(int=chance.getrandbits(128))) for _ in range(2))
        stamp = at.isoformat(timespec="milliseconds").replace("+00:00", "Z")
        first = {"parentUuid": parent, "isSidechain": False, "type": type, "message": message}
        return first | {"uuid": own, "timestamp": stamp, **more, "sessionId": session} | EVERY_ROW

    id, output = f"{chance.getrandbits(96):024x}", (CODE * 400)[: int(min(chance.expovariate(1 / 3700), 40_000))]
    usage = {
        "input_tokens": chance.randrange(20),
        "cache_creation_input_tokens": (written := chance.randrange(5000)),
        "cache_read_input_tokens": chance.randrange(150_000),
        "output_tokens": chance.randrange(1, 2000),
        "server_tool_use": {"web_search_requests": 0, "web_fetch_requests": 0},
        "service_tier": "standard",
        "cache_creation": {"ephemeral_1h_input_tokens": 0, "ephemeral_5m_input_tokens": written},
        "speed": "standard",
    }
    reply = {"id": f"msg_{id}", "role": "assistant", "model": chance.choice(MODELS), "usage": usage}
    reply |= {"type": "message", "stop_reason": "tool_use", "stop_sequence": None}
    call = {"type": "tool_use", "id": f"toolu_{id}", "name": "Read", "input": {"file_path": "/home/dev/shop/cart.py"}}
    for block in [*[{"type": "text", "text": "I will look at the cart next. " * 5}] * chance.choice((1, 1, 2)), call]:
        yield row("assistant", reply | {"content": [block]}, requestId=f"req_{id}")
    result = {"type": "tool_result", "tool_use_id": call["id"], "content": output}
    yield row("user", {"role": "user", "content": [result]}, toolUseResult={"file": {"content": output}})


def append(path, size, seed, at=None):
    """Gives the output tokens that it added."""
    chance, at, outputs = random.Random(seed), at or datetime.now(UTC), 0
    with path.open("a") as file:
        while size > 0:
            rows = list(_turn(chance, path.stem, at))
            outputs += rows[0]["message"]["usage"]["output_tokens"]
            size -= file.write("".join(f"{json.dumps(row, separators=(',', ':'))}\n" for row in rows))
    return outputs


def write(folder, size):
    folder.mkdir(parents=True)
    began = datetime(2026, 9, 1, tzinfo=UTC)
    return sum(
        append(folder / f"{uuid.UUID(int=number)}.jsonl", FILE_BYTES, number, began + timedelta(hours=number))
        for number in range(size // FILE_BYTES)
    )
