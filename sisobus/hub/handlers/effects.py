from sisobus.domain.effects.work import Begin, Begun, EndJob, Parcel
from sisobus.domain.messages.queries import message_from
from sisobus.hub.handlers.base import Call, handles
from sisobus.hub.handlers.messages import mail_at


@handles(Begin)
async def begin(command: Begin, call: Call) -> Begun:
    [began] = (await call.write(command)).events
    inbox = (await call.writer.settled()).inboxes.get(began.agent)
    offered = inbox.offered if inbox else 0
    parcels = []
    for mail, body in await mail_at(began.messages, call):
        answers = None
        if began.effect == "forward" and mail.reply_to:
            [(original, _)] = await mail_at(mail.refers_to(), call)
            answers = original.origin if original.sender == mail.to else None
        parcels.append(Parcel(message_from(mail, body), mail.seq <= offered, answers))
    return Begun(began.seq, parcels)


@handles(EndJob)
async def end_job(command: EndJob, call: Call) -> None:
    call.host.job_ended(command.job)
