"""What `codex queue` does, but with the text on a pipe: a command line is short, and anyone can read it."""

import os
import subprocess
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from typing import Any

import msgspec
import psutil

SECONDS = 5

Call = Callable[[str, dict[str, object]], Any]


def add(codex: psutil.Process, thread: str, text: str) -> None:
    mail = {"input": [{"type": "text", "text": text}], "clientUserMessageId": os.urandom(16).hex()}
    with _app_server(codex) as call:
        call("thread/queue/add", {"threadId": thread, **mail})


def remove(codex: psutil.Process, thread: str, ids: list[str]) -> None:
    """The queue outlives its process and is paused by Esc, so it can hold mail that we have given up on."""
    with _app_server(codex) as call:
        for entry in call("thread/queue/list", {"threadId": thread})["data"]:
            if any(f"[sisobus {id} " in part.get("text", "") for part in entry["input"] for id in ids):
                call("thread/queue/delete", {"threadId": thread, "queuedSubmissionId": entry["id"]})


@contextmanager
def _app_server(like: psutil.Process) -> Iterator[Call]:
    """The pane's own Codex, with its environment and its user, so it finds the same queue."""
    other, numbers = like.uids().real != os.getuid(), count(1)
    with subprocess.Popen(
        [like.exe(), "app-server"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        cwd=like.cwd(),
        env=like.environ(),
        user=like.uids().real if other else None,
        group=like.gids().real if other else None,
        extra_groups=[] if other else None,
    ) as server:

        def tell(message: dict[str, object]) -> None:
            assert server.stdin
            server.stdin.write(msgspec.json.encode(message) + b"\n")
            server.stdin.flush()

        def call(method: str, params: dict[str, object]) -> Any:
            tell({"id": (id := next(numbers)), "method": method, "params": params})
            answers = (msgspec.json.decode(line, type=dict[str, Any]) for line in server.stdout or ())
            answer = next((answer for answer in answers if answer.get("id") == id), {})
            if "result" not in answer:
                raise ConnectionError(f"Codex refused {method}: {answer.get('error', 'it gave no answer')}")
            return answer["result"]

        (timer := threading.Timer(SECONDS, server.kill)).start()
        try:
            client = {"name": "sisobus", "version": "1"}
            call("initialize", {"clientInfo": client, "capabilities": {"experimentalApi": True}})
            tell({"method": "initialized"})
            yield call
        finally:
            timer.cancel()
            server.kill()
