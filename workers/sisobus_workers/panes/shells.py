"""Who would get what is typed in a pane. A shell would run it."""

import os
import subprocess
import sys
from contextlib import suppress

import psutil

from sisobus_workers.panes.processes import linux_stat, words

SHELLS = frozenset(
    {"sh", "ash", "bash", "rbash", "csh", "dash", "elvish", "fish", "ksh", "mksh", "nu", "pwsh", "tcsh", "zsh"}
)


def foreground(pid: int) -> int:
    """The process group that gets what is typed at this process's terminal."""
    with suppress(OSError, ValueError):
        if sys.platform == "linux":
            return int(linux_stat(pid)[5])
        return int(subprocess.run(["ps", "-o", "tpgid=", "-p", str(pid)], capture_output=True).stdout)
    return -1


def _in_the_foreground(process: psutil.Process) -> bool:
    with suppress(OSError):
        return os.getpgid(process.pid) == foreground(process.pid)
    return False


def _is_shell(process: psutil.Process) -> bool:
    return any(os.path.basename(word).lstrip("-") in SHELLS for word in words(process)[:1])


def is_prompt(command: list[str]) -> bool:
    """Whether a shell with these arguments takes its commands from standard input, not a script or -c."""
    arguments = iter(command[1:])
    for word in arguments:
        short = word[1:] if word[:1] in "-+" and not word.startswith("--") else ""
        if word in ("--rcfile", "--init-file") or short[-1:] in ("o", "O"):
            next(arguments, None)
        elif "s" in short:
            return True
        elif word[:1] not in "-+":
            return False
    return True


def _reads_terminal(process: psutil.Process) -> bool:
    """False for the shell in `curl ... | sh`. Only Linux tells; elsewhere, assume the worse."""
    with suppress(OSError):
        return sys.platform != "linux" or os.readlink(f"/proc/{process.pid}/fd/0").startswith(("/dev/pts/", "/dev/tty"))
    return False


def _prompts(tree: list[psutil.Process]) -> list[psutil.Process]:
    """Each is judged on its own terminal, since a program such as `script` passes keys on to an inner one."""
    return [p for p in tree if _is_shell(p) and is_prompt(words(p)) and _in_the_foreground(p) and _reads_terminal(p)]


def has_the_terminal(tree: list[psutil.Process]) -> bool:
    return bool(tree) and _in_the_foreground(tree[0]) and not _prompts(tree)


def at_a_shell_prompt(tree: list[psutil.Process]) -> bool:
    """A prompt with nothing but shells above it. Under a program, it may be an escape that will return."""
    with suppress(psutil.Error):
        return any(all(_is_shell(above) for above in prompt.parents() if above in tree) for prompt in _prompts(tree))
    return False


def would_follow(process: psutil.Process) -> bool:
    """Whether a prompt gets this process's terminal when it ends."""
    with suppress(psutil.Error):
        return any(
            _is_shell(above) and is_prompt(words(above)) and _reads_terminal(above) for above in process.parents()[:2]
        )
    return False
