"""Which of the operator's needs are worth a page, and what makes each occurrence a new one."""

from collections.abc import Iterator

from sisobus.domain.effects.queries import dead_letters
from sisobus.domain.errors import Damaged
from sisobus.domain.event import EPOCH
from sisobus.domain.messages.queries import unread
from sisobus.domain.names import OPERATOR, SYSTEM
from sisobus.domain.pager.commands import Alarm
from sisobus.domain.registry import Context
from sisobus.domain.state import State
from sisobus.domain.teams.commands import Need, ShowStatus
from sisobus.domain.teams.queries import status
from sisobus.domain.usage.stops import how_to_raise


def alarms(state: State, context: Context) -> list[Alarm]:
    if state.team == SYSTEM or state.standing == "dissolved":
        return []
    needs = status(ShowStatus(), state, context).needs_operator
    found = [alarm for need in needs for alarm in _occurrences(need, state)]
    if hold := state.restores.hold:
        found.append(
            Alarm(
                f"held:{hold.seq}",
                "held",
                f"All work is held, since the team {hold.reason}",
                "sisobus release --dry-run",
            )
        )
    return list({alarm.id: alarm for alarm in (*found, *_stuck_mail(state))}.values())


def _occurrences(need: Need, state: State) -> Iterator[Alarm]:
    def alarm(kind: str, which: object) -> Alarm:
        return Alarm(f"{kind}:{which}", kind, need.text, need.command, need.agent)

    name, kind = need.agent or "", need.kind
    if kind == "budget":
        stops = state.usage.stops.items()
        yield from (alarm(kind, stop.seq) for scope, stop in stops if how_to_raise(scope) == need.command)
    elif kind == "approval":
        yield alarm(kind, str(need.command).split()[-1])
    elif kind == "agent" and name in state.turns and state.turns[name].snag:
        yield alarm("blocked", state.pager.snagged[name])
    elif kind == "crash_loop":
        yield alarm(kind, f"{name}:{state.watchdog.of(name).failed_at or EPOCH:%FT%T.%f}")
    elif kind == "dead_letters":
        for one in dead_letters(state):
            text = f"Gave up on `{one.kind}` for {one.agent}: {one.reason}"
            yield Alarm(f"dead_letter:{one.seq}", "dead_letter", text, need.command, one.agent)
    elif kind == "mail":
        yield from _calls(state, need.command)


def _calls(state: State, command: str | None) -> Iterator[Alarm]:
    for mail in filter(None, map(unread(state, OPERATOR).get, state.pager.calls)):
        if mail.kind == "notice":
            yield Alarm(f"notice:{mail.seq}", "notice", "", command, quotes=mail.seq)
        else:
            began = None if mail.urgent else mail.at
            yield Alarm(
                f"question:{mail.seq}", "question", f"{mail.sender} writes: ", command, mail.sender, mail.seq, began
            )


def _stuck_mail(state: State) -> Iterator[Alarm]:
    """Among the needs it is only an unread notice. It is how a dialog shows when mail waits behind it."""
    for name, seq in state.pager.stalled.items():
        if (turns := state.turns.get(name)) and turns.stalled and not turns.snag:
            yield Alarm(f"stuck:{seq}", "stuck", f"Mail to {name} is stuck", "sisobus inbox", name)


def stopped_by(damage: Damaged, team: str) -> Alarm:
    """It goes on the system log, since the team's own takes no more."""
    return Alarm(f"damage:{team}:{damage.seq}", "damage", f"Team {team} has stopped. {damage}", "sisobus doctor")
