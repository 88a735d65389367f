from sisobus.domain.effects.events import AttemptBegan
from sisobus.domain.effects.work import Begin, Begun, EndJob, Parcel, ReadBody, ReadParcels
from sisobus.domain.errands.commands import AnswerErrand, AnyErrand, TakeErrand
from sisobus.domain.messages.queries import message_from
from sisobus.hub.handlers.base import Call, handles
from sisobus.hub.handlers.messages import mail_at


async def _parcels(began: AttemptBegan, call: Call) -> list[Parcel]:
    parcels = []
    for mail, body in await mail_at(began.messages, call):
        answers = None
        if began.effect == "forward" and mail.reply_to:
            [(original, _)] = await mail_at(mail.refers_to(), call)
            answers = original.origin if original.sender == mail.to else None
        parcels.append(Parcel(message_from(mail, body), mail.seq in began.repeats, mail.quiet, answers))
    return parcels


@handles(Begin)
async def begin(command: Begin, call: Call) -> Begun:
    [began] = (await call.write(command)).events
    return Begun(began.seq, await _parcels(began, call))


@handles(ReadParcels)
async def read_parcels(query: ReadParcels, call: Call) -> list[Parcel]:
    [(began, _)] = await call.writer.reader.get([query.attempt])
    return await _parcels(began, call) if isinstance(began, AttemptBegan) else []


@handles(ReadBody)
async def read_body(query: ReadBody, call: Call) -> str:
    [(_, body)] = await call.writer.reader.get([query.seq])
    return body.decode()


@handles(EndJob)
async def end_job(command: EndJob, call: Call) -> None:
    call.host.job_ended(command)


@handles(TakeErrand)
async def take_errand(query: TakeErrand, call: Call) -> AnyErrand | None:
    return call.host.errands.take(query.job)


@handles(AnswerErrand)
async def answer_errand(answer: AnswerErrand, call: Call) -> None:
    call.host.errands.answer(answer)
