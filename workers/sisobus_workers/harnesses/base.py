from abc import ABC, abstractmethod
from typing import ClassVar, Literal
from zlib import crc32

from msgspec import Struct

from sisobus.domain.agents.state import Conversation, Launch
from sisobus_workers.harnesses.screens import Box
from sisobus_workers.seat import Seat

SETTLE_SECONDS = 0.3
"""A harness says that it is idle a moment before its transcript has the end of the turn."""


class CannotStart(Exception):
    """The spawn has failed for a reason that trying again will not remove."""


class Plan(Struct):
    launch: Launch
    title: str
    instructions: str
    """The operating model and the role contract."""
    resumes: Conversation | None
    harmless: list[str]
    """The bus commands that need no permission."""
    tools: list[str]
    """The MCP tools that need none."""
    mcp_url: str


class Sight(Struct):
    state: Literal["idle", "failed", "busy", "blocked", "unknown"]
    """`failed` is idle after a turn that died on an API error."""
    conversation: Conversation | None = None
    """None if the harness does not tell, and then it gives no receipts either."""
    marker: str = ""
    """Changes with each turn and each dialog."""
    since: float = 0
    """When it last did anything."""
    detail: str = ""
    channel: str | None = None
    """The address of its own channel, if that is open."""
    listening: bool = False
    """Though busy, it takes normal mail. Otherwise that waits for the end of the turn, and then goes as one."""
    background: str = ""
    """What parking it would lose, besides processes and a draft."""
    reply: str = ""
    """While it is idle, the text with which its last turn ended."""

    @property
    def at_rest(self) -> bool:
        return self.state in ("idle", "failed")


class Row(Struct):
    """What one line of a transcript means to us."""

    kind: Literal["queued", "heard", "working", "ended", "interrupted", "failed", "tool"]
    """`tool` and `queued` say nothing of where the turn stands."""
    text: str = ""
    at: float = 0
    calls: dict[str, str] = {}
    """The name of each tool that it calls, by the call's id."""
    returns: list[str] = []
    """The ids of the calls whose results it holds."""

    @property
    def reply(self) -> str:
        return self.text if self.kind == "ended" else ""


class Dialog(Struct):
    """One that may come up at the start. Without `accept`, it is never ours to answer."""

    title: str
    refusal: str
    accept: str | None = None


class Harness(ABC):
    dialogs: ClassVar[tuple[Dialog, ...]] = ()
    speaks_mcp: ClassVar[bool] = False
    receipt_seconds: ClassVar[float] = 10
    """An idle agent uses its mail well within this. One that stays idle this long with none has not got it."""

    @abstractmethod
    def command(self, plan: Plan) -> list[str]: ...

    @abstractmethod
    def is_ready(self, seat: Seat) -> bool: ...

    @abstractmethod
    def see(self, seat: Seat) -> Sight: ...

    def answers(self, seat: Seat, sight: Sight) -> bool | None:
        """Whether its event loop turns, by a question that costs no turn. None if there is no such question."""
        return None

    def find_box(self, seat: Seat) -> Box | None:
        """None unless its input box is recognised and no dialog is open."""
        return None

    def box(self, seat: Seat) -> str | None:
        """What that box holds."""
        return box.text if (box := self.find_box(seat)) else None

    def is_spinning(self, box: Box) -> bool:
        """Only by the rows next to the box, since a reply further up can say anything."""
        return False

    def read_row(self, line: bytes) -> Row | None:
        return None

    def own_channel(self, sight: Sight, urgent: bool) -> str | None:
        """Its name, if it can carry this mail now."""
        return None

    def hand_over(self, seat: Seat, sight: Sight, text: str, urgent: bool) -> None:
        raise NotImplementedError

    def withdraw(self, seat: Seat, sight: Sight, ids: list[str]) -> None:
        """Take back earlier copies of this mail that its channel still holds, so that it does not get two."""
        return

    def see_the_screen(self, seat: Seat) -> Sight:
        """All that can be told of a harness that has changed, or that someone else started."""
        box = self.find_box(seat)
        # The box and the footer change with every key, which is no new stop.
        shown = "".join("".join(box.above).split()) if box else seat.screen()
        marker = f"screen {crc32(shown.encode()):08x}"
        if box is None:
            return Sight("blocked", marker=marker, detail="its input box is not on the screen")
        return Sight("busy" if self.is_spinning(box) else "idle", marker=marker)
