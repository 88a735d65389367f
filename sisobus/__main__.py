"""The `sisobus` process. Agents run it for every message, so it spends no time on collecting or tearing down."""

import gc
import os
import sys


def main() -> None:
    gc.disable()
    from sisobus.cli.main import run

    gc.freeze()
    gc.enable()
    code = run()
    for stream in (sys.stdout, sys.stderr):
        stream.flush()
    os._exit(code)


if __name__ == "__main__":
    main()
