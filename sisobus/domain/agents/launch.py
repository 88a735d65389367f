"""From what a spawn asks for, who asks and what the manifest says, to how the life is started."""

from sisobus.domain.agents.commands import Document, Spawn
from sisobus.domain.agents.state import Harness, Launch, OperatingModel, Place, Pool
from sisobus.domain.command import Caller
from sisobus.domain.errors import Denied, Refused
from sisobus.domain.names import suggest
from sisobus.domain.state import State
from sisobus.domain.teams.state import Surroundings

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


def _model(command: Spawn, state: State) -> tuple[Harness, str | None, Pool | None]:
    models = state.manifest.models
    if named := models.get(command.model or ""):
        if command.harness not in (None, named.harness):
            raise Refused("invalid_launch", f"The model {command.model} runs in {named.harness}. Leave out --harness.")
        return named.harness, named.model, named.pool
    if command.harness is None:
        raise Refused(
            "invalid_launch",
            f"Give --harness, or a --model that the manifest names: {', '.join(models) or 'it names none'}."
            f"{suggest(command.model or '', models)}",
        )
    return command.harness, command.model, None


def launch_for(command: Spawn, parent: str | None, seq: int, caller: Caller, state: State) -> Launch:
    """`seq` is that of the event which will hold this launch."""
    manifest = state.manifest
    harness, model, pool = _model(command, state)
    if harness == "command" or command.args:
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
    home, path, umask = given.home, given.path, given.umask
    cwd = command.cwd or (own.cwd if own else "")
    named = (cwd,) if command.trust and caller.role == "operator" else ()
    inherited = (above.operating_model if above else None) or state.operating_model
    launch = Launch(
        harness=harness,
        cwd=cwd,
        home=home,
        path=path,
        umask=0o077 if umask is None else umask,
        args=tuple(command.args),
        model=model,
        pool=pool,
        operating_model=OperatingModel(command.operating_model.name, seq) if command.operating_model else inherited,
        trusted=tuple(dict.fromkeys((*named, *(own.trusted if own else ()), *manifest.folders))),
        unattended=manifest.unattended,
        user=manifest.user,
        place=manifest.place or Place(),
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
        return "The folder and HOME of a pane must be absolute paths. Give `cwd`, and `home` if the team has none."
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
