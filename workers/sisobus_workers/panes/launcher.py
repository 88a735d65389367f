"""The first program in a pane. It waits for its orders, removes them, and becomes the harness.

That keeps the token and the team's secrets off every command line. It runs without site-packages.
"""

import json
import os
import shutil
import signal
import sys
import time

WAIT_SECONDS = 600
FROM_THE_HOST = ("TERM", "TERM_PROGRAM", "COLORTERM", "SHELL", "USER", "LOGNAME")
"""Not TMUX: with it, an agent's own `tmux` would reach our server, and start processes that belong to nobody."""


def main(path: str) -> None:
    deadline = time.monotonic() + WAIT_SECONDS
    while not os.path.exists(path):
        if time.monotonic() > deadline:
            sys.exit("sisobus did not come back to start this agent.")
        time.sleep(0.01)
    with open(path, "rb") as file:
        orders = json.load(file)
    os.unlink(path)
    os.umask(orders["umask"])
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    env = {name: value for name, value in os.environ.items() if name in FROM_THE_HOST or name.startswith("HERDR_")}
    env |= orders["env"]
    try:
        if account := orders["account"]:
            name, user, group = account
            if os.isatty(0):
                os.fchown(0, user, -1)
            os.initgroups(name, group)
            os.setgid(group)
            os.setuid(user)
        os.chdir(orders["cwd"])
        if "TMUX_TMPDIR" in env:
            os.makedirs(env["TMUX_TMPDIR"], 0o700, exist_ok=True)
        program = orders["command"][0]  # Not `execvpe`, which imports a module that another user may not read.
        os.execve(shutil.which(program, path=env["PATH"]) or program, orders["command"], env)
    except OSError as error:
        sys.exit(f"Could not start {orders['command'][0]}: {error}")


if __name__ == "__main__":
    main(sys.argv[1])
