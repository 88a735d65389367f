"""Getting the operator's words into the ledger. The hub has taken their secrets out by now."""

import hashlib
from datetime import timedelta

from sisobus.domain.draft import Draft
from sisobus.domain.errors import Denied, Refused
from sisobus.domain.event import Record
from sisobus.domain.gates.standing import check_active
from sisobus.domain.ids import id_at, id_of
from sisobus.domain.intents import commands, events
from sisobus.domain.intents.citing import cited_intent
from sisobus.domain.intents.events import IntentRecorded, Source
from sisobus.domain.intents.passages import is_chatter
from sisobus.domain.limits import body_of
from sisobus.domain.messages.addressing import check_recipient, check_room
from sisobus.domain.messages.commands import Stored
from sisobus.domain.messages.decide import send, stored
from sisobus.domain.messages.events import IntentPassed, Mail
from sisobus.domain.names import TOP, ZERO, quoted, suggest
from sisobus.domain.registry import Context, Outcome, decides
from sisobus.domain.state import State

ASIDE_BYTES = 128 * 1024
"""About 20,000 words. Nobody types that, and a brief could not quote it."""
JUST_NOW = timedelta(hours=1)


def _digest(text: str) -> str:
    return hashlib.sha256(text.strip().encode()).hexdigest()[:16]


def _recorded(text: str, source: Source, redacted: int = 0) -> tuple[IntentRecorded, bytes]:
    body = text.encode()
    return IntentRecorded(
        len(body), source, chatter=is_chatter(text), aside=len(body) > ASIDE_BYTES, redacted=redacted
    ), body


def already_heard(text: str, state: State, context: Context) -> Stored | None:
    """Words that the calling agent has just been told, and need not relay."""
    seqs = sorted({*state.intents.newest, *state.intents.unconfirmed}, reverse=True)
    context.recall(state, seqs)
    for event in map(context.past.__getitem__, seqs):
        ours = not isinstance(event, IntentRecorded) or event.to == context.caller.name
        if ours and context.at - event.at < JUST_NOW and context.text(state, event.seq).strip() == text.strip():
            return Stored(id_of(event), event.seq)
    return None


@decides(commands.Say, stored)
def say(command: commands.Say, state: State, context: Context) -> list[Record]:
    if command.mail is None:
        body_of(command.text.strip()[:1])
        source: Source = "operator" if context.caller.role == "operator" else "relayed"
        return [_recorded(command.text, source, command.redacted)]
    records, (intent, body) = send(command.mail, state, context), _recorded(command.text, "bus", command.redacted)
    mail = records[-1][0]
    assert isinstance(mail, Mail)
    intent.to, intent.session = mail.to, mail.thread
    mail.intent = None if intent.aside else id_at(state.seq + len(records) + 1, context.commit)
    return [*records, (intent, body)]


@decides(commands.HearPrompt)
def hear(command: commands.HearPrompt, state: State, context: Context) -> list[Record]:
    if len(body := body_of(command.text)) > ASIDE_BYTES:
        raise Refused("set_aside", "A prompt of this size is set aside. `sisobus intent list --set-aside` shows it.")
    return [(events.IntentHeard(len(body), _digest(command.text)), body)]


def _captured(outcome: Outcome) -> commands.Captured:
    added = outcome.events
    return commands.Captured(len(added), sum(one.aside for one in added), sum(one.redacted for one in added))


@decides(commands.CaptureIntents, _captured)
def capture(command: commands.CaptureIntents, state: State, context: Context) -> list[Record]:
    draft, unconfirmed = Draft(state, context), dict(state.intents.unconfirmed)
    given = {
        word for meter in state.usage.meters.values() if command.to in (None, meter.agent) for word in meter.arguments
    }
    for one in {one.identity: one for one in command.said}.values():
        if context.marked[events.said_mark(one.identity)] or not one.text.strip() or one.text in given:
            continue
        intent, body = _recorded(one.text, command.source, one.redacted)
        intent.kind, intent.chatter, intent.cut = one.kind, intent.chatter or one.kind == "command", one.cut
        intent.said_at, intent.identity, intent.to = one.at, one.identity, command.to
        intent.session, intent.transcript = command.session, command.transcript
        said = _digest(one.text)
        alike = [seq for seq, digest in unconfirmed.items() if digest == said]
        context.recall(state, alike)
        # A prompt that was taken back and sent again has been heard twice.
        gap, heard = min([(abs(one.at - context.past[seq].at), seq) for seq in alike], default=(JUST_NOW, 0))
        if gap < JUST_NOW:
            intent.heard, intent.cause, intent.to = id_of(context.past[heard]), heard, ZERO
            del unconfirmed[heard]
        draft.add(intent, body)
    return draft.records


@decides(commands.RelayIntent)
def relay_intent(command: commands.RelayIntent, state: State, context: Context) -> list[Record]:
    if state.team != TOP:
        raise Denied("not_allowed", f"Only the team {TOP} relays intents. Write to {command.to}/zero instead.")
    if command.to == TOP or command.to not in context.teams:
        raise Refused(
            "unknown_team", f"No team under {TOP} is called {quoted(command.to)}.{suggest(command.to, context.teams)}"
        )
    check_active(state, context.caller.name)
    return [(events.IntentRelayed(command.to, cause=cited_intent(command.id, state, context).seq), b"")]


@decides(commands.ReceiveIntent, lambda outcome: Stored(id_of(outcome.events[0]), outcome.events[0].seq))
def receive_intent(command: commands.ReceiveIntent, state: State, context: Context) -> list[Record]:
    check_recipient(state, ZERO)
    check_room(state, ZERO)
    body, id = body_of(command.text), id_at(state.seq + 1, context.commit)
    passed = IntentPassed(context.caller.name, ZERO, len(body), thread=id, intent=id, cause=state.seq + 1)
    return [(IntentRecorded(len(body), "relayed", command.origin, to=ZERO), body), (passed, body)]
