"""Arbitrary histories of a team: each step is a move that is turned into a command for the state at hand."""

from hypothesis import strategies as st

from sisobus.domain.agents.commands import AddAgent, Close, IssueToken, Park, Resume
from sisobus.domain.effects import work
from sisobus.domain.effects.commands import RetryDeadLetter
from sisobus.domain.effects.owed import current_ref, progress_of
from sisobus.domain.ids import id_of
from sisobus.domain.intents.commands import AddIntent
from sisobus.domain.messages.addressing import open_agents
from sisobus.domain.messages.commands import Ack, Brief, Handoff, ReadInbox, Report, Send, SendMany
from sisobus.domain.messages.queries import unread
from sisobus.domain.turns.commands import Await
from sisobus.domain.turns.state import Stop
from tests.support.world import PANE, spawn_command

NAMES = ["zero", "ada", "lin"]
VERBS = ["send", "many", "report", "handoff", "brief", "reply", "ack", "take", "add", "token", "spawn", "close"]
VERBS += ["intent", "retry", "urgent", "quiet", "await", "park", "resume", "close all"]
JOBS = ["fail", "fail", "end", "stop", "stop", "trouble", "rest", *["work"] * 16]

moves = st.tuples(
    st.sampled_from(VERBS + JOBS),
    st.sampled_from(NAMES),
    st.sampled_from([*NAMES, "all", "operator", "ops/zero"]),
    st.text(min_size=1, max_size=8),
    st.booleans(),
)


def command_for(move, state):
    """Who acts, and their command, which may well be refused."""
    verb, name, other, text, flag = move
    who = name if name in open_agents(state) else "operator"
    ids = [id_of(mail) for mail in unread(state, name).values()]
    if verb in JOBS:
        ref = current_ref(state, other if flag and "/" in other else name)
        return ("worker", _job(verb, ref, state, ids, flag)) if ref else ("operator", spawn_command(name, "pi"))
    return {
        "send": (who, Send(other, text)),
        "many": (who, SendMany([(other, text), (name, text)])),
        "report": (who, Report(text)),
        "handoff": (who, Handoff(text)),
        "brief": ("zero", Brief(name, text)),
        "reply": (who, Send(other, text, ids[0] if ids else None)),
        "ack": (who, Ack(ids[: 1 + flag])),
        "take": (who, ReadInbox(take=True, limit=1)),
        "add": ("operator", AddAgent(name)),
        "token": ("operator", IssueToken(name, flag)),
        "spawn": ("operator", spawn_command(name, brief=text if flag else None)),
        "close": ("operator", Close(name)),
        "close all": (who, Close(all=True)) if flag else (who, Close(other)),
        "urgent": (who, Send(other, text, urgent=True)),
        "quiet": (who, Send(other, text, quiet=True)),
        "await": (who, Await(other, text if len(text) > 2 else None, flag)),
        "park": (who, Park(other)),
        "resume": (who, Resume(other)),
        "intent": ("operator", AddIntent(text)),
        "retry": ("operator", RetryDeadLetter(f"deliver:{name}")),
    }[verb]


def _job(verb, ref, state, ids, flag):
    attempt = progress_of(state, ref).attempt
    if verb == "fail":
        return work.Fail(ref, attempt.seq if attempt else None, "It broke.", flag)
    if verb == "end" and ref.kind in ("spawn", "deliver"):
        return (work.RecordSpawnFailure if ref.kind == "spawn" else work.RecordGone)(ref, "It ended.")
    if ref.kind == "alert":
        return work.RecordStall(ref, "It is gone.")
    if ref.kind == "resume":
        return work.Wake(ref)
    if ref.kind == "spawn":
        return work.RecordReady(ref) if state.agents[ref.agent].pane else work.RecordPane(ref, PANE)
    if ref.kind == "deliver":
        turns = state.turns[ref.agent]
        if verb == "stop":
            return work.RecordStop(ref, turns.answering, Stop("failed" if flag else "idle", str(state.seq)))
        if verb == "trouble":
            return (work.RecordLoss if flag else work.RecordStall)(ref, "It is stuck.")
        if verb == "rest":
            return work.BeginPark(ref, "at rest")
        if turns.handover and attempt is None and flag:
            return work.RecordReceipt(ref, ids[:1])
    if attempt is None or (attempt.failed and flag):
        return work.Begin(ref)
    return {
        "deliver": work.RecordSent(ref, attempt.seq, "x", flag),
        "forward": work.RecordForwarded(ref, attempt.seq, ["m1-ab"] * len(attempt.messages)),
    }.get(ref.kind, work.RecordEnded(ref, attempt.seq))
