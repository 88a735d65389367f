"""RQ, as the hub uses it. These calls block, so the dispatcher makes them from a thread."""

from collections.abc import Collection
from functools import cache

from redis import Redis
from redis.backoff import NoBackoff
from redis.retry import Retry
from rq import Queue
from rq.job import Job
from rq.serializers import JSONSerializer

from sisobus.domain.effects.owed import Effect
from sisobus.domain.errands.commands import Lane
from sisobus.domain.names import LOCAL
from sisobus.store.connection import Store

JOB_SECONDS = 20
_JOB = "sisobus_workers.jobs.run"
_ERRAND = "sisobus_workers.jobs.run_errand"


def queue_name(lane: Lane, host: str) -> str:
    return f"sisobus-{lane}-{host}"


def queue_key(lane: Lane, host: str = LOCAL) -> str:
    return Queue.redis_queue_namespace_prefix + queue_name(lane, host)


def queue_for(effect: Effect, sluggish: bool, here: str) -> str:
    quick = effect.ref.kind in ("deliver", "forward", "resume", "alert")
    return queue_name("patient" if sluggish else "delivery" if quick else "slow", effect.host or here)


@cache
def _client(url: str) -> Redis:
    return Redis.from_url(url, retry=Retry(NoBackoff(), 0), socket_timeout=5, socket_connect_timeout=5)


@cache
def _queue(url: str, name: str) -> Queue:
    return Queue(name, _client(url), serializer=JSONSerializer)


class Queues:
    def __init__(self, store: Store) -> None:
        self._store = store

    @property
    def _redis(self) -> Redis:
        return _client(self._store.primary)

    def _queue(self, name: str) -> Queue:
        return _queue(self._store.primary, name)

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
