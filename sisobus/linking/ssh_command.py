"""The ssh command of a link, which has the link's key and no other.

ssh goes on to each `IdentityFile` of its config when a key is refused, and no option takes those back. So the
operator's config is only asked for the way to the server, and the ssh that connects reads none.
"""

import os
import re
import shlex
import subprocess
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

from sisobus.client.remote import parse
from sisobus.client.ssh import ONLY_A_PIPE, Server, is_lasting, last_words, no_ssh
from sisobus.domain.errors import NotNow, Refused
from sisobus.domain.links.commands import Access
from sisobus.linking.access import file_for

CONFIG_SECONDS = 10
"""A config can run programs and look up names."""

_OWN = ("BatchMode=yes", "IdentitiesOnly=yes", "IdentityAgent=none", "PreferredAuthentications=publickey")
_WAY_THERE = re.compile(
    "user|hostname|port|addressfamily|bind(address|interface)|connecttimeout|serveralive.*|compression|"
    "proxy(command|usefdpass)|ciphers|macs|(kex|hostkey|casignature)algorithms|hostkeyalias|.*knownhosts.*|"
    "revokedhostkeys|stricthostkeychecking|checkhostip|verifyhostkeydns|nohostauthenticationforlocalhost"
)


def command_for(address: str, folder: str, access: Access) -> list[str]:
    url, given = parse(address), access.ssh or ["ssh"]
    # What comes before ssh, as in `env A=1 ssh`, is kept.
    length = next((at + 1 for at, word in enumerate(given) if os.path.basename(word) == "ssh"), 1)
    program, destination = given[:length], Server(url).destination
    key = file_for(folder, access.private_key or "").replace("%", "%%")
    bare = [*program, "-F", os.devnull, *ONLY_A_PIPE, f"-oIdentityFile={_quoted(key)}", *[f"-o{one}" for one in _OWN]]
    theirs = _settings([*given, *([f"-p{url.port}"] if url.port else [])], destination)
    defaults = _settings(bare, destination)
    if len(defaults["identityfile"]) > 1:
        raise Refused(
            "invalid_setting",
            f"{program[-1]} gives ssh a key of yours, which a link must not have. Name that key in your ssh config "
            "or in SISOBUS_SSH, and run `sisobus link add` again.",
        )
    # Defaults are left unsaid: only then does ssh ask for the type of host key that it already knows.
    options = [
        f"-o{name}={_written(name, values[0])}"
        for name, values in theirs.items()
        if _WAY_THERE.fullmatch(name) and values != defaults[name]
    ]
    for hops in theirs["proxyjump"]:
        options.append(f"-oProxyCommand={_jump([*program, *_config_in(given[length:])], hops)}")
    return [*bare, *options, "--", destination, "link"]


def _settings(ssh: list[str], destination: str) -> defaultdict[str, list[str]]:
    command = [*ssh, "-G", "--", destination]
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=CONFIG_SECONDS)
    except OSError as error:
        raise no_ssh(command, error) from error
    except subprocess.TimeoutExpired as error:
        raise NotNow("ssh_failed", f"`ssh -G {destination}` hangs. Check your ssh config.") from error
    if done.returncode:
        said = last_words(done.stderr)
        kind = Refused if is_lasting(said) else NotNow
        raise kind("ssh_failed", f"ssh failed: {said}. Make `ssh -G {destination}` work.")
    found = defaultdict[str, list[str]](list)
    for line in done.stdout.splitlines():
        name, _, value = os.fsdecode(line).partition(" ")
        found[name].append(value)
    return found


def _written(name: str, value: str) -> str:
    """`ssh -G` prints a value without its quotes, and some with their % tokens already expanded."""
    if name.endswith("command"):
        return value
    if name in ("hostname", "userknownhostsfile"):
        value = value.replace("%", "%%")
    return " ".join(map(_quoted, re.split(" (?=[/~])", value) if name.endswith("file") else [value]))


def _quoted(value: str) -> str:
    return '"' + re.sub(r'["\\]', r"\\\g<0>", value) + '"'


def _config_in(arguments: list[str]) -> Iterator[str]:
    for word, following in pairwise([*arguments, ""]):
        if word.startswith("-F"):
            yield f"-F{word[2:] or following}"


def _jump(ssh: list[str], hops: str) -> str:
    """As ssh itself makes it from ProxyJump. A jump host is entered with the operator's config and keys."""
    earlier, _, last = hops.rpartition(",")
    host, port = re.split(r"(?::(?=[0-9]+$)|$)", last, maxsplit=1)
    words = [*ssh, "-oBatchMode=yes", *([f"-J{earlier}"] if earlier else []), *([f"-p{port}"] if port else [])]
    before, after = (shlex.join(part).replace("%", "%%") for part in (words, ["--", re.sub(r"[][]", "", host)]))
    return f"{before} -W '[%h]:%p' {after}"
