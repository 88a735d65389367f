"""Inboxes as an eventsourcing application. It runs in the peers' virtualenv, and prints one JSON value."""

import gc
import json
import sys
import time
from uuid import UUID

from eventsourcing.application import Application
from eventsourcing.domain import Aggregate


class Inbox(Aggregate):
    def __init__(self):
        self.unread = []

    # An explicit event class, since the `@event` decorator inspects its arguments on every call.
    class Sent(Aggregate.Event):
        sender: str
        text: str

        def apply(self, inbox):
            inbox.unread.append((self.sender, self.text))


def fill(app, batches, size, text):
    inbox = Inbox()
    app.save(inbox)
    before, began = app.recorder.max_notification_id(), time.perf_counter()
    for _ in range(int(batches)):
        for _ in range(int(size)):
            inbox.trigger_event(Inbox.Sent, sender="ada", text=text)
        app.save(inbox)
    seconds = time.perf_counter() - began
    return {"seconds": seconds, "id": str(inbox.id), "stored": app.recorder.max_notification_id() - before}


def rebuild(app, *ids):
    gc.disable()  # As sisobus's replay does.
    began = time.perf_counter()
    inboxes = [app.repository.get(UUID(id)) for id in ids]
    seconds = time.perf_counter() - began
    events = sum(inbox.version for inbox in inboxes)
    return {"seconds": seconds, "events": events, "unread": [len(inbox.unread) for inbox in inboxes]}


if __name__ == "__main__":
    with Application() as application:
        print(json.dumps({"fill": fill, "rebuild": rebuild}[sys.argv[1]](application, *sys.argv[2:])))
