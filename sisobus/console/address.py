"""Where in the console a browser is. It is all in the query, so the console is one path under any prefix."""

from collections.abc import Mapping
from typing import Annotated, Literal
from urllib.parse import urlencode

import msgspec
from msgspec import Meta, Struct

from sisobus.domain.command import Seq
from sisobus.domain.errors import Refused
from sisobus.domain.search.commands import Kind, Name
from sisobus.domain.tasks.state import TaskStatus

View = Literal[
    "agents",
    "agent",
    "screen",
    "inbox",
    "threads",
    "thread",
    "tasks",
    "task",
    "approvals",
    "dead-letters",
    "intents",
    "intent",
    "search",
    "history",
]


class Address(Struct, frozen=True, omit_defaults=True):
    team: Name | None = None
    view: View = "agents"
    id: Annotated[str, Meta(max_length=200)] = ""
    status: TaskStatus | None = None
    only: Literal["missed", "set-aside"] | None = None
    q: str = ""
    kind: Kind | None = None
    agent: Name | None = None
    seq: Seq | None = None
    skip: Annotated[int, Meta(ge=0, le=10**9)] = 0
    before: Seq | None = None
    cursor: str | None = None

    @classmethod
    def parse(cls, query: Mapping[str, str]) -> "Address":
        try:
            return msgspec.convert({name: value for name, value in query.items() if value}, cls, strict=False)
        except msgspec.ValidationError as error:
            raise Refused("invalid_request", f"The console has no such address: {str(error)[:200]}.") from error

    def but(self, **changes: object) -> str:
        """The link to this place with those changes."""
        return f"./console?{urlencode(msgspec.to_builtins(msgspec.structs.replace(self, **changes)))}".rstrip("?")

    def to(self, view: View = "agents", **fields: object) -> str:
        """The link to another view of this team."""
        return Address(self.team).but(view=view, **fields)
