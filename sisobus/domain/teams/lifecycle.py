"""Pausing, resuming and dissolving a team."""

from sisobus.domain.agents.ending import close_agents
from sisobus.domain.agents.events import SpawnRequested
from sisobus.domain.agents.roster import jobs_of
from sisobus.domain.agents.seats import check_may_come_back
from sisobus.domain.draft import Draft
from sisobus.domain.errors import Denied, Refused
from sisobus.domain.event import Record
from sisobus.domain.gates.holds import at_work
from sisobus.domain.gates.standing import stop_on
from sisobus.domain.jobs.events import ScheduleCancelled
from sisobus.domain.jobs.follow import take_back_tasks, tell_of_loss
from sisobus.domain.messages.events import MessagesBounced
from sisobus.domain.messages.queries import unread
from sisobus.domain.names import ZERO, first_line, some
from sisobus.domain.registry import Context, decides
from sisobus.domain.state import State
from sisobus.domain.tasks.decide import ending
from sisobus.domain.tasks.events import TaskDissolved
from sisobus.domain.teams.commands import DissolveTeam, PauseTeam, ResumeTeam
from sisobus.domain.teams.events import TeamDissolved, TeamPaused, TeamResumed

_PAUSING = (
    "The team is pausing. Finish the step that you are in and begin no other. Save what you need to go on with "
    "`sisobus checkpoint TEXT`, and end your turn. You will be told when it resumes."
)


@decides(PauseTeam)
def pause(command: PauseTeam, state: State, context: Context) -> list[Record]:
    if state.standing == "paused":
        return []
    draft, caller = Draft(state, context), context.caller.name
    told = at_work(state, ZERO, caller)
    seq = draft.add(TeamPaused((*told, *([caller] if caller in state.agents else []))))
    for name in told:
        draft.tell(name, _PAUSING, seq, urgent=True)
    return draft.records


def _bring_back(draft: Draft, name: str, cause: int) -> bool:
    """An agent that died during the pause."""
    agent = draft.state.agents[name]
    try:
        check_may_come_back(draft, name, agent.domain)
    except Denied:
        return False
    if agent.launch is None or not agent.resumable:
        return False
    draft.add(SpawnRequested(name, agent.launch, agent.conversation, by_mail=True, cause=cause))
    draft.extend(take_back_tasks(name, cause, draft.state))
    return True


@decides(ResumeTeam)
def resume(command: ResumeTeam, state: State, context: Context) -> list[Record]:
    if state.standing == "active":
        stop = stop_on(state, ZERO)
        advice = f"It is stopped: decide that with `sisobus approve {stop.id}`." if stop else "There is nothing to do."
        raise Refused("team_active", f"Team {state.team} is not paused. {advice}")
    draft = Draft(state, context)
    lost = [job.agent for job in state.jobs.values() if not job.handoff and state.agents[job.agent].state == "gone"]
    names = tuple(name for name in dict.fromkeys([*state.gates.interrupted, *lost]) if not stop_on(state, name))
    context.recall(state, state.checkpoints.values())
    seq = draft.add(TeamResumed(names))
    for name in names:
        if stale := [
            mail.seq for mail in unread(state, name).values() if mail.urgent and mail.cause == state.standing_since
        ]:
            draft.add(MessagesBounced(name, tuple(stale), "the team has resumed", cause=seq))
        if state.agents[name].state == "gone" and not _bring_back(draft, name, seq):
            tell_of_loss(draft, state.agents[name], "it ended during the pause", [], seq)
            continue
        jobs = some(
            f"{job.id} ({job.order.task})" if job.order.task else job.id
            for job in jobs_of(name, state)
            if not job.handoff
        )
        saved = f"\nYour checkpoint:\n{draft.text(state.checkpoints[name])}" if name in state.checkpoints else ""
        draft.tell(
            name,
            f"The team has resumed. Go on{f' with {jobs}' if jobs else ''}. `sisobus orient` has the rest.{saved}",
            seq,
        )
    return draft.records


@decides(DissolveTeam)
def dissolve(command: DissolveTeam, state: State, context: Context) -> list[Record]:
    tasks, draft = list(state.board.open.values()), Draft(state, context)
    going = [f"{task.id} ({task.assignee})" for task in tasks if task.assignee]
    going += [f"{job.id} ({job.agent})" for job in state.jobs.values() if not job.order.holds]
    if going and not command.force:
        raise Refused("work_in_progress", f"Work is in progress: {some(going)}. Let it finish, or add --force.")
    context.recall(state, [task.seq for task in tasks])
    left = [f"{task.id}, {task.status}: {first_line(draft.text(task.seq))}" for task in tasks]
    sections = {
        "Lessons": command.lessons,
        "Follow-ups": [*command.follow_ups, *left],
        "Workspaces that are kept": [f"{one.path}, on the branch {one.branch}" for one in state.workspaces.values()],
    }
    record = [
        f"Team {state.team} was dissolved, with {state.board.completed} of its tasks completed and {len(tasks)} open."
    ]
    record += ["\n- ".join([f"{heading}:", *lines]) for heading, lines in sections.items() if lines]
    for task in tasks:
        draft.add(ending(TaskDissolved, task), "The team was dissolved.")
    for schedule in state.schedules.values():
        draft.add(ScheduleCancelled(schedule.id, cause=schedule.seq))
    close_agents(draft, [agent for agent in state.agents.values() if agent.state != "closing"], context.caller.name)
    draft.add(TeamDissolved(), "\n\n".join(record))
    return draft.records
