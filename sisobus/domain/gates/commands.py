from datetime import datetime
from typing import Literal

from msgspec import Struct

from sisobus.domain.command import AGENTS, LEADS, MEMBERS, READERS, THE_TOP, Command, Paths, Write
from sisobus.domain.gates.state import Kind


class ApprovalView(Struct, frozen=True):
    id: str
    kind: Kind
    status: Literal["waiting", "approved", "denied", "lapsed"]
    by: str
    reviewer: str
    at: datetime
    what: str
    text: str
    decided_by: str | None = None


class Asked(Struct, frozen=True):
    id: str | None
    """Of the approval, if one is needed."""


class ListApprovals(Command[list[ApprovalView]]):
    """What waits for a decision. With `id`, that one, and how it was decided: only this proves an approval."""

    route = "approvals"
    method = "approvals"
    allowed = MEMBERS | READERS | THE_TOP
    harmless = True

    id: str | None = None


class Decide(Write[ApprovalView]):
    """Approve what waits for you, which carries out a held action, or `deny` it."""

    route = "approve"
    method = "approve"
    allowed = LEADS
    work = "finishes"

    id: str
    deny: bool = False
    note: str = ""


class SubmitPlan(Write[Asked]):
    """Ask the operator to approve a plan: to change protected `paths`, or to do what is for humans only."""

    route = "plan"
    method = "plan"
    allowed = AGENTS
    harmless = True

    text: str
    paths: Paths = ()


class Signal(Write[Asked]):
    """Tell the operator of a `concern`. An `integrity` signal, such as of faked results, stops the whole team."""

    route = "signal"
    allowed = MEMBERS
    harmless = True

    kind: Literal["integrity", "concern"]
    text: str


class CheckTool(Write[None]):
    """What a harness's pre-tool hook asks: may the caller change this file, run this command, or use another tool?"""

    route = "hook"
    allowed = AGENTS

    path: str | None = None
    command: str | None = None
