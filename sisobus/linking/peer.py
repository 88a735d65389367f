"""A connection to a linked installation: HTTP over TLS, or the same calls through its ssh gate."""

import asyncio
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import IO, TypeVar, cast

import msgspec
from msgspec import Raw

from sisobus.client.async_session import AsyncSession
from sisobus.client.attempts import Attempts
from sisobus.client.ssh import SSH_FAILED, is_lasting, last_words, no_ssh
from sisobus.domain import limits
from sisobus.domain.command import Command
from sisobus.domain.errors import Denied, NotNow, Refused, SisobusError, Unauthenticated
from sisobus.linking import access as secrets
from sisobus.linking.frames import Answered, Asked, Route, parting_error
from sisobus.linking.ssh_command import command_for

R = TypeVar("R")

ANSWER_SECONDS = 20
"""Shorter notices a dead connection sooner; longer lets a large message cross a poorer line."""

_AGAIN = "Run `sisobus link add` again."
_AGAIN_WITH_FILE = f"{_AGAIN} If sshd there does not read ~/.ssh/authorized_keys, give --authorized-keys."


class Peer(AsyncSession):
    proven = True
    """The address has worked before."""

    async def ask(self, command: Command[R]) -> R:
        """Once. Whoever keeps the link up has a better way to wait than a client's."""
        try:
            return await self._try(Attempts(command, None, self.timeout))
        except Refused as error:
            raise self._for_a_link(error) from error
        except NotNow as error:
            if str(self.url) not in error.message:  # Or "the hub" would be taken for this machine's.
                error.message = f"At {self.url}: {error.message}"
            raise

    def _for_a_link(self, error: Refused) -> SisobusError:
        """A client's advice is about its own settings, which a link does not use."""
        if isinstance(error, Unauthenticated):
            return Refused(error.code, f"{self.url} does not accept this link's token or key. {_AGAIN}")
        if isinstance(error, Denied):
            return Refused(error.code, "That token is not a link's. `sisobus link accept NAME` there makes one.")
        if error.code == "unknown_host" and self.proven:  # As it is for a laptop with no network, or off its VPN.
            return NotNow(error.code, f"The host in {self.url} is not known on this network.")
        if error.code == "invalid_setting" and self.ca_file:
            return Refused(error.code, "--ca-file holds no certificate in PEM form. Give the server's, or its CA's.")
        return Refused(error.code, error.message.replace("set SISOBUS_CA_FILE", "run `link add` with --ca-file set"))


class _GatePeer(Peer):
    def __init__(self, address: str, ssh: asyncio.subprocess.Process, complaints: IO[bytes]) -> None:
        super().__init__(url=address, timeout=ANSWER_SECONDS)
        self._ssh, self._complaints = ssh, complaints
        self._open: dict[str, asyncio.Future[Answered]] = {}
        self.listening = asyncio.create_task(self._listen())

    async def post(self, path: str, request: bytes, seconds: float, first: bool = True) -> tuple[int, bytes]:
        assert self._ssh.stdin is not None
        route = cast(Route, path.removeprefix("/v1/"))
        answer = self._open[route] = asyncio.get_running_loop().create_future()
        self._ssh.stdin.write(msgspec.json.encode(Asked(route, Raw(request))) + b"\n")
        await asyncio.wait([answer, self.listening], timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        if answer.done():
            return answer.result().status, bytes(answer.result().answer)
        raise self.listening.result() if self.listening.done() else TimeoutError

    async def _listen(self) -> SisobusError:
        """Until ssh ends. Then it gives the reason."""
        assert self._ssh.stdout is not None
        try:
            while line := await self._ssh.stdout.readline():
                with suppress(msgspec.DecodeError, UnicodeError, KeyError):  # The server's shell may chatter.
                    answered = msgspec.json.decode(line[max(0, line.find(b'{"route"')) :], type=Answered)
                    self._open.pop(answered.route).set_result(answered)
        except ValueError:
            return NotNow("bad_answer", f"{self.url} gave an answer that is too long.")
        status = await self._ssh.wait()
        self._complaints.seek(0)
        return self._ending(status, self._complaints.read(1 << 16))

    def _ending(self, status: int, complaints: bytes) -> SisobusError:
        if error := parting_error(status, complaints, f"The gate at {self.url} says"):
            return error
        said = last_words(complaints)
        if status == SSH_FAILED and is_lasting(said):
            return Refused("ssh_failed", f"ssh failed: {said}. {_AGAIN_WITH_FILE}")
        if 0 < status < 128:
            return Refused("no_gate", f"What ran at {self.url} is not the gate ({said or status}). {_AGAIN_WITH_FILE}")
        return NotNow("hub_unreachable", f"{self.url} does not answer: {said or 'the connection ended'}.")


@asynccontextmanager
async def connect(address: str, folder: str, proven: bool = True) -> AsyncIterator[Peer]:
    access = secrets.read(folder)
    if secrets.scheme_of(address) != "ssh":
        async with Peer(token=access.token or "", url=address, timeout=ANSWER_SECONDS) as peer:
            peer.ca_file = access.ca and secrets.file_for(folder, access.ca)  # Never that of the hub's environment.
            peer.proven = proven
            yield peer
        return
    command, pipe = await asyncio.to_thread(command_for, address, folder, access), asyncio.subprocess.PIPE
    with tempfile.TemporaryFile() as complaints:
        try:
            ssh = await asyncio.create_subprocess_exec(
                *command, stdin=pipe, stdout=pipe, stderr=complaints, limit=limits.REQUEST_BYTES, start_new_session=True
            )
        except OSError as error:
            raise no_ssh(command, error) from error
        gate = _GatePeer(address, ssh, complaints)
        try:
            yield gate
        finally:
            gate.listening.cancel()
            ssh._transport.close()  # type: ignore[attr-defined]  # It kills ssh, and closes pipes that a proxy holds.
