"""Any program that reads its terminal. Mail is typed, and only an ack shows that it was received."""

import time
from datetime import timedelta

from sisobus.domain.effects.state import Attempt
from sisobus_workers.harnesses.base import CannotStart, Ready, Trace
from sisobus_workers.job import Job
from sisobus_workers.panes import processes, terminal
from sisobus_workers.panes.tmux import LivePane

QUIET_SECONDS = 0.2
"""A program that takes over its terminal discards what was typed before, so wait until it has gone quiet."""
RESTLESS = timedelta(seconds=5)
"""After this long, a program that never goes quiet is taken to be running, not starting."""


class Command:
    channel = "typed"
    gives_receipts = False

    def command(self, job: Job) -> list[str]:
        return list(job.launch.args)

    def ready(self, job: Job, pane: LivePane) -> Ready | None:
        before = processes.activity(pane.pid)
        time.sleep(QUIET_SECONDS)
        quiet = before is not None and before == processes.activity(pane.pid)
        if processes.at_a_shell_prompt(pane.pid):
            raise CannotStart("The pane is at a shell prompt, which would run mail as commands. Name a program.")
        restless = job.work.now - job.agent.since > RESTLESS
        return Ready() if quiet or (restless and processes.tree(pane.pid)) else None

    def prepare(self, job: Job, pane: LivePane) -> str | None:
        return "" if processes.has_the_terminal(pane.pid) and not pane.being_scrolled else None

    def send(self, job: Job, pane: LivePane, text: str, attempt: int) -> None:
        job.tmux.submit(pane, terminal.keystrokes(text, pane.tty), attempt)

    def trace(self, job: Job, pane: LivePane | None, attempt: Attempt) -> Trace:
        if pane is None:
            return Trace()
        if pane.last_submitted == attempt.seq:
            return Trace(sent=True)
        return Trace(lost="The worker stopped before it had typed.", certain=True)
