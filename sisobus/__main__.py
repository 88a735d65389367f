"""The `sisobus` process. Agents run it for every message, so it spends no time on collecting or tearing down."""

import gc
import os
import sys


def main() -> None:
    gc.disable()
    for name in ("stdin", "stdout", "stderr"):
        if getattr(sys, name) is None:  # The caller closed it. A socket must not get its number.
            setattr(sys, name, open(os.devnull, "r+"))  # noqa: SIM115
    from sisobus.cli.main import run

    gc.freeze()
    gc.enable()
    code = run()
    for stream in (sys.stdout, sys.stderr):
        stream.flush()
    os._exit(code)


if __name__ == "__main__":
    main()
