"""The digest: one line for each change that someone who follows the team would care about."""

from collections.abc import Callable
from typing import Any

from sisobus.domain.agents import events as agents
from sisobus.domain.effects.events import EffectAbandoned
from sisobus.domain.event import Event
from sisobus.domain.gates import events as gates
from sisobus.domain.gates.holds import describe
from sisobus.domain.intents.events import IntentRecorded, IntentRelayed, IntentsDismissed
from sisobus.domain.jobs import events as jobs
from sisobus.domain.messages import events as mail
from sisobus.domain.names import first_line, some
from sisobus.domain.plane import events as plane
from sisobus.domain.publishing import events as publishing
from sisobus.domain.tasks import events as tasks
from sisobus.domain.teams import events as teams
from sisobus.domain.usage import events as usage
from sisobus.domain.usage.spend import dollars
from sisobus.domain.usage.stops import whose
from sisobus.domain.watchdog import events as watchdog
from sisobus.domain.watchdog.words import account_of
from sisobus.domain.workspaces import events as workspaces


def _linked(linked: plane.ItemLinked) -> str:
    name = linked.item[1:]
    if name == linked.plane:
        return f"{name} was taken on from Plane"
    return f"{f'The intent of event {linked.cause}' if name.startswith('I') else name} is {linked.plane} in Plane"


# Each is given the event and the first line of its text.
LINES: dict[type[Event], Callable[[Any, str], str]] = {
    teams.TeamFounded: lambda e, text: "The team was made",
    teams.TeamConfigured: lambda e, text: f"The manifest changed: {some(e.changed)}",
    teams.TemplateAdded: lambda e, text: f"The template {e.template} added {some(e.members)}",
    teams.TeamPaused: lambda e, text: f"{e.actor} paused the team",
    teams.TeamResumed: lambda e, text: f"{e.actor} resumed the team",
    teams.TeamDissolved: lambda e, text: text,
    IntentRecorded: lambda e, text: f"Intent {e.id}{', set aside' * e.aside}: {text}",
    IntentsDismissed: lambda e, text: f"{e.actor} dismissed {len(e.intents):,} of the intents: {text}",
    usage.BudgetWarned: lambda e, text: f"The budget of {whose(e.scope)} is nearly used up",
    usage.BudgetReached: lambda e, text: f"The budget of {whose(e.scope)}, {dollars(e.limit.usd)}, is used up",
    usage.BudgetRaised: lambda e, text: f"The budget of {whose(e.scope)} was raised to {dollars(e.limit.usd)}",
    usage.ContextFilled: lambda e, text: f"{e.agent} is past the context limit, with {e.tokens:,} tokens",
    usage.ConversationDropped: lambda e, text: f"{e.agent} restarts with a fresh context",
    IntentRelayed: lambda e, text: f"An intent went down to team {e.team}",
    tasks.TaskAdded: lambda e, text: f"{e.task} added: {text}",
    tasks.TaskAssigned: lambda e, text: f"{e.task} went to {e.agent}",
    tasks.TaskReleased: lambda e, text: f"{e.task} is pending again" + (f": {e.reason}" if e.reason else ""),
    tasks.TaskBlocked: lambda e, text: f"{e.task} is blocked: {text}",
    tasks.TaskReordered: lambda e, text: f"{e.task} now comes after {some(e.after) or 'nothing'}",
    tasks.TaskReopened: lambda e, text: f"{e.task} was reopened",
    tasks.TaskFailed: lambda e, text: f"{e.task} failed: {text}",
    tasks.TaskCompleted: lambda e, text: f"{e.task} completed" + (f" by {e.agent}" if e.agent else ""),
    tasks.TaskDissolved: lambda e, text: f"{e.task} dissolved: {text}",
    agents.AgentGone: lambda e, text: f"{e.agent} is gone: {e.reason}",
    agents.SpawnFailed: lambda e, text: f"{e.agent} did not start: {text}",
    agents.AgentClosed: lambda e, text: f"{e.agent} was closed",
    watchdog.AgentPinged: lambda e, text: f"{e.agent} is stale, and was pinged: {text}",
    watchdog.AgentWedged: lambda e, text: f"{e.agent} is wedged: {text}",
    watchdog.AgentRevived: lambda e, text: f"{e.agent} takes input again",
    watchdog.RestartScheduled: lambda e, text: f"{e.agent} is to be restarted: {e.reason}",
    watchdog.RestartAbandoned: lambda e, text: f"{e.agent} is in a crash loop: {e.reason}",
    watchdog.RecoveryReported: lambda e, text: f"Outage: {some(e.recovery.reasons)}. {account_of(e.recovery)}",
    mail.ReportPublished: lambda e, text: f"{e.sender} reports: {text}",
    mail.HandoffSubmitted: lambda e, text: f"{e.sender} handed off. {text}",
    mail.HandoffRejected: lambda e, text: f"{e.sender} sent {e.to}'s work back. {text}",
    jobs.HandoffAccepted: lambda e, text: f"{e.by} accepted {e.job} of {e.agent}",
    jobs.AcceptFailed: lambda e, text: f"{e.job} of {e.agent} did not land: {text}",
    workspaces.WorkspaceLanded: lambda e, text: f"{e.task} passed its gate and landed: {e.branch} at {e.head[:12]}",
    workspaces.WorkspaceKept: lambda e, text: f"The workspace of {e.task} is kept: {text}",
    gates.ApprovalRequested: lambda e, text: f"{e.approval} waits for {e.request.reviewer}: {describe(e.request)}",
    gates.ApprovalDecided: lambda e, text: f"{e.actor} {'approved' if e.approved else 'denied'} {e.approval}",
    gates.ApprovalLapsed: lambda e, text: f"{e.approval} lapsed undecided, since whoever asked was closed",
    gates.SignalRaised: lambda e, text: f"{e.actor} has a concern: {text}",
    tasks.TaskRevived: lambda e, text: f"{e.task} is open again",
    plane.ItemLinked: lambda e, text: _linked(e),
    plane.ItemMoved: lambda e, text: f"{e.plane} was {'restored' if e.back else f'moved to {text}'} in Plane",
    plane.ItemGone: lambda e, text: f"{e.plane} is not in Plane, and is not followed",
    plane.TwinsFound: lambda e, text: f"Plane has twins: {some(e.keys)}",
    plane.PlaneTroubled: lambda e, text: e.reason or "Plane can be used again",
    publishing.PublishSucceeded: lambda e, text: f"Published to {e.url}",
    publishing.PublishFailed: lambda e, text: f"Publishing failed: {text}",
    EffectAbandoned: lambda e, text: f"Gave up the {e.effect} for {e.agent}: {e.reason}",
}


def line_of(event: Event, body: bytes) -> str:
    return first_line(LINES[type(event)](event, first_line(body[:2000].decode(errors="ignore"), 200)), 300)
