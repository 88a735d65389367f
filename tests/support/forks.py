"""Runs `sisobus` commands in forks of a process that has done their imports, which are most of what one costs.

Of the product it loads only what every command loads, and two schemas that register nothing, so a command
that lacks an import still fails. Any other program is started in the ordinary way.
"""

import gc
import importlib
import json
import os
import select
import signal
import socket
import subprocess
import sys
import tempfile
import traceback
from contextlib import ExitStack, contextmanager

_LOADED = ("sisobus.__main__", "sisobus.cli.main", "sisobus.config.settings", "sisobus.config.team_file", "yaml")
SECONDS = 120


@contextmanager
def server(env, path=None):
    """Yields the path of its socket."""
    with ExitStack() as stack:
        path = path or f"{stack.enter_context(tempfile.TemporaryDirectory())}/forks.sock"
        command = [sys.executable, "-P", "-m", __name__, path]
        process = stack.enter_context(
            subprocess.Popen(command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True)
        )
        assert process.stdout.readline() == b"ready\n"
        yield path


def run(path, words, stdin, env, cwd):
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(SECONDS)
        connection.connect(path)
        _send(connection, [list(map(os.fsdecode, words)), stdin.decode("latin-1"), env, os.fsdecode(cwd)])
        code, *outputs = _receive(connection)
    return subprocess.CompletedProcess(words, code, *[output.encode("latin-1").decode() for output in outputs])


def _send(connection, value):
    connection.sendall(json.dumps(value).encode())
    connection.shutdown(socket.SHUT_WR)


def _receive(connection):
    with connection.makefile("rb") as stream:
        return json.load(stream)


def _fork(work, *arguments):
    if pid := os.fork():
        return pid
    try:
        work(*arguments)
        os._exit(0)
    except BaseException:  # noqa: BLE001 - a fork must not return into its parent's loop
        traceback.print_exc()
        os._exit(1)


def _become(words, env, cwd, files):
    for number, file in enumerate(files):
        os.dup2(file.fileno(), number)
    os.closerange(3, 64)
    os.chdir(cwd)
    if words[0] != "sisobus":
        for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(ignored_by_python, signal.SIG_DFL)
        os.execvpe(words[0], words, env)
    os.environ.clear()
    os.environ.update(env)
    sys.argv = words
    sys.modules["sisobus.__main__"].main()


def _answer(connection):
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    words, stdin, env, cwd = _receive(connection)
    with ExitStack() as stack:
        files = [stack.enter_context(tempfile.TemporaryFile()) for _ in range(3)]
        os.pwrite(files[0].fileno(), stdin.encode("latin-1"), 0)
        _, status = os.waitpid(_fork(_become, words, env, cwd, files), 0)
        for file in files:
            file.seek(0)
        _send(connection, [os.waitstatus_to_exitcode(status), *[file.read().decode("latin-1") for file in files[1:]]])


def _serve(path):
    gc.disable()
    for name in _LOADED:
        importlib.import_module(name)
    tempfile.gettempdir()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    with socket.create_server(path, family=socket.AF_UNIX) as listener:
        print("ready", flush=True)
        # Its input closes when its starter is done or dead.
        while 0 not in select.select([listener, 0], [], [])[0]:
            with listener.accept()[0] as connection:
                _fork(_answer, connection)
    os.killpg(0, signal.SIGKILL)  # Its own group: itself, and any command that a failed test left waiting.


if __name__ == "__main__":
    _serve(sys.argv[1])
