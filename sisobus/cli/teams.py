import os
import shlex
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import click
from msgspec import structs

from sisobus import kit as kits
from sisobus.cli import places, variables
from sisobus.cli.agents import describe_spawned
from sisobus.cli.common import (
    Group,
    can_ask,
    client,
    confidence_option,
    key_option,
    nearest_team_file,
    options,
    read_file,
    seconds_option,
    show,
    table,
)
from sisobus.cli.overview import describe_status
from sisobus.client.sync import Client
from sisobus.config.home import Home
from sisobus.domain.agents.state import Harness
from sisobus.domain.errors import Refused
from sisobus.domain.names import check_name, some


@click.group(cls=Group)
def team() -> None:
    """Make, configure, pause and dissolve teams."""


def _ask(question: str) -> bool:
    """Only a person at a terminal is asked. Anyone else gets the refusal, which names the command."""
    return can_ask() and click.confirm(question, err=True)


def _resume_instead(error: Refused, bus: Client) -> None:
    if error.code != "team_paused" or not _ask(f"{error.message.partition('. ')[0]}. Resume it?"):
        raise error
    found = bus.resume_team()
    show(found, lambda: describe_status(found))


def _hand_over(names: tuple[str, ...], home: Home, slug: str) -> None:
    """A harness that works in this shell only by its key would start, and then fail at every turn."""
    from sisobus.config.team_env import readable_env

    path, left = home.team_env(slug), variables.for_a_model({*names, *readable_env(home, slug)})
    if left and _ask(f"Agents get none of this shell's variables. Copy {some(left)} into {path} for them?"):
        names += tuple(left)
    elif left and not options().json:
        advice = f"If they need that, add NAME=value lines to {path}, and `sisobus restart --now` any that has started."
        click.echo(f"sisobus: this team's agents do not get {some(left)} from this shell. {advice}", err=True)
    if names:
        variables.copy(names, path)


def _prepare_redaction() -> None:
    """Its rules are compiled once, into the user's cache. On a busy machine the first words would time out on that."""
    from sisobus.transcripts.redaction import redact

    redact("Hello.", [])


def _check_team(named: str | None, slug: str | None, path: str) -> None:
    if named and slug and named != slug:
        raise Refused("other_team", f"{path} says `team: {named}`, not {slug}. Correct one of the two.")


