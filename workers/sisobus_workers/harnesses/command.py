"""Any program that reads its terminal. Mail is typed, and only an ack shows that it was received."""

import time

from sisobus_workers.harnesses.base import CannotStart, Harness, Plan, Sight
from sisobus_workers.panes import processes, shells
from sisobus_workers.seat import Seat

QUIET_SECONDS = 0.2
"""A program that takes over its terminal discards what was typed before, so wait until it has gone quiet."""
RESTLESS_SECONDS = 5
"""After this long, a program that never goes quiet is taken to be running, not starting."""


class Command(Harness):
    def command(self, plan: Plan) -> list[str]:
        return list(plan.launch.args)

    def is_ready(self, seat: Seat) -> bool:
        before = processes.activity(seat.processes)
        time.sleep(QUIET_SECONDS)
        now = processes.tree(seat.processes[0].pid)
        if shells.at_a_shell_prompt(now):
            raise CannotStart("The pane is at a shell prompt, which would run mail as commands. Name a program.")
        quiet = before is not None and before == processes.activity(now)
        return quiet or (bool(now) and time.time() - seat.started > RESTLESS_SECONDS)

    def see(self, seat: Seat) -> Sight:
        return Sight("idle" if processes.activity(seat.processes) and seat.takes_keys() else "busy", listening=True)

    def box(self, seat: Seat) -> str | None:
        return ""  # There is no telling, so a draft gets no protection.
