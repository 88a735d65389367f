from msgspec.structs import replace

from sisobus.domain.draft import Draft
from sisobus.domain.errors import Refused
from sisobus.domain.event import Record
from sisobus.domain.names import OPERATOR
from sisobus.domain.publishing import commands, events
from sisobus.domain.registry import Context, decides
from sisobus.domain.state import State
from sisobus.domain.teams.state import FrontPage

CALLED_OFF = ("superseded", "cancelled")
"""The codes of a publication that the operator's own command ended."""


def front_page_of(state: State) -> FrontPage:
    if state.manifest.front_page is None:
        raise Refused(
            "no_front_page",
            f"Team {state.team} names no Cloudflare Pages project. Add `front_page: {{project: NAME}}` to team.yaml, "
            "and run `sisobus team apply`.",
        )
    return state.manifest.front_page


def path_of(command: commands.Publish, state: State) -> str:
    return command.path or (state.surroundings.path if state.surroundings else "")


@decides(commands.RequestPublish)
def request(command: commands.RequestPublish, state: State, context: Context) -> list[Record]:
    assert command.copy is not None
    draft, asked, front_page = Draft(state, context), command.asked, replace(front_page_of(state), about="")
    seq = draft.add(events.PublishRequested(asked.folder, command.copy, front_page, path_of(asked, state)))
    if older := state.publishing.owed:
        reason = "A newer `sisobus publish` took its place. See `sisobus publish --status`."
        draft.add(events.PublishFailed(older.seq, "superseded", cause=seq), reason)
    return draft.records


@decides(commands.CancelPublish, lambda outcome: outcome.events[0].publication)
def cancel(command: commands.CancelPublish, state: State, context: Context) -> list[Record]:
    if not (order := state.publishing.owed):
        raise Refused("not_publishing", "Nothing is being published. See `sisobus publish --status`.")
    reason = b"It was cancelled. If wrangler had finished by then it is live all the same: publish again to replace it."
    return [(events.PublishFailed(order.seq, "cancelled", cause=order.seq), reason)]


def _step(event: events.PublishStep, state: State, body: str = "") -> list[Record]:
    if not state.publishing.owed or state.publishing.owed.seq != event.publication:
        raise Refused("stale_attempt", f"Publication {event.publication} is over. Ask what is owed now.")
    event.cause = event.publication
    return [(event, body.encode())]


@decides(commands.AttemptPublish)
def attempt(command: commands.AttemptPublish, state: State, context: Context) -> list[Record]:
    return _step(events.PublishAttempted(command.publication), state)


@decides(commands.RecordDeployment)
def deployed(command: commands.RecordDeployment, state: State, context: Context) -> list[Record]:
    return _step(events.PublishDeployed(command.publication, command.deployment), state)


@decides(commands.RecordLive)
def live(command: commands.RecordLive, state: State, context: Context) -> list[Record]:
    return _step(events.PublishSucceeded(command.publication, command.url), state)


@decides(commands.FailPublish)
def fail(command: commands.FailPublish, state: State, context: Context) -> list[Record]:
    draft = Draft(state, context)
    draft.extend(_step(events.PublishFailed(command.publication, command.code), state, command.reason))
    if not command.awaited:
        draft.tell(OPERATOR, f"Publishing failed. {command.reason}", draft.seq - 1)
    return draft.records
