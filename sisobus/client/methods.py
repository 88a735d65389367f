"""The methods of both clients. Each takes the fields of its command, and `key=` if that is a write."""

import os
from collections.abc import Callable, Coroutine
from typing import TYPE_CHECKING, Any, Generic, ParamSpec, Self, TypeVar, overload

from sisobus.client.afar import check_from_afar
from sisobus.client.session import Session
from sisobus.domain.agents import commands as agents
from sisobus.domain.browser import commands as browser
from sisobus.domain.command import Command
from sisobus.domain.companion import commands as companion
from sisobus.domain.effects import commands as effects
from sisobus.domain.errors import Refused
from sisobus.domain.gates import commands as gates
from sisobus.domain.history import commands as history
from sisobus.domain.history import past
from sisobus.domain.hosts import commands as hosts
from sisobus.domain.imports import commands as imports
from sisobus.domain.installation import commands as installation
from sisobus.domain.intents import commands as intents
from sisobus.domain.jobs import commands as jobs
from sisobus.domain.leases import commands as leases
from sisobus.domain.links import commands as links
from sisobus.domain.messages import commands as messages
from sisobus.domain.pages import commands as pages
from sisobus.domain.plane import commands as plane
from sisobus.domain.publishing import commands as publishing
from sisobus.domain.search import commands as searching
from sisobus.domain.subscriptions import commands as subscriptions
from sisobus.domain.tasks import commands as tasks
from sisobus.domain.teams import commands as teams
from sisobus.domain.teams.state import Surroundings
from sisobus.domain.terminals import commands as terminals
from sisobus.domain.turns import commands as turns
from sisobus.domain.usage import commands as usage
from sisobus.domain.workspaces import commands as workspaces

if TYPE_CHECKING:
    from sisobus.client.async_session import AsyncSession

P = ParamSpec("P")
R = TypeVar("R")


class Method(Generic[P, R]):
    """On a `Client` it gives the command's result, and on an `AsyncClient` something to await for it."""

    def __init__(self, command: Callable[P, Command[R]], launches: bool = False) -> None:
        self.command, self._launches, self.__doc__ = command, launches, command.__doc__

    @overload
    def __get__(self, client: None, owner: type) -> Self: ...
    @overload
    def __get__(self, client: Session, owner: type) -> Callable[P, R]: ...
    @overload
    def __get__(self, client: "AsyncSession", owner: type) -> Callable[P, Coroutine[Any, Any, R]]: ...
    def __get__(self, client: Any, owner: type) -> Any:
        def method(*args: P.args, **kwargs: P.kwargs) -> Any:
            command = self.command(*args, **kwargs)
            if self._launches:
                (check_from_afar if client.afar else _fill_from_here)(command)
            return client.call(command)

        method.__doc__ = self.__doc__
        return self if client is None else method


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


def _fill_from_here(command: Command[Any]) -> None:
    """An agent, or wrangler, gets the surroundings of whoever asked for it, never those of the hub."""
    here = _here()
    if isinstance(command, installation.NewTeam):
        command.surroundings = command.surroundings or here
    elif isinstance(command, (agents.Spawn, terminals.NewTerminal)):
        _fill_launch(command, here)
    elif isinstance(command, (publishing.Publish, publishing.CheckPublish)):
        command.folder = command.folder and os.path.realpath(command.folder)
        if isinstance(command, publishing.Publish):
            command.path = command.path or here.path


def _ack(*ids: str, team: str | None = None, key: str | None = None) -> messages.Ack:
    """Mark messages as received, which takes them out of the inbox."""
    return messages.Ack(list(ids), team=team, key=key)


