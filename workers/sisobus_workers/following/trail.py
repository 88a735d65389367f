"""The ids of every conversation that a life has had, a line each, in the words of a hook's JSON.

Claude Code's hook and pi's extension write it, also while the hub is down. For Codex, each look at it does.
"""

import json
import os
import re
from contextlib import suppress


def path_of(scratch: str) -> str:
    return f"{scratch}.trail"


def read(scratch: str) -> list[str]:
    with suppress(FileNotFoundError), open(path_of(scratch), errors="replace") as file:
        return list(dict.fromkeys(re.findall(r'"session_id": ?"([\w-]{1,100})"', file.read())))
    return []


def add(scratch: str, sessions: list[str]) -> None:
    if new := sorted({*sessions} - {*read(scratch)}):
        # The folder may be another user's, who could have put a link there.
        with open(
            os.open(path_of(scratch), os.O_WRONLY | os.O_APPEND | os.O_CREAT | os.O_NOFOLLOW, 0o600), "a"
        ) as file:
            file.writelines(f"{json.dumps({'session_id': session})}\n" for session in new)
