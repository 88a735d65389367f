"""Filling in a view's template."""

import gzip
from collections.abc import Sequence
from datetime import datetime
from functools import partial
from typing import Any, get_args

from sisobus.console import needs
from sisobus.console.address import Address
from sisobus.console.views import PAGE, Values
from sisobus.domain.agents.state import Harness
from sisobus.domain.history.commands import Entry
from sisobus.domain.jobs.handoffs import account_in
from sisobus.domain.messages.commands import Message
from sisobus.domain.names import EVERYONE, first_line
from sisobus.domain.search.commands import Kind
from sisobus.domain.tasks.state import TaskStatus
from sisobus.domain.teams.commands import Member
from sisobus.domain.usage.spend import dollars
from sisobus.domain.usage.stops import whose
from sisobus.pages.parts import children_of, commands_in, item_url, short_ids, when
from sisobus.pages.prose import prose
from sisobus.pages.templates import render

FIELD_CHARACTERS = 200
_SHOWN_APART = {"seq", "type", "at", "actor", "cause", "body", "outside"}
_BOOKKEEPING = {"id", "v", "commit", "key", "fingerprint", "count", "size", "token_hash"}


def _answerable(messages: Sequence[Message], agents: Sequence[Member]) -> tuple[str, str]:
    """Which of the team's agents a reply is likely for, and the id of the message that it answers."""
    names, newest = {one.name for one in agents}, messages[::-1]
    likely = [(one.sender, one.id) for one in newest] + [(one.to, one.id) for one in newest]
    return next((pair for pair in likely if pair[0] in names or pair[0] == EVERYONE), ("", newest[0].id))


def _fields(entry: Entry) -> dict[str, str]:
    def flat(value: Any) -> str:
        if isinstance(value, dict):
            return ", ".join(f"{name}: {flat(inner)}" for name, inner in value.items())
        return ", ".join(map(flat, value[:FIELD_CHARACTERS])) if isinstance(value, (list, tuple)) else str(value)

    names = [name for name in entry if name not in _SHOWN_APART | _BOOKKEEPING and entry[name] not in (None, (), "")]
    return {name: first_line(flat(entry[name]), FIELD_CHARACTERS) for name in names}


def page(template: str, at: Address, values: Values, compressed: bool) -> bytes:
    now, manifest = datetime.now().astimezone(), values.get("manifest")
    html = render(
        f"console/{template}.html",
        **{"status": None} | values,
        at=at,
        zone=now.tzname(),
        page_size=PAGE,
        harnesses=get_args(Harness),
        kinds=get_args(Kind),
        statuses=get_args(TaskStatus),
        account=account_in,
        answerable=_answerable,
        children_of=children_of,
        commands_in=commands_in,
        dollars=dollars,
        fields=_fields,
        first_line=first_line,
        item_url=partial(item_url, manifest and manifest.tracker),
        need=needs.placed,
        decisions=needs.decisions,
        prose=prose,
        short_ids=short_ids,
        time_of=datetime.fromisoformat,
        when=partial(when, now.date()),
        whose=whose,
    ).encode()
    return gzip.compress(html, 1) if compressed else html