def _write_new(folder: Path, texts: dict[str, str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in texts.items():
        if not (folder / name).exists():
            (folder / name).write_text(text, "utf-8")


@team.command()
@click.argument("slug")
@click.option("--manifest", metavar="FILE", help="Its team.yaml. Default: a commented one is written.")
@click.option(
    "--into", metavar="DIR", help="Keep team.yaml and the charter in this companion repo, not the data folder."
)
@click.option("--template", metavar="NAME", help="full, research, audit, build, hotfix or your own. Starts Agent Zero.")
@click.option("--pane-host", type=click.Choice(["tmux", "herdr"]), help="Default: herdr from inside herdr, else tmux.")
@click.option("--zero", type=click.Choice(["claude", "codex", "pi"]), help="Start Agent Zero, in this harness.")
@click.option("--cwd", metavar="DIR", help="Agent Zero's folder. Naming it also trusts it.")
@click.option(
    "--env",
    "names",
    metavar="NAME",
    multiple=True,
    callback=variables.check_names,
    help="Copy this variable, such as an API key, into the team's env file. Agents get no other of your shell's.",
)
@key_option
def new(
    slug: str,
    manifest: str | None,
    into: str | None,
    template: str | None,
    pane_host: str | None,
    zero: Harness | None,
    cwd: str | None,
    names: tuple[str, ...],
    key: str | None,
) -> None:
    """Make a team, with Agent Zero registered as `zero`.

    For a first one: sisobus team new shop --zero claude --cwd ~/code/shop
    """
    from sisobus.config.manifest import TeamFiles

    if cwd and not (zero or template):
        raise click.UsageError("--cwd is Agent Zero's folder, so it needs --zero or --template.")
    if manifest and into:
        raise click.UsageError("--into is where a new team.yaml goes, so it cannot go with --manifest.")
    check_name(slug, "team")
    bus = Client(team=slug)
    folder = Path(into or bus.home.file("teams", slug))
    path = manifest or str(folder / "team.yaml")
    if into and folder.exists() and not folder.is_dir():
        raise Refused("unreadable_file", f"{into} is not a folder. Give --into a folder, which need not exist yet.")
    unsaved = {} if manifest or os.path.exists(path) else kits.starter(slug)
    unsaved = {name: text for name, text in unsaved.items() if not (folder / name).exists()}
    files = TeamFiles(unsaved.get("team.yaml") or read_file(path), path, unsaved)
    _check_team(files.said.team, slug, path)
    files.check_repositories()
    host = pane_host or files.said.host
    settings = files.manifest(places.place_for(host) if host else places.herdr_here())
    try:
        model, charter = files.document("operating_model"), files.document("charter")
        bus.new_team(slug, settings, model, None, charter, template, kits.pin(settings.kit), key=key)
    except Refused as error:
        return _resume_instead(error, bus)
    if unsaved:
        _write_new(folder, unsaved)
    _hand_over(names, bus.home, slug)
    said = f"Made team {slug}" + (f", from {settings.source}." if settings.source else ".")
    limits = structs.asdict(settings.budgets)
    if not (zero or template):
        next = f"Next: `sisobus spawn zero --harness claude --team {slug}`."
        return show({"team": slug, "budgets": limits}, lambda: f"{said}\n{settings.budgets.in_words()}\n{next}")
    try:
        harness = zero or (None if settings.zero.model or settings.reasoning_model else "claude")
        with ThreadPoolExecutor() as meanwhile:
            meanwhile.submit(_prepare_redaction)
            spawned = bus.spawn("zero", harness, cwd=cwd or "", trust=bool(cwd), key=key)
    except Refused as error:
        given = {"--harness": harness, "--cwd": cwd and os.path.abspath(cwd), "--team": slug}
        again = " ".join(f"{option} {shlex.quote(value)}" for option, value in given.items() if value)
        raise Refused(
            error.code, f"{error}\nTeam {slug} was made. To try again: `sisobus spawn zero {again}`."
        ) from error
    next = (
        f"Next: `sisobus chat zero --team {slug}` to say what you want, and `sisobus console --team {slug}` to watch."
    )
    return show(
        {"team": slug, "budgets": limits, "zero": spawned},
        lambda: f"{said}\n{settings.budgets.in_words()}\n{describe_spawned(spawned, slug)}\n{next}",
    )


@team.command()
@click.argument("file", required=False)
@key_option
def apply(file: str | None, key: str | None) -> None:
    """Make FILE the team's manifest. Running agents keep what they were launched with.

    Default: the nearest team.yaml, or else the file that was applied last.
    """
    from sisobus.config.manifest import TeamFiles

    bus, nearest = client(), nearest_team_file()
    file = file or (nearest[0] if nearest and nearest[1] == bus.team else bus.setup().manifest.source)
    if file is None:
        raise Refused("unreadable_file", "The team's manifest came from no file. Name one: `sisobus team apply FILE`.")
    files = TeamFiles(read_file(file), file)
    _check_team(files.said.team, Client(team=options().team).team, file)
    files.check_repositories()
    manifest = files.manifest(places.place_for(files.said.host) if files.said.host else None)
    documents = files.document("operating_model"), files.document("charter")
    changed = bus.apply_manifest(manifest, *documents, team=files.said.team, key=key)
    show({"applied": file, "changed": changed}, lambda: f"Applied {file}. Changed: {some(changed, 30) or 'nothing'}.")


@team.command("list")
def list_teams() -> None:
    """List the teams."""
    teams = client().list_teams()
    rows = [(one.team, "" if one.state == "active" else one.state) for one in teams]
    show(teams, lambda: table(rows) or "No teams yet. `sisobus team new NAME` makes one.")


@team.command()
@click.argument("name", required=False)
@key_option
def template(name: str | None, key: str | None) -> None:
    """Add a template's personas to the team. With no NAME, list the templates."""
    bus = client()
    if name is None:
        known = bus.setup().templates
        return show(known, lambda: table((one, ", ".join(members)) for one, members in known.items()))
    try:
        added = bus.add_template(name, key=key)
    except Refused as error:
        return _resume_instead(error, bus)
    return show(
        added,
        lambda: (
            f"New members: {some(added) or 'none'}. The lead is Agent Zero, and any other starts when it has a task."
        ),
    )


@team.command()
@seconds_option("--wait", 60, "For the agents to be parked. They go on parking after that.")
@key_option
def pause(wait: float, key: str | None) -> None:
    """Let each agent finish its step and save its state, then park it. Mail is kept."""
    found = client().pause_team(wait, key=key)
    show(found, lambda: describe_status(found))


@team.command()
@key_option
def resume(key: str | None) -> None:
    """Take up a paused or dissolved team again."""
    found = client().resume_team(key=key)
    show(found, lambda: describe_status(found))


@team.command()
@click.option("--force", is_flag=True, help="Even if work is in progress.")
@click.option("--lesson", "lessons", multiple=True, metavar="TEXT", help="For the closing record.")
@click.option("--follow-up", "follow_ups", multiple=True, metavar="TEXT", help="Likewise. Open tasks are listed too.")
@confidence_option
@key_option
def dissolve(
    force: bool, lessons: tuple[str, ...], follow_ups: tuple[str, ...], confidence: float | None, key: str | None
) -> None:
    """End the team: dissolve its open tasks, close its agents, and keep the rest for reading."""
    bus = client()
    try:
        ended = bus.dissolve_team(force, lessons, follow_ups, confidence, key=key)
    except Refused as error:
        if error.code != "work_in_progress" or not _ask(f"{error.message.rpartition('. ')[0]}. Dissolve anyway?"):
            raise
        ended = bus.dissolve_team(True, lessons, follow_ups, confidence, key=key)
    show(ended, lambda: ended.record)


@team.command()
@click.option("--check", is_flag=True, help="Only show the changes.")
@key_option
def upgrade(check: bool, key: str | None) -> None:
    """Show what has changed in the kit since the team pinned it, and pin it anew."""
    from sisobus.config.manifest import personas_of

    bus = client()
    setup = bus.setup()
    folder, before = setup.manifest.kit, setup.kit.files if setup.kit else {}
    now, since = kits.pin(folder), setup.kit.commit if setup.kit else None
    changed = sorted(name for name in {*before, *now.files} if before.get(name) != now.files.get(name))
    commits = kits.git(folder, "log", "--format=%h %as %s", f"{since}..", "--", ".") if folder and since else ""
    diff = (
        kits.git(folder, "diff", "--no-color", "--no-ext-diff", since, "--", *kits.FOLDERS) if folder and since else ""
    )
    if not check:
        bus.pin_kit(now, personas_of(folder, setup.manifest.persona_files), key=key)
    said = f"Changed since the pin: {some(changed, 50)}." if changed else "The kit has not changed since the pin."
    found = {"changed": changed, "commits": commits.splitlines(), "diff": diff, "pinned": not check}
    show(found, lambda: "\n".join(filter(None, [said, commits, diff, "Pinned." if changed and not check else ""])))


@click.group("kit", cls=Group)
def kit_commands() -> None:
    """Make your own copy of the role kit."""


@kit_commands.command("new")
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
def new_kit(folder: Path) -> None:
    """Start a git checkout from the built-in skills and personas. Teams that name it read it at each spawn."""
    if any((folder / name).exists() for name in kits.FOLDERS):
        raise Refused("kit_exists", f"{folder} already has skills or personas. Name it as `kit` in team.yaml.")
    for name in kits.FOLDERS:
        shutil.copytree(kits.BUILT_IN / name, folder / name, copy_function=shutil.copyfile)
    if not kits.git(str(folder), "rev-parse", "--git-dir"):
        kits.git(str(folder), "init")
    show(
        {"kit": str(folder.resolve())},
        lambda: f"Made {folder}. Commit it, and put `kit: {folder.resolve()}` in team.yaml.",
    )
