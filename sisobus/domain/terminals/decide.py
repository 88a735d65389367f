from sisobus.domain.agents.commands import Spawn
from sisobus.domain.agents.events import TokenIssued
from sisobus.domain.agents.launch import Post, launch_for
from sisobus.domain.event import Record
from sisobus.domain.names import check_name
from sisobus.domain.registry import Context, decides
from sisobus.domain.state import State
from sisobus.domain.terminals.commands import NewTerminal, RecordUse
from sisobus.domain.terminals.events import TerminalRequested, TerminalUsed

_THE_USERS_SHELL = ("sh", "-c", 'exec "${SHELL:-sh}"')


@decides(NewTerminal)
def request_terminal(command: NewTerminal, state: State, context: Context) -> list[Record]:
    check_name(command.name, "terminal")
    args = command.args or _THE_USERS_SHELL
    like = Spawn(command.name, "command", args, command.cwd, command.home, command.path, command.umask)
    like.host = like.origin = command.origin
    records: list[Record] = [
        (TerminalRequested(command.name, launch_for(like, Post("arm"), 0, context.caller, state)), b"")
    ]
    if context.caller.name in state.agents:  # With no token, what runs there would pass for the operator.
        records.append((TokenIssued(context.caller.name, context.token_hash, cause=state.seq + 1), b""))
    return records


@decides(RecordUse)
def record_use(command: RecordUse, state: State, context: Context) -> list[Record]:
    return [(TerminalUsed(command.asked.route, getattr(command.asked, "name", None)), b"")]
