"""A real sshd on loopback, with keys and settings of its own.

ssh and sshd find the account's real home whatever HOME says. So ssh always gets `-F`, and sshd is told where
every file is and gives each session the scratch environment.
"""

import getpass
import os
import shlex
import shutil
import socket
import subprocess
from pathlib import Path

from tests.support import tools
from tests.support.waiting import until


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        return taken.getsockname()[1]


class Sshd:
    """`with Sshd(folder, server.env) as sshd`: its sessions get that environment, which must have a scratch HOME.

    A client needs `SISOBUS_SSH=sshd.ssh(sshd.key("me"))`, and reaches it as `sshd.destination`.
    """

    host = "server"
    """An alias in the clients' config, which supplies the address and the port."""

    def __init__(self, folder, env):
        self.program = tools.need(shutil.which("sshd", path="/usr/sbin:/usr/local/sbin"), "sshd is not installed")
        self.folder, self.env, self.port, self.user = Path(folder), env, free_port(), getpass.getuser()
        self.destination = f"{self.user}@{self.host}"
        self.authorized_keys, self.log = self.folder / "authorized_keys", self.folder / "sshd.log"
        self.folder.mkdir(parents=True, exist_ok=True)
        self.authorized_keys.touch()
        self.key("host", authorised=False)
        (self.folder / "known_hosts").write_text(f"{self.host} {self.public_key('host')}\n")
        self._configure()

    def _configure(self):
        # sshd starts a session in the real home. The shell leaves it.
        home = Path(self.env["HOME"])
        for name in (".bashrc", ".zshenv"):
            (home / name).write_text('[ -n "$SSH_CONNECTION" ] && [ -z "$LEFT_HOME" ] && export LEFT_HOME=1 && cd\n')
        variables = {"BASH_ENV": home / ".bashrc"} | self.env
        (self.folder / "sshd_config").write_text(f"""
            ListenAddress 127.0.0.1:{self.port}
            HostKey "{self.folder}/host"
            AuthorizedKeysFile "{self.authorized_keys}"
            PidFile none
            StrictModes no
            UsePAM no
            PasswordAuthentication no
            KbdInteractiveAuthentication no
            PermitUserRC no
            MaxStartups 100
            SetEnv {" ".join(f'"{name}={value}"' for name, value in variables.items())}
        """)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *error):
        self.stop()

    def start(self):
        if os.getuid() == 0:
            os.makedirs("/run/sshd", 0o755, exist_ok=True)  # Root's sshd needs this empty folder, as its service does.
        self.log.write_text("")
        command = [self.program, "-D", "-f", self.folder / "sshd_config", "-E", self.log]
        self.process = subprocess.Popen(command, env={}, stdin=subprocess.DEVNULL)
        until(lambda: "Server listening" in self.log.read_text() or self.process.poll() is not None)
        assert self.process.poll() is None, self.log.read_text()

    def stop(self):
        """Sessions that are open go on."""
        self.process.terminate()
        self.process.wait()

    def key(self, name, authorised=True):
        """Make a key, and return its path. An authorised one has a shell."""
        path = self.folder / name
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", name, "-f", path], check=True)
        if authorised:
            self.authorise(self.public_key(name))
        return path

    def public_key(self, name):
        return (self.folder / f"{name}.pub").read_text().strip()

    def authorise(self, line):
        with self.authorized_keys.open("a") as file:
            file.write(f"{line.strip()}\n")

    def ssh(self, key=None):
        """The value for SISOBUS_SSH. With no key, ssh has only one that it is given with `-i`."""
        config = self.folder / f"{Path(key).name if key else 'keyless'}.ssh_config"
        config.write_text(f"""
            HostName 127.0.0.1
            Port {self.port}
            HostKeyAlias {self.host}
            IdentityFile "{key or "none"}"
            IdentitiesOnly yes
            IdentityAgent none
            UserKnownHostsFile "{self.folder}/known_hosts"
            GlobalKnownHostsFile /dev/null
            StrictHostKeyChecking yes
            UpdateHostKeys no
            KexAlgorithms curve25519-sha256
            BatchMode yes
        """)
        return shlex.join(["ssh", "-F", str(config)])

    def run(self, key, command, stdin=b""):
        words = [*shlex.split(self.ssh(key)), "-T", self.destination, command]
        return subprocess.run(words, input=stdin, capture_output=True, timeout=60)
