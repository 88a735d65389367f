"""Adding tasks, each on someone's authority."""

from sisobus.domain.draft import Draft
from sisobus.domain.errors import Denied, Refused
from sisobus.domain.event import Record
from sisobus.domain.ids import id_of, seq_of
from sisobus.domain.intents import passages
from sisobus.domain.intents.citing import cited_intent
from sisobus.domain.intents.events import PassageCovered
from sisobus.domain.limits import body_of
from sisobus.domain.messages.addressing import open_agents
from sisobus.domain.names import OPERATOR, ZERO, check_known, first_line
from sisobus.domain.plane.groups import key_in
from sisobus.domain.registry import Context, decides
from sisobus.domain.state import State
from sisobus.domain.tasks.board import TITLE_CHARACTERS, end_of, held_by, task_id
from sisobus.domain.tasks.commands import AddTask, ImportTasks
from sisobus.domain.tasks.events import TaskAdded, TaskCompleted
from sisobus.domain.tasks.state import Authority, Task, Terms
from sisobus.domain.teams.personas import is_member

LABELS = {
    "security": "auditor",
    "audit": "auditor",
    "bug": "integrator",
    "enhancement": "architect",
    "architecture": "architect",
    "research": "researcher",
    "question": "researcher",
}
"""For a manifest that has no table of its own. The first row that an issue matches decides."""


def takers(state: State) -> list[str]:
    """Whom a task can be meant for."""
    agents = [name for name in open_agents(state) if name != ZERO]
    return [*agents, *[name for name in state.members if is_member(name, state)], *state.manifest.domains]


def _authority(command: AddTask, state: State, context: Context) -> Authority:
    caller = context.caller
    intent, passage = cited_intent(command.intent, state, context) if command.intent is not None else None, None
    item = state.plane.items.get(state.plane.name_of_key(key_in(command.tracker, state) or ""))
    if intent is None and item and item.intent:
        context.recall(state, [item.intent])
        intent = cited_intent(id_of(context.past[item.intent]), state, context)
    if command.passage is not None:
        if intent is None:
            raise Refused("invalid_request", "A passage is a part of an intent. Add --intent, or leave it out.")
        passage = passages.find(
            command.passage, context.text(state, intent.seq), state.intents.missed.get(intent.seq, ())
        )
    authority = Authority(id_of(intent) if intent else None, command.tracker, command.issue, passage)
    if authority != Authority() or caller.name == OPERATOR:
        return authority
    if caller.role == "owner" and (own := held_by(caller.name, state)):
        return own[-1].terms.authority
    raise Denied(
        "no_authority",
        "A task must cite what asked for it. Give --intent (`sisobus intent list`, or `sisobus intent add` for words "
        "that the operator just said), --tracker or --issue.",
    )


def earlier_task(asked: str, state: State, context: Context) -> str:
    id = task_id(asked, state)
    context.recall(state, [end := end_of(id, state)])
    if end and not isinstance(context.past[end], TaskCompleted):
        raise Refused("task_ended", f"{id} was dissolved, so nothing can come after it. Leave it out.")
    return id


def add(draft: Draft, command: AddTask, imported: bool = False) -> Task:
    state, manifest = draft.state, draft.state.manifest
    title = " ".join(command.title.split())
    if not 0 < len(title) <= TITLE_CHARACTERS:
        raise Refused(
            "invalid_title", f"A title has 1 to {TITLE_CHARACTERS} characters. Put the rest in the description."
        )
    if command.member is not None:
        check_known(command.member, takers(state), "agent", "agent, member or domain")
    if command.domain is not None:
        check_known(command.domain, manifest.domains, "domain")
    domain = manifest.domains.get(command.domain or command.member or "")
    repository = command.repository or (domain.repository if domain else None)
    if repository is not None:
        check_known(repository, manifest.repositories, "repository")
    if command.repository and manifest.repositories[command.repository].read_only:
        raise Denied("read_only", f"The repository {repository} is read-only, so it has no workspaces. Leave it out.")
    terms = Terms(
        _authority(command, state, draft.context),
        tuple(dict.fromkeys(earlier_task(id, state, draft.context) for id in command.after)),
        tuple(dict.fromkeys(command.labels)),
        command.domain,
        None if repository and manifest.repositories[repository].read_only else repository,
    )
    id = f"T{len(state.board.ends) + len(draft.made(TaskAdded)) + 1}"
    added = TaskAdded(id, command.member, terms=terms, imported=imported)
    caller = draft.context.caller
    added.keeper = caller.name if caller.role == "owner" and not (command.member or command.domain) else None
    # The operator's task is news only to an Agent Zero in a pane. With none, the operator dispatches.
    added.news = caller.role == "owner" or (caller.name == OPERATOR and state.agents[ZERO].launch is not None)
    added.cause = seq_of(terms.authority.intent) if terms.authority.intent else None
    seq = draft.add(added, body_of(f"{title}\n\n{command.description}" if command.description.strip() else title))
    if (cited := terms.authority.passage) and command.passage and (intent := added.cause or 0) in state.intents.missed:
        draft.add(
            PassageCovered(passages.left_after(cited, draft.text(intent), state.intents.missed[intent]), cause=intent)
        )
    return Task(id, seq, terms, [earlier for earlier in terms.after if earlier in state.board.open], command.member)


@decides(AddTask)
def add_task(command: AddTask, state: State, context: Context) -> list[Record]:
    add(draft := Draft(state, context), command)
    return draft.records


@decides(ImportTasks)
def import_tasks(command: ImportTasks, state: State, context: Context) -> list[Record]:
    draft, here = Draft(state, context), takers(state)
    table = [(label.lower(), name) for label, name in (state.manifest.labels or LABELS).items() if name in here]
    for issue in {one.url: one for one in command.issues if one.url not in state.board.imported}.values():
        labels = {label.lower() for label in issue.labels}
        member = next((name for label, name in table if label in labels), None)
        title = first_line(issue.title, TITLE_CHARACTERS) or issue.url[:TITLE_CHARACTERS]
        task = AddTask(
            title, issue.body, labels=issue.labels, issue=issue.url, repository=command.repository, member=member
        )
        add(draft, task, imported=True)
    return draft.records
