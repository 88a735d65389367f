"""Stands in for systemctl, loginctl, launchctl and crontab, by the name that it is run under. It stays inside HOME."""

import os
import plistlib
import re
import shlex
import subprocess
import sys
from pathlib import Path

HOME = Path(os.environ["HOME"])


def start(command, env):
    with (HOME / "journal").open("a") as log:
        how = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log, "start_new_session": True}
        return subprocess.Popen(command, env={"HOME": str(HOME)} | env, **how).pid


def stop(name):
    import psutil

    if (record := HOME / f"{name}.pid").exists():
        pid = int(record.read_text())
        record.unlink()
        if psutil.pid_exists(pid) and (process := psutil.Process(pid)).status() != "zombie":
            process.terminate()
            while process.is_running() and process.status() != "zombie":
                psutil.wait_procs([process], 0.05)


def systemctl(verb, *units):
    for unit in units if verb in ("start", "restart", "stop") else ():
        stop(unit)
        if verb != "stop":
            text = (HOME / ".config/systemd/user" / unit).read_text().replace("%%", "%")
            env = dict(shlex.split(line)[0].split("=", 1) for line in re.findall("^Environment=(.*)", text, re.M))
            command = shlex.split(re.search("^ExecStart=:?(.*)", text, re.M)[1])
            (HOME / f"{unit}.pid").write_text(str(start(command, env)))


def launchctl(verb, target, path=None):
    label = target.split("/")[2:]
    if verb == "bootstrap":
        job = plistlib.loads(Path(path).read_bytes())
        pid = start(job["ProgramArguments"] if job.get("RunAtLoad") else ["true"], job["EnvironmentVariables"])
        (HOME / f"{job['Label']}.pid").write_text(str(pid))
    elif verb == "bootout":
        stop(*label)
    elif label and not (HOME / f"{label[0]}.pid").exists():
        sys.exit("Could not find service")


def crontab(option):
    table = HOME / "crontab"
    if option == "-":
        table.write_bytes(sys.stdin.buffer.read())
    elif (HOME / "unreadable").exists():
        sys.exit("crontab: Permission denied")
    elif table.exists():
        sys.stdout.buffer.write(table.read_bytes())
    else:
        sys.exit("no crontab for you")


def loginctl(verb, *words):
    print(f"Linger={'yes' if (HOME / 'may-linger').exists() else 'no'}")


if __name__ == "__main__":
    program, *words = sys.argv[1:]
    assert "--system" not in words
    with (HOME / "calls").open("a") as calls:
        print(program, *(words := [word for word in words if not word.startswith("--")]), file=calls)
    globals()[program](*words)
