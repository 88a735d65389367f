from msgspec.structs import replace

from sisobus.domain.history.past import ShowPastStatus
from sisobus.domain.history.queries import beyond
from sisobus.domain.teams.commands import ShowStatus, Status
from sisobus.domain.teams.queries import status
from sisobus.hub.handlers.base import Call, handles
from sisobus.hub.past import state_at


@handles(ShowPastStatus)
async def show_past_status(query: ShowPastStatus, call: Call) -> Status:
    now, context = await call.read()
    if query.seq > (head := now.seq):
        raise beyond(query.seq, now)
    [(event, _)] = await call.writer.reader.get([query.seq])
    async with state_at(call.writer.reader, query.seq, head) as state:
        return status(ShowStatus(), state, replace(context, at=event.at))
