"""The Python client. Each method takes the fields of its command, and `key=` if that is a write."""

import os
from collections.abc import Callable, Iterator
from typing import Concatenate, ParamSpec, TypeVar

from sisobus.client.session import Session
from sisobus.domain.agents import commands as agents
from sisobus.domain.browser import commands as browser
from sisobus.domain.command import Command
from sisobus.domain.effects import commands as effects
from sisobus.domain.errors import Refused
from sisobus.domain.gates import commands as gates
from sisobus.domain.history import commands as history
from sisobus.domain.imports import commands as imports
from sisobus.domain.installation import commands as installation
from sisobus.domain.intents import commands as intents
from sisobus.domain.jobs import commands as jobs
from sisobus.domain.leases import commands as leases
from sisobus.domain.messages import commands as messages
from sisobus.domain.pages import commands as pages
from sisobus.domain.plane import commands as plane
from sisobus.domain.publishing import commands as publishing
from sisobus.domain.tasks import commands as tasks
from sisobus.domain.teams import commands as teams
from sisobus.domain.teams.state import Surroundings
from sisobus.domain.terminals import commands as terminals
from sisobus.domain.turns import commands as turns
from sisobus.domain.usage import commands as usage
from sisobus.domain.workspaces import commands as workspaces

P = ParamSpec("P")
R = TypeVar("R")
Launching = TypeVar(
    "Launching",
    bound=agents.Spawn | terminals.NewTerminal | installation.NewTeam | publishing.Publish | publishing.CheckPublish,
)

FOLLOW_SECONDS = 3600


def _method(command: Callable[P, Command[R]]) -> Callable[Concatenate[Session, P], R]:
    def method(self: Session, /, *args: P.args, **kwargs: P.kwargs) -> R:
        return self.call(command(*args, **kwargs))

    method.__doc__ = command.__doc__
    return method


def _here() -> Surroundings:
    umask = os.umask(0o077)  # It can only be read by setting it.
    os.umask(umask)
    return Surroundings(os.path.expanduser("~"), os.environ.get("PATH", os.defpath), umask)


def _fill_launch(command: agents.Spawn | terminals.NewTerminal, here: Surroundings) -> None:
    try:
        if isinstance(command, agents.Spawn) and not command.cwd:
            command.here = os.getcwd()
        else:
            command.cwd = os.path.realpath(command.cwd)
    except FileNotFoundError as error:
        raise Refused("invalid_launch", "The current folder has been deleted. Name another with --cwd.") from error
    command.home, command.path = command.home or here.home, command.path or here.path
    command.umask = here.umask if command.umask is None else command.umask


def _from_here(declared: Callable[P, Launching]) -> Callable[P, Launching]:
    """An agent, or wrangler, gets the surroundings of whoever asked for it, never those of the hub."""

    def fill(*args: P.args, **kwargs: P.kwargs) -> Launching:
        command, here = declared(*args, **kwargs), _here()
        if isinstance(command, installation.NewTeam):
            command.surroundings = command.surroundings or here
        elif isinstance(command, (publishing.Publish, publishing.CheckPublish)):
            command.folder = command.folder and os.path.realpath(command.folder)
            if isinstance(command, publishing.Publish):
                command.path = command.path or here.path
        else:
            _fill_launch(command, here)
        return command

    fill.__doc__ = declared.__doc__
    return fill


_spawn, _new_terminal = _from_here(agents.Spawn), _from_here(terminals.NewTerminal)
_new_team = _from_here(installation.NewTeam)
_publish, _check_publish = _from_here(publishing.Publish), _from_here(publishing.CheckPublish)


