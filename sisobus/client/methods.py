"""The methods of both clients. `make schemas` writes this file from the commands' declarations."""

from sisobus.client.method import Method, ack_of
from sisobus.domain.agents import commands as agents_commands
from sisobus.domain.archive import commands as archive_commands
from sisobus.domain.browser import commands as browser_commands
from sisobus.domain.companion import commands as companion_commands
from sisobus.domain.effects import commands as effects_commands
from sisobus.domain.gates import commands as gates_commands
from sisobus.domain.history import commands as history_commands
from sisobus.domain.history import past as history_past
from sisobus.domain.hosts import commands as hosts_commands
from sisobus.domain.imports import commands as imports_commands
from sisobus.domain.installation import commands as installation_commands
from sisobus.domain.intents import commands as intents_commands
from sisobus.domain.jobs import commands as jobs_commands
from sisobus.domain.leases import commands as leases_commands
from sisobus.domain.links import commands as links_commands
from sisobus.domain.messages import commands as messages_commands
from sisobus.domain.pager import commands as pager_commands
from sisobus.domain.pages import commands as pages_commands
from sisobus.domain.plane import commands as plane_commands
from sisobus.domain.publishing import commands as publishing_commands
from sisobus.domain.restores import commands as restores_commands
from sisobus.domain.search import commands as search_commands
from sisobus.domain.subscriptions import commands as subscriptions_commands
from sisobus.domain.tasks import commands as tasks_commands
from sisobus.domain.teams import commands as teams_commands
from sisobus.domain.terminals import commands as terminals_commands
from sisobus.domain.turns import commands as turns_commands
from sisobus.domain.usage import commands as usage_commands
from sisobus.domain.watchdog import commands as watchdog_commands
from sisobus.domain.workspaces import commands as workspaces_commands


