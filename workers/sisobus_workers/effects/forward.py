from sisobus.domain.effects.work import RecordForwarded
from sisobus.domain.messages.commands import Relay
from sisobus.domain.names import ZERO
from sisobus_workers.job import Job


def forward(job: Job) -> None:
    """Copy mail to another team's log. Its id here is the key there, so a repeat adds nothing."""
    if not job.work.due or not (begun := job.begin_or_take_over()):
        return
    team, ids = job.ref.agent.partition("/")[0], []
    for parcel in begun.parcels:
        message = parcel.message
        relay = Relay(f"{job.team}/{ZERO}", message.text, message.id, parcel.answers, team=team, key=message.id)
        relay.urgent, relay.quiet = message.urgent, parcel.quiet
        ids.append(job.bus.call(relay).id)
    job.bus.call(RecordForwarded(job.ref, begun.attempt, ids))
