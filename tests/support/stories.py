"""Arbitrary histories of a team: each step is a move that is turned into a command for the state at hand."""

from datetime import UTC, datetime

from hypothesis import strategies as st

from sisobus.domain.agents.commands import AddAgent, Close, IssueToken, Park, Resume
from sisobus.domain.agents.state import Conversation
from sisobus.domain.effects import work
from sisobus.domain.effects.commands import RetryDeadLetter
from sisobus.domain.effects.owed import current_ref, progress_of
from sisobus.domain.gates import commands as gates
from sisobus.domain.ids import id_of
from sisobus.domain.intents.commands import Say
from sisobus.domain.jobs import commands as jobs
from sisobus.domain.jobs.commands import Brief
from sisobus.domain.leases.commands import TakeLease
from sisobus.domain.messages.addressing import open_agents
from sisobus.domain.messages.commands import Ack, ReadInbox, Report, Send, SendMany
from sisobus.domain.messages.queries import unread
from sisobus.domain.tasks import commands as tasks
from sisobus.domain.teams import commands as teams
from sisobus.domain.turns.commands import Await
from sisobus.domain.turns.state import Stop
from sisobus.domain.usage.commands import FinishReading, Metered, RaiseBudget, RecordUsage
from sisobus.domain.usage.metering import lead_of
from sisobus.domain.usage.spend import NANOS, Spend
from sisobus.domain.watchdog.commands import Restart
from tests.support.world import ARM_JOB, PANE, done, spawn_command

NAMES = ["zero", "ada", "lin"]
VERBS = ["send", "many", "report", "handoff", "brief", "reply", "ack", "take", "add", "token", "spawn", "close"]
VERBS += ["intent", "retry", "urgent", "quiet", "await", "park", "resume", "close all"]
SETTINGS = """
models: {m: {harness: pi}}
reasoning_model: m
zero: {folder: /srv}
repositories: {shop: {path: /srv/shop, max_workspaces: 2}}
limits: {agents: 4, wakeups: 3}
budgets: {task: 40}
"""
WORK = ["task", "claim", "assign", "wave", "done", "block", "give up", "reopen", "release", "drop", "lease", "template"]
WORK += ["accept", "reject", "approve", "signal", "plan", "pause", "go on", "dissolve", "cron", "tick", "checkpoint"]
WORK += ["task", "wave", "accept", "handoff", "brief", "go on", "approve"]
WORK += ["spend", "spend", "spend", "read", "raise", "raise"]
JOBS = ["answer", "step", "step", "step", "fail", "fail", "end", "stop", "stop", "trouble", "rest", *["work"] * 16]

moves = st.tuples(
    st.sampled_from(VERBS + JOBS + WORK),
    st.sampled_from([*NAMES, "t1", "auditor"]),
    st.sampled_from([*NAMES, "all", "operator", "ops/zero"]),
    st.text(min_size=1, max_size=8),
    st.booleans(),
)


