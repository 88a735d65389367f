"""The first program in a pane. It waits for its orders, removes them, and becomes the harness.

That keeps the token and the team's secrets off every command line. It runs without site-packages.
"""

import json
import os
import signal
import sys
import time

WAIT_SECONDS = 600
FROM_THE_HOST = ("TERM", "TERM_PROGRAM", "COLORTERM", "TMUX", "TMUX_PANE", "SHELL", "USER", "LOGNAME")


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
            os.fchown(0, user, -1)
            os.initgroups(name, group)
            os.setgid(group)
            os.setuid(user)
        os.chdir(orders["cwd"])
        os.execvpe(orders["command"][0], orders["command"], env)
    except OSError as error:
        sys.exit(f"Could not start {orders['command'][0]}: {error}")


if __name__ == "__main__":
    main(sys.argv[1])
