"""What is running in a pane."""

import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

from sisobus_workers.panes.tmux import LivePane

SHELLS = frozenset({"sh", "ash", "bash", "csh", "dash", "fish", "ksh", "mksh", "nu", "pwsh", "tcsh", "zsh"})
TERM_SECONDS = 3


def _alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def tree(pid: int) -> list[psutil.Process]:
    try:
        root = psutil.Process(pid)
        return [process for process in (root, *root.children(recursive=True)) if _alive(process)]
    except psutil.Error:
        return []


def _words(process: psutil.Process) -> list[str]:
    try:
        return process.cmdline()
    except psutil.Error:
        return []


def runs(pid: int, argument: str) -> bool:
    return any(argument in _words(process) for process in tree(pid)[:1])


def is_child(pid: int, parent: int) -> bool:
    with suppress(psutil.Error):
        process = psutil.Process(pid)
        return process.ppid() == parent and _alive(process) and "tmux" in psutil.Process(parent).name()
    return False


def activity(pid: int) -> list[tuple[int, int]] | None:
    """Equal twice only if nothing in the pane ran in between. None if something is running now."""
    with suppress(psutil.Error):
        processes = tree(pid)
        if processes and all(process.status() == psutil.STATUS_SLEEPING for process in processes):
            return [(process.pid, round(sum(process.cpu_times()[:2]) * 100)) for process in processes]
    return None


def _foreground(pid: int) -> int:
    """The process group that gets what is typed at this process's terminal."""
    with suppress(OSError, ValueError):
        if sys.platform == "linux":
            return int(Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[5])
        return int(subprocess.run(["ps", "-o", "tpgid=", "-p", str(pid)], capture_output=True).stdout)
    return -1


def _is_shell(process: psutil.Process) -> bool:
    words = _words(process)
    return bool(words) and os.path.basename(words[0]).lstrip("-") in SHELLS


def is_prompt(words: list[str]) -> bool:
    """Whether a shell with these arguments takes its commands from the terminal, not a script or -c."""
    arguments = iter(words[1:])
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
    return sys.platform != "linux" or os.readlink(f"/proc/{process.pid}/fd/0").startswith(("/dev/pts/", "/dev/tty"))


def _prompts(pid: int) -> list[psutil.Process]:
    """The shells in the pane that would run what is typed now."""
    foreground, found = _foreground(pid), []
    for shell in filter(_is_shell, tree(pid)):
        with suppress(OSError):
            if is_prompt(_words(shell)) and os.getpgid(shell.pid) == foreground and _reads_terminal(shell):
                found.append(shell)
    return found


def has_the_terminal(pid: int) -> bool:
    return _foreground(pid) == pid and not _prompts(pid)


def at_a_shell_prompt(pid: int) -> bool:
    """A prompt with nothing but shells above it. Under a program, it may be an escape that will return."""
    inside = {process.pid for process in tree(pid)}
    with suppress(psutil.Error):
        return any(
            all(_is_shell(above) for above in prompt.parents() if above.pid in inside) for prompt in _prompts(pid)
        )
    return False


def why_ended(pane: LivePane | None) -> str | None:
    if pane is None:
        return "its pane was closed"
    if pane.dead:
        return f"its program exited with status {pane.exit_status}" if pane.exit_status else "its program ended"
    return "its program exited to a shell" if at_a_shell_prompt(pane.pid) else None


def end(processes: list[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.Error):
            process.terminate()
    deadline = time.monotonic() + TERM_SECONDS
    while any(map(_alive, processes)) and time.monotonic() < deadline:
        time.sleep(0.01)
    for process in processes:
        with suppress(psutil.Error):
            process.kill()
