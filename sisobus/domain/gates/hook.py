"""The answer to a harness's pre-tool hook."""

import hashlib

from sisobus.domain.draft import Draft
from sisobus.domain.errors import Denied
from sisobus.domain.event import Record
from sisobus.domain.gates.commands import CheckTool
from sisobus.domain.gates.edits import check_edit
from sisobus.domain.gates.events import ApprovalUsed
from sisobus.domain.gates.holds import ask
from sisobus.domain.gates.shell import is_bus_command, reserved_by
from sisobus.domain.gates.standing import check_ability, stop_on, stopped
from sisobus.domain.gates.state import Request
from sisobus.domain.limits import body_of
from sisobus.domain.names import OPERATOR
from sisobus.domain.registry import Context, decides
from sisobus.domain.state import State


@decides(CheckTool)
def check_tool(use: CheckTool, state: State, context: Context) -> list[Record]:
    caller = context.caller
    if use.command is not None and is_bus_command(use.command):
        return []  # The hub will see that for itself.
    if approval := stop_on(state, caller.name):
        raise stopped(approval, caller.name)
    if use.path is not None:
        check_edit(caller.name, use.path, state, context.at)
    if use.command is None:
        return []
    check_ability(caller.name, "run", state)
    if reserved_by(use.command, state.manifest.human_only) is None:
        return []
    subject = hashlib.sha256(body_of(use.command.strip())).hexdigest()[:16]
    request = Request("command", caller.name, caller.role, OPERATOR, CheckTool.route, subject)
    if granted := next((id for id, one in state.gates.granted.items() if one == request), None):
        return [(ApprovalUsed(granted), b"")]
    if waiting := next((one.id for one in state.gates.waiting.values() if one.request == request), None):
        raise Denied("human_only", f"That is for humans only, and waits as {waiting}. Wait for the verdict.")
    ask(draft := Draft(state, context), request, use.command)
    return draft.records