class Methods:
    accept = Method(jobs_commands.Accept)
    accept_link = Method(links_commands.AcceptLink)
    ack = Method(ack_of)
    ack_events = Method(subscriptions_commands.AckEvents)
    add_agent = Method(agents_commands.AddAgent)
    add_intent = Method(intents_commands.AddIntent)
    add_link = Method(links_commands.AddLink)
    add_task = Method(tasks_commands.AddTask)
    add_template = Method(teams_commands.AddTemplate)
    adopt_mend = Method(restores_commands.AdoptMend)
    adopt_replay = Method(history_commands.AdoptReplay)
    agent_token = Method(agents_commands.IssueToken)
    apply_manifest = Method(teams_commands.ApplyManifest)
    approvals = Method(gates_commands.ListApprovals)
    approve = Method(gates_commands.Decide)
    archive = Method(archive_commands.MoveToArchive)
    archive_status = Method(archive_commands.ShowArchive)
    assign_task = Method(tasks_commands.AssignTask)
    attach = Method(agents_commands.Attach)
    await_agent = Method(turns_commands.Await)
    backups = Method(restores_commands.ShowBackups)
    block_task = Method(tasks_commands.BlockTask)
    brief = Method(jobs_commands.Brief)
    cancel_publish = Method(publishing_commands.CancelPublish)
    cancel_schedule = Method(jobs_commands.CancelSchedule)
    capture_intents = Method(intents_commands.CaptureIntents)
    capture_terminal = Method(terminals_commands.CaptureTerminal)
    check_browser = Method(browser_commands.CheckBrowser)
    check_log = Method(restores_commands.CheckLog)
    check_page = Method(pages_commands.CheckPage)
    check_publish = Method(publishing_commands.CheckPublish)
    check_tool = Method(gates_commands.CheckTool)
    checkpoint = Method(jobs_commands.SaveCheckpoint)
    claim_task = Method(tasks_commands.ClaimTask)
    clean_workspaces = Method(workspaces_commands.CleanWorkspaces)
    click = Method(browser_commands.Click)
    close_agent = Method(agents_commands.Close)
    close_page = Method(browser_commands.ClosePage)
    console_link = Method(pages_commands.LinkToConsole)
    cost = Method(usage_commands.ShowCost)
    create_subscription = Method(subscriptions_commands.CreateSubscription)
    create_token = Method(installation_commands.CreateToken)
    dead_letters = Method(effects_commands.ListDeadLetters)
    digest = Method(teams_commands.ReadDigest)
    dismiss_intents = Method(intents_commands.DismissIntents)
    dissolve_team = Method(teams_commands.DissolveTeam)
    down = Method(installation_commands.Down)
    drop_task = Method(tasks_commands.DropTask)
    erase = Method(archive_commands.Erase)
    fail_task = Method(tasks_commands.FailTask)
    finish_task = Method(tasks_commands.FinishTask)
    handoff = Method(jobs_commands.Handoff)
    health = Method(watchdog_commands.ShowHealth)
    hear_prompt = Method(intents_commands.HearPrompt)
    hold = Method(restores_commands.ShowHold)
    import_cookies = Method(browser_commands.ImportCookies)
    import_items = Method(companion_commands.ImportItems)
    import_tasks = Method(tasks_commands.ImportTasks)
    inbox = Method(messages_commands.ReadInbox)
    info = Method(installation_commands.ShowInfo)
    intent = Method(intents_commands.ShowIntent)
    kill_terminal = Method(terminals_commands.KillTerminal)
    list_budgets = Method(usage_commands.ListBudgets)
    list_history = Method(imports_commands.ListHistory)
    list_hosts = Method(hosts_commands.ListHosts)
    list_intents = Method(intents_commands.ListIntents)
    list_leases = Method(leases_commands.ListLeases)
    list_links = Method(links_commands.ListLinks)
    list_schedules = Method(jobs_commands.ListSchedules)
    list_subscriptions = Method(subscriptions_commands.ListSubscriptions)
    list_tasks = Method(tasks_commands.ListTasks)
    list_teams = Method(installation_commands.ListTeams)
    list_terminals = Method(terminals_commands.ShowTerminals)
    list_threads = Method(search_commands.ListThreads)
    list_workspaces = Method(workspaces_commands.ListWorkspaces)
    log_out = Method(installation_commands.LogOut)
    message = Method(messages_commands.ShowMessage)
    new_team = Method(installation_commands.NewTeam)
    new_terminal = Method(terminals_commands.NewTerminal)
    open_page = Method(browser_commands.OpenPage)
    orient = Method(teams_commands.Orient)
    overview = Method(companion_commands.ShowOverview)
    page_link = Method(pages_commands.LinkToPage)
    pager_status = Method(pager_commands.ShowPager)
    park = Method(agents_commands.Park)
    pause_team = Method(teams_commands.PauseTeam)
    pick_intents = Method(plane_commands.PickIntents)
    pin_kit = Method(teams_commands.PinKit)
    plan = Method(gates_commands.SubmitPlan)
    plane_status = Method(plane_commands.ShowPlane)
    prune_terminals = Method(terminals_commands.PruneIdleTerminals)
    publication = Method(publishing_commands.ShowPublication)
    publish = Method(publishing_commands.Publish)
    raise_budget = Method(usage_commands.RaiseBudget)
    read_chronicle = Method(companion_commands.ReadChronicle)
    read_intents = Method(companion_commands.ReadIntents)
    read_log = Method(history_commands.ReadLog)
    read_tasks = Method(companion_commands.ReadTasks)
    readmit_token = Method(restores_commands.ReadmitToken)
    record_backup = Method(restores_commands.RecordBackup)
    record_import = Method(imports_commands.RecordImport)
    reject = Method(jobs_commands.Reject)
    relay_intent = Method(intents_commands.RelayIntent)
    release = Method(restores_commands.Release)
    release_lease = Method(leases_commands.ReleaseLease)
    release_task = Method(tasks_commands.ReleaseTask)
    remove_link = Method(links_commands.RemoveLink)
    remove_subscription = Method(subscriptions_commands.RemoveSubscription)
    render_page = Method(pages_commands.RenderPage)
    reopen_task = Method(tasks_commands.ReopenTask)
    reorder_task = Method(tasks_commands.ReorderTask)
    report = Method(messages_commands.Report)
    restart = Method(watchdog_commands.Restart)
    restore_intents = Method(intents_commands.RestoreIntents)
    resume = Method(agents_commands.Resume)
    resume_team = Method(teams_commands.ResumeTeam)
    retry_dead_letter = Method(effects_commands.RetryDeadLetter)
    revoke_token = Method(installation_commands.RevokeToken)
    screen = Method(agents_commands.ShowScreen)
    screenshot = Method(browser_commands.ShowScreenshot)
    search = Method(search_commands.Search)
    send = Method(messages_commands.Send)
    send_many = Method(messages_commands.SendMany)
    send_to_terminal = Method(terminals_commands.SendToTerminal)
    setup = Method(teams_commands.ShowSetup)
    signal = Method(gates_commands.Signal)
    snapshot = Method(browser_commands.TakeSnapshot)
    spawn = Method(agents_commands.Spawn)
    state = Method(history_commands.ShowState)
    status = Method(teams_commands.ShowStatus)
    status_at = Method(history_past.ShowPastStatus)
    sync_plane = Method(plane_commands.SyncPlane)
    take_checkpoint = Method(history_commands.TakeCheckpoint)
    take_cut = Method(restores_commands.TakeCut)
    take_events = Method(subscriptions_commands.TakeEvents)
    take_item = Method(plane_commands.TakeItem)
    take_lease = Method(leases_commands.TakeLease)
    take_screenshot = Method(browser_commands.TakeScreenshot)
    task = Method(tasks_commands.ShowTask)
    thread = Method(search_commands.ShowThread)
    try_pager = Method(pager_commands.TryPager)
    type_text = Method(browser_commands.TypeText)
    upkeep = Method(companion_commands.ShowUpkeep)
    wave = Method(tasks_commands.SendWave)
    why = Method(history_commands.Why)
