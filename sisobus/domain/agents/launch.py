"""From what a spawn asks for, who asks and what the manifest says, to how the life is started."""

from msgspec import Struct, structs

from sisobus.domain.agents.commands import Document, Spawn
from sisobus.domain.agents.state import Launch, OperatingModel, Place
from sisobus.domain.command import Caller, Role
from sisobus.domain.errors import Denied, Refused
from sisobus.domain.hosts.placement import home_of
from sisobus.domain.names import check_known, suggest
from sisobus.domain.paths import folder_of, inside
from sisobus.domain.state import State
from sisobus.domain.teams.personas import LEAD, personas
from sisobus.domain.teams.state import Manifest, NamedModel, Surroundings

LAUNCH_BYTES = 64 * 1024
"""A launch is held in the state and in every snapshot. Long text belongs in the brief."""

# With one of these, the contract would not bind, or a resume would not find the conversation.
_TAKEN = {
    "claude": {"--append-system-prompt", "--append-system-prompt-file", "--resume", "-r", "--continue", "-c"},
    "codex": {"developer_instructions", "resume", "--remote"},
    "pi": {"--session", "--no-session", "--resume", "-r", "--continue", "-c"},
    "command": set[str](),
}
_TAKEN["claude"] |= {"--session-id", "--no-session-persistence"}


def check_may_run_programs(caller: Caller, state: State, what: str) -> None:
    if caller.role != "operator" and not state.manifest.agents_run_programs:
        raise Denied(
            "not_allowed",
            f"{what} would go around your harness's permission prompts. The operator can allow it with "
            "`agents_run_programs: true` in team.yaml.",
        )


def operating_text(document: Document | None) -> bytes:
    body = document.text.encode() if document else b""
    if document and not (document.name and len(document.name) <= 255 and body.strip()):
        raise Refused("invalid_operating_model", "The operating model is empty or has no name. Check the file.")
    if len(body) > LAUNCH_BYTES or b"\0" in body:
        raise Refused(
            "invalid_operating_model",
            "An operating model is text of at most 64 KiB, with no NUL character. Shorten it, or save it as UTF-8.",
        )
    return body


class Post(Struct):
    """The place in the team that a life is launched for."""

    role: Role
    parent: str | None = None
    domain: str | None = None
    persona: str | None = None
    workspace: str | None = None
    dispatched: bool = False


def _default_model(post: Post, manifest: Manifest) -> str | None:
    own = manifest.zero if post.role == "zero" else manifest.domains.get(post.domain or "")
    tier = "throughput" if post.role == "arm" else "reasoning"
    if post.persona or post.role == "zero":
        tier = personas(manifest)[post.persona or LEAD].model
    tiers = {"reasoning": manifest.reasoning_model, "throughput": manifest.throughput_model or manifest.reasoning_model}
    return (own.model if own and not post.persona else None) or tiers.get(tier, tier)


def _model(command: Spawn, post: Post, state: State) -> NamedModel:
    models = state.manifest.models
    if named := models.get(command.model or ""):
        if command.harness not in (None, named.harness):
            raise Refused("invalid_launch", f"The model {command.model} runs in {named.harness}. Leave out --harness.")
        return named
    usual = models.get(_default_model(post, state.manifest) or "")
    if usual and not command.model and command.harness in (None, usual.harness) and command.harness != "command":
        return usual
    above = state.agents[post.parent].launch if post.parent else None
    if harness := command.harness or (
        above.harness if above and above.harness != "command" and not command.model else None
    ):
        return NamedModel(harness, command.model)
    raise Refused(
        "invalid_launch",
        f"Nothing says what {command.name} runs in. Set `reasoning_model` in team.yaml, or give --harness, or "
        "a --model "
        f"that the manifest names: {', '.join(models) or 'it names none'}.{suggest(command.model or '', models)}",
    )


def _folder(command: Spawn, post: Post, caller: Caller, host: str, state: State) -> str:
    manifest, domain = state.manifest, state.manifest.domains.get(post.domain or "")
    declared = manifest.zero.folder if post.role == "zero" else None
    if domain:
        declared = domain.folder or (manifest.repositories[domain.repository].path if domain.repository else None)
    above = state.agents[post.parent].launch if post.parent else None
    apart = above is not None and above.host != host  # Its parent's folder is then a path on another machine.
    if post.role == "arm" and post.parent and not apart and (post.parent == caller.name or not command.here):
        declared = folder_of(post.parent, state)  # An arm works where its owner's task is.
    near = [command.here, above.cwd if above and not apart else None]
    others = [manifest.zero.folder, *[one.path for one in manifest.repositories.values()], *manifest.folders]
    choices = [command.cwd, post.workspace, declared, *(near[::-1] if post.dispatched else near), *others]
    return next(filter(None, choices), "")


