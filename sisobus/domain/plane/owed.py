"""What Plane is still to be told."""

from collections.abc import Iterator

from sisobus.domain.clock import seconds_until
from sisobus.domain.effects.owed import LONGEST_RETRY_SECONDS, progress_of
from sisobus.domain.effects.state import effect_id
from sisobus.domain.effects.work import Ref
from sisobus.domain.errors import Refused
from sisobus.domain.ids import id_of
from sisobus.domain.jobs.handoffs import account_in
from sisobus.domain.mirrors import Wanted, mirrors
from sisobus.domain.plane import work
from sisobus.domain.plane.commands import PlaneStatus, ShowPlane
from sisobus.domain.plane.groups import ENDED
from sisobus.domain.plane.state import COMMENT
from sisobus.domain.registry import Context, answers
from sisobus.domain.state import State
from sisobus.domain.teams.state import Tracker

LISTED = 100


def tracker_of(state: State) -> Tracker:
    if state.manifest.tracker is None or not state.plane.project:
        raise Refused(
            "no_tracker",
            f"Team {state.team} has no project in Plane. Put `tracker: {{url: ..., workspace: ..., project: ...}}` in "
            "team.yaml, and run `sisobus team apply`.",
        )
    return state.manifest.tracker


@mirrors("plane")
def wanted(state: State) -> Wanted | None:
    if (tracker := state.manifest.tracker) is None or not state.plane.project:
        return None
    if state.standing == "dissolved":
        return Wanted(state.plane.changed) if state.plane.owed else None
    return Wanted(state.plane.changed, tracker.poll_seconds)


def _unfinished(state: State) -> Iterator[str]:
    """An attempt is settled even if its write is not wanted any more, since it may have landed."""
    yield from state.plane.owed
    prefix = effect_id("plane", "")
    tried = (id.removeprefix(prefix) for id in state.effects if id.startswith(prefix))
    yield from (name for name in tried if name not in state.plane.owed and name in state.plane.items)


def _ref(name: str, state: State) -> Ref:
    return Ref("plane", name, state.plane.since)


def dead(state: State) -> list[str]:
    return [one.dead.agent for one in state.effects.values() if one.dead and one.dead.kind == "plane"]


def _chore(name: str, state: State, context: Context, check: bool = False) -> work.Chore:
    item, ref = state.plane.items[name], _ref(name, state)
    attempt, text, comment_id = progress_of(state, ref).attempt, "", ""
    context.recall(state, [item.source, *item.comments[:1]])
    step: work.Step = "check" if check else "move"
    if item.id is None:
        step, text = ("create", context.text(state, item.source)) if item.source else ("find", "")
    elif item.comments and not check and (attempt is None or attempt.mark == COMMENT):
        handoff = context.past[item.comments[0]]
        step, text = "comment", account_in(context.text(state, handoff.seq))
        comment_id = f"{state.team}-{id_of(handoff)}"
    return work.Chore(
        ref=ref,
        step=step,
        key=item.key,
        id=item.id,
        external_id=f"{state.team}-{id_of(context.past[item.source])}" if item.source else None,
        is_intent=bool(item.intent),
        theirs=item.theirs,
        group=item.ours if item.ours != item.settled else None,
        attempt=attempt,
        age=(context.at - attempt.at).total_seconds() if attempt else 0,
        text=text,
        comment_id=comment_id,
    )


@answers(work.NextChore)
def next_chore(query: work.NextChore, state: State, context: Context) -> work.Next:
    if query.check in state.plane.of_key:
        return work.Next(_chore(state.plane.of_key[query.check], state, context, check=True))
    waiting, skip = False, set(query.skip)
    for name in _unfinished(state):
        progress = progress_of(state, _ref(name, state))
        left = seconds_until(progress.not_before or context.at, context.at, LONGEST_RETRY_SECONDS)
        if not (progress.dead or name in skip or left):
            return work.Next(_chore(name, state, context))
        waiting |= not progress.dead
    return work.Next(None, waiting)


@answers(work.ReadProject)
def read_project(query: work.ReadProject, state: State, context: Context) -> work.Project | None:
    plane, tracker = state.plane, state.manifest.tracker
    return work.Project(tracker, plane.since, plane.found, plane.trouble) if tracker and plane.project else None


@answers(work.ListFollowed)
def list_followed(query: work.ListFollowed, state: State, context: Context) -> list[str]:
    items = state.plane.items
    return [key for key, name in state.plane.of_key.items() if not (items[name].gone or items[name].theirs in ENDED)]


@answers(ShowPlane)
def status(query: ShowPlane, state: State, context: Context) -> PlaneStatus:
    tracker, plane = tracker_of(state), state.plane
    gone = [key for key, name in plane.of_key.items() if plane.items[name].gone]
    return PlaneStatus(
        project=tracker.project,
        url=tracker.url,
        items=len(plane.of_key) - len(gone),
        owed=len(plane.owed),
        dead_letters=len(dead(state)),
        gone=gone[-LISTED:],
        twins=list(plane.twins)[-LISTED:],
        trouble=plane.trouble or None,
    )
