"""The first program of each life: `pane.py RECORD PROGRAM...` notes its start, and becomes the stand-in.

The lock is inherited and ends with the process, so a life that cannot take it has a namesake that still runs.
"""

import fcntl
import json
import os
import sys

record, *program = sys.argv[1:]
starts = os.open("starts.jsonl", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
os.set_inheritable(starts, True)
try:
    fcntl.flock(starts, fcntl.LOCK_EX | fcntl.LOCK_NB)
    alone = True
except BlockingIOError:
    alone = False
offset = os.path.getsize(record) if os.path.exists(record) else 0
start = {"life": os.environ["SISOBUS_LIFE"], "alone": alone, "record": record, "offset": offset}
os.write(starts, json.dumps(start | {"host": os.uname().nodename}).encode() + b"\n")
os.execv(program[0], program)