def _declared(manifest: Manifest) -> list[str]:
    named = [manifest.zero.folder, *[domain.folder for domain in manifest.domains.values()]]
    return [*manifest.folders, *filter(None, named), *[one.path for one in manifest.repositories.values()]]


def _host(command: Spawn, post: Post, usual: str, state: State) -> str:
    host = command.host or (home_of(state) if post.workspace else usual)
    if post.workspace and host != home_of(state):
        raise Refused("invalid_launch", f"Its task's workspace is on host {home_of(state)}. Leave out --host.")
    if host in state.hosts.lost:
        raise Refused("host_absent", f"Host {host} does not answer. Run `sisobus up` there, or give another --host.")
    if host != usual:
        check_known(host, state.hosts.known, "host")
    return host


def launch_for(command: Spawn, post: Post, seq: int, caller: Caller, state: State) -> Launch:
    """`seq` is that of the event which will hold this launch."""
    manifest, parent = state.manifest, post.parent
    chosen = _model(command, post, state)
    if (chosen.harness == "command" and not chosen.args) or command.args:
        check_may_run_programs(caller, state, "Choosing a program or its arguments")
    above = state.agents[parent].launch if parent else None
    # An agent passes on what it was given, so that it cannot pick the program by way of PATH.
    own = state.agents[caller.name].launch if caller.name in state.agents else None
    given: Launch | Surroundings | Spawn | None = own
    if own is None:
        free = caller.role == "operator" or manifest.agents_run_programs
        given = command if free and command.home else state.surroundings
    if given is None:
        check_may_run_programs(caller, state, "Choosing an agent's PATH")
        given = command
    usual = given.origin if isinstance(given, Spawn) else given.host
    host = _host(command, post, usual, state)
    there = given if host == usual else state.hosts.known[host]
    home, path, umask = there.home, there.path, there.umask
    if host != command.origin:
        command = structs.replace(command, here="")
    cwd = _folder(command, post, caller, host, state) or (home if host != usual else "")
    named = [cwd] if command.trust and caller.role == "operator" else []
    named += [
        path
        for path in (post.workspace, *[one.path for one in state.workspaces.values()])
        if path and inside(path, cwd)
    ]
    giver = own or (above if post.dispatched else None)
    inherited = (above.operating_model if above else None) or state.operating_model
    launch = Launch(
        harness=chosen.harness,
        cwd=cwd,
        home=home,
        path=path,
        umask=0o077 if umask is None else umask,
        args=(*chosen.args, *command.args),
        model=chosen.model,
        pool=chosen.pool,
        operating_model=OperatingModel(command.operating_model.name, seq) if command.operating_model else inherited,
        trusted=tuple(dict.fromkeys((*named, *(giver.trusted if giver else ()), *_declared(manifest)))),
        unattended=manifest.unattended,
        user=manifest.user,
        place=manifest.place or Place(),
        space=manifest.space,
        host=host,
    )
    if problem := _problem(launch):
        raise Refused("invalid_launch", problem)
    return launch


def _problem(launch: Launch) -> str | None:
    words = (launch.cwd, launch.home, launch.path, launch.model or "", *launch.args)
    if launch.harness == "command" and not launch.args:
        return "The command harness needs a program: `sisobus spawn NAME --harness command -- PROGRAM`."
    if launch.harness == "command" and launch.model:
        return "The command harness has no model. Pass it among the program's own arguments."
    if launch.model and launch.model.startswith("-"):
        return "A model's name cannot start with a dash."
    if not (launch.cwd.startswith("/") and launch.home.startswith("/")):
        return "The folder and HOME of a pane must be absolute paths. Give --cwd, or `zero.folder` in team.yaml."
    if any("\0" in word for word in words):
        return "A program's arguments and paths cannot hold a NUL character."
    if sum(map(len, words)) > LAUNCH_BYTES:
        return "The arguments are over the limit of 64 KiB. Give long text as the brief."
    if taken := _TAKEN[launch.harness].intersection(word.partition("=")[0] for word in launch.args):
        return (
            f"sisobus decides {min(taken)} itself. Give standing instructions with --operating-model, "
            "and go back to a conversation with `sisobus resume`."
        )
    return None
