import asyncio
import time

import msgspec

from sisobus.domain.errors import NotNow
from sisobus.domain.ids import id_of
from sisobus.domain.messages.events import MessageStored
from sisobus.domain.turns.commands import Await, Awaited, CancelWait, HearStop
from sisobus.domain.turns.events import AwaitBegan, AwaitEnded
from sisobus.hub.handlers.base import Call, handles


@handles(Await)
async def await_stop(command: Await, call: Call) -> Awaited:
    name, deadline, message = command.name, time.monotonic() + command.wait, None
    while True:
        events = (await call.write(command)).events
        message = next((id_of(event) for event in events if isinstance(event, MessageStored)), message)
        if command.detach:
            return Awaited(name, "detached", message=message)
        began = next(event.seq for event in events if isinstance(event, AwaitBegan))
        await _until_ended(name, began, deadline, call)
        for ended, detail in await call.writer.reader.get(call.writer.projection.index.find(began)):
            assert isinstance(ended, AwaitEnded)
            if ended.stop.how == "cancelled" and ended.cause == began:
                break  # This is a repeat, and the first caller had given up. Its message has gone, so only wait.
            if ended.stop.marker:
                await call.bus.write(call.writer, HearStop(name, ended.stop.marker), call.credential)
            return Awaited(name, ended.stop.how, detail.decode(), message)
        else:
            return Awaited(name, "cancelled", "you were closed", message)
        command = msgspec.structs.replace(command, text=None, key=None)


async def _until_ended(name: str, began: int, deadline: float, call: Call) -> None:
    try:
        while name in (state := await call.writer.settled()).turns and began in state.turns[name].waits:
            if (left := deadline - time.monotonic()) <= 0:
                parked = state.agents[name].state == "parked"
                news = "is parked, at a stop that you have heard of" if parked else "has not stopped yet"
                await call.bus.write(call.writer, CancelWait(name, began), call.credential)
                raise NotNow("not_yet", f"{name} {news}. `sisobus await {name}` goes on waiting.")
            await call.bus.waiting.until_touched(state.team, name, left)
    except asyncio.CancelledError:
        # Nobody is left to hear whether this worked. If not, the wait ends unheard at the next stop.
        call.writer.submit(CancelWait(name, began), call.credential, "").add_done_callback(asyncio.Future.exception)
        raise