class Client(Session):
    """A connection to the hub. `team` and `token` default to SISOBUS_TEAM and SISOBUS_TOKEN."""

    send = _method(messages.Send)
    send_many = _method(messages.SendMany)
    report = _method(messages.Report)
    inbox = _method(messages.ReadInbox)
    message = _method(messages.ShowMessage)

    add_intent = _method(intents.AddIntent)
    list_intents = _method(intents.ListIntents)
    intent = _method(intents.ShowIntent)
    dismiss_intents = _method(intents.DismissIntents)
    restore_intents = _method(intents.RestoreIntents)
    relay_intent = _method(intents.RelayIntent)
    list_history = _method(imports.ListHistory)

    cost = _method(usage.ShowCost)
    list_budgets = _method(usage.ListBudgets)
    raise_budget = _method(usage.RaiseBudget)

    add_task = _method(tasks.AddTask)
    import_tasks = _method(tasks.ImportTasks)
    list_tasks = _method(tasks.ListTasks)
    task = _method(tasks.ShowTask)
    claim_task = _method(tasks.ClaimTask)
    assign_task = _method(tasks.AssignTask)
    finish_task = _method(tasks.FinishTask)
    block_task = _method(tasks.BlockTask)
    fail_task = _method(tasks.FailTask)
    reopen_task = _method(tasks.ReopenTask)
    release_task = _method(tasks.ReleaseTask)
    reorder_task = _method(tasks.ReorderTask)
    drop_task = _method(tasks.DropTask)
    wave = _method(tasks.SendWave)

    brief = _method(jobs.Brief)
    handoff = _method(jobs.Handoff)
    accept = _method(jobs.Accept)
    reject = _method(jobs.Reject)
    checkpoint = _method(jobs.SaveCheckpoint)
    list_schedules = _method(jobs.ListSchedules)
    cancel_schedule = _method(jobs.CancelSchedule)

    pick_intents = _method(plane.PickIntents)
    take_item = _method(plane.TakeItem)
    sync_plane = _method(plane.SyncPlane)
    plane_status = _method(plane.ShowPlane)

    page_link = _method(pages.LinkToPage)
    render_page = _method(pages.RenderPage)
    log_out = _method(installation.LogOut)
    publish = _method(_publish)
    check_publish = _method(_check_publish)
    publication = _method(publishing.ShowPublication)
    cancel_publish = _method(publishing.CancelPublish)

    open_page = _method(browser.OpenPage)
    snapshot = _method(browser.TakeSnapshot)
    click = _method(browser.Click)
    type_text = _method(browser.TypeText)
    take_screenshot = _method(browser.TakeScreenshot)
    screenshot = _method(browser.ShowScreenshot)
    close_page = _method(browser.ClosePage)
    import_cookies = _method(browser.ImportCookies)

    take_lease = _method(leases.TakeLease)
    release_lease = _method(leases.ReleaseLease)
    list_leases = _method(leases.ListLeases)
    list_workspaces = _method(workspaces.ListWorkspaces)
    clean_workspaces = _method(workspaces.CleanWorkspaces)

    approvals = _method(gates.ListApprovals)
    approve = _method(gates.Decide)
    plan = _method(gates.SubmitPlan)
    signal = _method(gates.Signal)

    add_agent = _method(agents.AddAgent)
    agent_token = _method(agents.IssueToken)
    spawn = _method(_spawn)
    await_agent = _method(turns.Await)
    park = _method(agents.Park)
    resume = _method(agents.Resume)
    close_agent = _method(agents.Close)
    screen = _method(agents.ShowScreen)
    attach = _method(agents.Attach)

    new_terminal = _method(_new_terminal)
    send_to_terminal = _method(terminals.SendToTerminal)
    capture_terminal = _method(terminals.CaptureTerminal)
    list_terminals = _method(terminals.ShowTerminals)
    kill_terminal = _method(terminals.KillTerminal)
    prune_terminals = _method(terminals.PruneIdleTerminals)

    new_team = _method(_new_team)
    apply_manifest = _method(teams.ApplyManifest)
    list_teams = _method(installation.ListTeams)
    setup = _method(teams.ShowSetup)
    add_template = _method(teams.AddTemplate)
    pin_kit = _method(teams.PinKit)
    pause_team = _method(teams.PauseTeam)
    resume_team = _method(teams.ResumeTeam)
    dissolve_team = _method(teams.DissolveTeam)
    status = _method(teams.ShowStatus)
    digest = _method(teams.ReadDigest)
    orient = _method(teams.Orient)
    dead_letters = _method(effects.ListDeadLetters)
    retry_dead_letter = _method(effects.RetryDeadLetter)

    create_token = _method(installation.CreateToken)
    revoke_token = _method(installation.RevokeToken)
    info = _method(installation.ShowInfo)

    state = _method(history.ShowState)
    why = _method(history.Why)

    def ack(self, *ids: str, key: str | None = None) -> messages.Acked:
        """Mark messages as received, which takes them out of the inbox."""
        return self.call(messages.Ack(list(ids), key=key))

    def log(
        self, since: int = 0, type: str | None = None, agent: str | None = None, follow: bool = False
    ) -> Iterator[history.Entry]:
        """The events after seq `since`. With `follow`, it goes on to yield new ones as they are stored."""
        commit = None
        while True:
            page = self.call(history.ReadLog(since, commit, type, agent, FOLLOW_SECONDS if follow else 0))
            yield from page.events
            if not (page.more or follow):
                return
            since, commit = page.seq, page.commit
