"""RQ, as the hub uses it. These calls block, so the dispatcher makes them from a thread."""

from collections.abc import Collection

from redis import Redis
from redis.backoff import NoBackoff
from redis.retry import Retry
from rq import Queue
from rq.job import Job
from rq.serializers import JSONSerializer

from sisobus.domain.effects.owed import Effect
from sisobus.domain.errands.commands import Lane
from sisobus.domain.hosts.placement import LOCAL

JOB_SECONDS = 20
_JOB = "sisobus_workers.jobs.run"
_ERRAND = "sisobus_workers.jobs.run_errand"


def queue_name(lane: Lane, host: str = LOCAL) -> str:
    return f"sisobus-{lane}-{host}"


def queue_key(lane: Lane) -> str:
    return Queue.redis_queue_namespace_prefix + queue_name(lane)


def queue_for(effect: Effect, sluggish: bool) -> str:
    quick = effect.ref.kind in ("deliver", "forward", "resume", "alert")
    return queue_name("patient" if sluggish else "delivery" if quick else "slow", effect.host)


class Queues:
    def __init__(self, url: str) -> None:
        self._redis = Redis.from_url(url, retry=Retry(NoBackoff(), 0), socket_timeout=5)
        self._queues: dict[str, Queue] = {}

    def _queue(self, name: str) -> Queue:
        if name not in self._queues:
            self._queues[name] = Queue(name, self._redis, serializer=JSONSerializer)
        return self._queues[name]

    def enqueue(self, jobs: list[tuple[str, str, str, Effect]]) -> None:
        """Each job is its id, queue, team and effect. It holds references only, never text or tokens."""
        with self._redis.pipeline() as pipeline:
            for id, name, team, effect in jobs:
                queue, args = self._queue(name), (team, effect.ref.kind, effect.ref.agent)
                job = queue.create_job(_JOB, args, job_id=id, timeout=JOB_SECONDS, result_ttl=0, failure_ttl=3600)
                queue.enqueue_job(job, pipeline=pipeline)
            pipeline.execute()

    def enqueue_errand(self, id: str, queue: str, seconds: float) -> None:
        timeout = max(JOB_SECONDS, round(seconds))
        self._queue(queue).enqueue_call(
            _ERRAND, (id,), job_id=id, timeout=timeout, result_ttl=0, failure_ttl=3600, at_front=seconds < JOB_SECONDS
        )

    def whereabouts(self, id: str, queue: str, workers: Collection[str]) -> str | None:
        """The live worker that runs the job, "" while it waits in its queue, or None if it is lost."""
        with self._redis.pipeline() as pipeline:
            pipeline.hmget(Job.key_for(id), ["status", "worker_name"])
            pipeline.lpos(self._queue(queue).key, id)
            (status, worker), position = pipeline.execute()
        if status == b"queued" and position is not None:
            return ""
        return worker.decode() if status == b"started" and worker and worker.decode() in workers else None
