"""Namespaces whose only network is loopback and whose only processes are ours, where the system has them."""

import fcntl
import os
import socket
import struct
import subprocess
import sys

UNSHARE = ["unshare", "-np", "--mount-proc", "--fork", "--kill-child", *(["-c", "--keep-caps"] if os.getuid() else [])]
MARK = "BENCHMARK_ISOLATED"


def inside():
    return MARK in os.environ


def enter():
    """Start this program again inside the namespaces, and return True there. Return False if there are none."""
    if inside():
        with socket.socket() as control:
            fcntl.ioctl(control, 0x8914, struct.pack("16sH22x", b"lo", 0x41))  # SIOCSIFFLAGS: up and running.
        return True
    try:
        subprocess.run([*UNSHARE, "true"], capture_output=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        return False
    # The shell stays as process 1, to reap the daemons that end.
    command = [*UNSHARE, "sh", "-c", '"$@"; exit $?', "init", sys.executable, *sys.orig_argv[1:]]
    return os.execvpe(command[0], command, os.environ | {MARK: "1"})