def command_for(move, state):
    """Who acts, and their command, which may well be refused."""
    verb, name, other, text, flag = move
    who = name if name in open_agents(state) else "operator"
    ids = [id_of(mail) for mail in unread(state, name).values()]
    task = list(state.board.open)[len(text) % len(state.board.open)] if state.board.open else "T1"
    doubt = {1: 0.2, 2: 0.6}.get(len(text) + 4 * flag)
    if verb == "step" and (refs := list(filter(None, (current_ref(state, f"@{id}") for id in state.workspaces)))):
        return "worker", work.RecordStep(
            refs[-flag], work.StepResult("No." * (len(text) == 3), head="a1", files=("a",) * flag)
        )
    if verb in ("spend", "read"):
        return "worker", _following(verb, state, len(text), flag)
    if verb in JOBS:
        ref = current_ref(state, other if flag and "/" in other else name)
        return ("worker", _job(verb, ref, state, ids, flag)) if ref else ("operator", spawn_command(name, "pi"))
    return {
        "send": (who, Send(other, text)),
        "many": (who, SendMany([(other, text), (name, text)])),
        "report": (who, Report(text)),
        "handoff": (who, done(text, failed=len(text) == 3, confidence=doubt)),
        "brief": ("operator" if flag else "zero", Brief(name, ARM_JOB, confidence=doubt)),
        "task": (
            "operator",
            tasks.AddTask("A task", after=[task] * (len(text) == 2), repository="shop" if flag else None),
        ),
        "claim": (who, tasks.ClaimTask(task)),
        "assign": ("zero", tasks.AssignTask(task, name, doubt)),
        "wave": ("zero", tasks.SendWave(confidence=doubt)),
        "done": ("operator", tasks.FinishTask(task)),
        "block": (who, tasks.BlockTask(task, text)),
        "give up": (who, tasks.FailTask(task, text)),
        "reopen": (who, tasks.ReopenTask(task)),
        "release": (who, tasks.ReleaseTask(task)),
        "drop": (who, tasks.DropTask(task, text)),
        "lease": (who, TakeLease(["src"])),
        "template": ("operator", teams.AddTemplate("audit")),
        "accept": ("operator" if flag else "zero", jobs.Accept(name, len(text) == 2, len(text) == 3)),
        "reject": ("zero", jobs.Reject(name, text)),
        "approve": ("operator" if flag else who, gates.Decide(next(iter(state.gates.waiting), "A1"), len(text) == 2)),
        "signal": (who, gates.Signal("integrity" if doubt else "concern", text)),
        "plan": (who, gates.SubmitPlan(text, ["src"])),
        "pause": (who, teams.PauseTeam()),
        "go on": ("operator", teams.ResumeTeam()),
        "dissolve": (who, teams.DissolveTeam(flag, confidence=doubt)),
        "cron": ("operator" if flag else who, Brief(other, ARM_JOB, cron="* * * * *", report_every_minutes=1)),
        "tick": ("operator", jobs.Tick()),
        "checkpoint": (who, jobs.SaveCheckpoint(text)),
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
        "resume": (who, Restart(other, len(text) % 2 == 0, len(text) > 2) if flag else Resume(other)),
        "intent": ("operator", Say(text)),
        "raise": ("operator", RaiseBudget(agent=name if flag else None, task=task if len(text) > 5 else None)),
        "retry": ("operator", RetryDeadLetter(f"deliver:{name}")),
    }[verb]


def _following(verb, state, number, flag):
    ids = list(state.usage.followed) or ["none"]
    id = ids[number % len(ids)]
    if verb == "read" and (followed := state.usage.followed.get(id)) and lead_of(id, followed, state).ended:
        return FinishReading(id, followed.life)
    request = Metered(
        f"r{state.seq // 4}", "opus", datetime.max.replace(tzinfo=UTC), Spend(1, 1, number, nanos=number * 6 * NANOS)
    )
    return RecordUsage(id, [request], 200_000 if flag else 1000)


def _job(verb, ref, state, ids, flag):
    attempt = progress_of(state, ref).attempt
    if verb == "fail":
        return work.Fail(ref, attempt.seq if attempt else None, "It broke.", flag)
    if verb == "end" and ref.kind in ("spawn", "deliver"):
        ending = ("quit", "crash", "outage")[state.seq % 3]
        if ref.kind == "spawn":
            return work.RecordSpawnFailure(ref, "It ended.", "tmux went down" if ending == "outage" else None)
        return work.RecordGone(ref, "It ended.", ending, flag)
    if ref.kind == "alert":
        return work.RecordStall(ref, "It is gone.")
    if ref.kind == "resume":
        return work.Wake(ref)
    if ref.kind == "spawn":
        return (
            work.RecordReady(ref, Conversation(f"s{flag}"))
            if state.agents[ref.agent].pane
            else work.RecordPane(ref, PANE)
        )
    if ref.kind == "deliver":
        turns = state.turns[ref.agent]
        if verb == "stop":
            return work.RecordStop(ref, turns.answering, Stop("failed" if flag else "idle", str(state.seq)))
        if verb == "answer":
            own = next((job.id for job in state.jobs.values() if job.agent == ref.agent), "")
            return work.RecordAnswer(ref, str(state.seq), f"[RESULT {own}] Done." * flag)
        if verb == "trouble":
            return (work.RecordLoss if flag else work.RecordStall)(ref, "It is stuck.")
        if verb == "rest":
            return work.BeginPark(ref, "at rest", by_force=flag)
        if turns.handover and attempt is None and flag:
            return work.RecordReceipt(ref, ids[:1])
    if attempt is None or (attempt.failed and flag):
        return work.Begin(ref)
    return {
        "deliver": work.RecordSent(ref, attempt.seq, "x", flag),
        "forward": work.RecordForwarded(ref, attempt.seq, ["m1-ab"] * len(attempt.messages)),
    }.get(ref.kind, work.RecordEnded(ref, attempt.seq))