class Methods:
    send = Method(messages.Send)
    send_many = Method(messages.SendMany)
    report = Method(messages.Report)
    inbox = Method(messages.ReadInbox)
    ack = Method(_ack)
    message = Method(messages.ShowMessage)

    add_intent = Method(intents.AddIntent)
    list_intents = Method(intents.ListIntents)
    intent = Method(intents.ShowIntent)
    dismiss_intents = Method(intents.DismissIntents)
    restore_intents = Method(intents.RestoreIntents)
    relay_intent = Method(intents.RelayIntent)
    list_history = Method(imports.ListHistory)

    list_hosts = Method(hosts.ListHosts)

    cost = Method(usage.ShowCost)
    list_budgets = Method(usage.ListBudgets)
    raise_budget = Method(usage.RaiseBudget)

    add_task = Method(tasks.AddTask)
    import_tasks = Method(tasks.ImportTasks)
    list_tasks = Method(tasks.ListTasks)
    task = Method(tasks.ShowTask)
    claim_task = Method(tasks.ClaimTask)
    assign_task = Method(tasks.AssignTask)
    finish_task = Method(tasks.FinishTask)
    block_task = Method(tasks.BlockTask)
    fail_task = Method(tasks.FailTask)
    reopen_task = Method(tasks.ReopenTask)
    release_task = Method(tasks.ReleaseTask)
    reorder_task = Method(tasks.ReorderTask)
    drop_task = Method(tasks.DropTask)
    wave = Method(tasks.SendWave)

    brief = Method(jobs.Brief)
    handoff = Method(jobs.Handoff)
    accept = Method(jobs.Accept)
    reject = Method(jobs.Reject)
    checkpoint = Method(jobs.SaveCheckpoint)
    list_schedules = Method(jobs.ListSchedules)
    cancel_schedule = Method(jobs.CancelSchedule)

    pick_intents = Method(plane.PickIntents)
    take_item = Method(plane.TakeItem)
    sync_plane = Method(plane.SyncPlane)
    plane_status = Method(plane.ShowPlane)

    page_link = Method(pages.LinkToPage)
    console_link = Method(pages.LinkToConsole)
    render_page = Method(pages.RenderPage)
    log_out = Method(installation.LogOut)
    publish = Method(publishing.Publish, launches=True)
    check_publish = Method(publishing.CheckPublish, launches=True)
    publication = Method(publishing.ShowPublication)
    cancel_publish = Method(publishing.CancelPublish)

    open_page = Method(browser.OpenPage)
    snapshot = Method(browser.TakeSnapshot)
    click = Method(browser.Click)
    type_text = Method(browser.TypeText)
    take_screenshot = Method(browser.TakeScreenshot)
    screenshot = Method(browser.ShowScreenshot)
    close_page = Method(browser.ClosePage)
    import_cookies = Method(browser.ImportCookies)

    take_lease = Method(leases.TakeLease)
    release_lease = Method(leases.ReleaseLease)
    list_leases = Method(leases.ListLeases)
    list_workspaces = Method(workspaces.ListWorkspaces)
    clean_workspaces = Method(workspaces.CleanWorkspaces)

    approvals = Method(gates.ListApprovals)
    approve = Method(gates.Decide)
    plan = Method(gates.SubmitPlan)
    signal = Method(gates.Signal)

    add_agent = Method(agents.AddAgent)
    agent_token = Method(agents.IssueToken)
    spawn = Method(agents.Spawn, launches=True)
    await_agent = Method(turns.Await)
    park = Method(agents.Park)
    resume = Method(agents.Resume)
    close_agent = Method(agents.Close)
    screen = Method(agents.ShowScreen)
    attach = Method(agents.Attach)

    new_terminal = Method(terminals.NewTerminal, launches=True)
    send_to_terminal = Method(terminals.SendToTerminal)
    capture_terminal = Method(terminals.CaptureTerminal)
    list_terminals = Method(terminals.ShowTerminals)
    kill_terminal = Method(terminals.KillTerminal)
    prune_terminals = Method(terminals.PruneIdleTerminals)

    new_team = Method(installation.NewTeam, launches=True)
    apply_manifest = Method(teams.ApplyManifest)
    list_teams = Method(installation.ListTeams)
    setup = Method(teams.ShowSetup)
    add_template = Method(teams.AddTemplate)
    pin_kit = Method(teams.PinKit)
    pause_team = Method(teams.PauseTeam)
    resume_team = Method(teams.ResumeTeam)
    dissolve_team = Method(teams.DissolveTeam)
    status = Method(teams.ShowStatus)
    digest = Method(teams.ReadDigest)
    orient = Method(teams.Orient)
    dead_letters = Method(effects.ListDeadLetters)
    retry_dead_letter = Method(effects.RetryDeadLetter)

    create_token = Method(installation.CreateToken)
    revoke_token = Method(installation.RevokeToken)
    info = Method(installation.ShowInfo)
    down = Method(installation.Down)

    search = Method(searching.Search)
    list_threads = Method(searching.ListThreads)
    thread = Method(searching.ShowThread)

    add_link = Method(links.AddLink)
    accept_link = Method(links.AcceptLink)
    remove_link = Method(links.RemoveLink)
    list_links = Method(links.ListLinks)

    create_subscription = Method(subscriptions.CreateSubscription)
    remove_subscription = Method(subscriptions.RemoveSubscription)
    list_subscriptions = Method(subscriptions.ListSubscriptions)
    take_events = Method(subscriptions.TakeEvents)
    ack_events = Method(subscriptions.AckEvents)

    read_log = Method(history.ReadLog)
    state = Method(history.ShowState)
    status_at = Method(past.ShowPastStatus)
    why = Method(history.Why)

    # The steps of `export`, `import`, `history import`, `intent capture`, `replay`, `doctor` and the harnesses' hooks.
    read_chronicle = Method(companion.ReadChronicle)
    read_intents = Method(companion.ReadIntents)
    read_tasks = Method(companion.ReadTasks)
    overview = Method(companion.ShowOverview)
    upkeep = Method(companion.ShowUpkeep)
    import_items = Method(companion.ImportItems)
    record_import = Method(imports.RecordImport)
    capture_intents = Method(intents.CaptureIntents)
    take_checkpoint = Method(history.TakeCheckpoint)
    adopt_replay = Method(history.AdoptReplay)
    check_page = Method(pages.CheckPage)
    check_browser = Method(browser.CheckBrowser)
    check_tool = Method(gates.CheckTool)
    hear_prompt = Method(intents.HearPrompt)
