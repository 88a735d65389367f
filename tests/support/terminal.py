import os
import subprocess
import threading
from contextlib import contextmanager, suppress


@contextmanager
def at_a_terminal(command, env):
    """Someone runs this command at a terminal, and sits there until the block ends."""
    master, slave = os.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), slave)
    client = subprocess.Popen(command, env=env | {"TERM": "xterm-256color"}, start_new_session=True, **streams)
    os.close(slave)

    def look():
        with suppress(OSError), open(master, "rb", buffering=0) as terminal:
            while terminal.read(1 << 16):
                pass

    threading.Thread(target=look, daemon=True).start()
    try:
        yield
    finally:
        client.kill()
        client.wait()
