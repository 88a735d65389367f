"""Shell completion. It starts no hub and asks none, so a Tab is always quick and changes nothing."""

import os

import click
from click.shell_completion import get_completion_class

from sisobus.cli.common import Command, show

SHELLS = ("bash", "zsh", "fish")


@click.command(cls=Command)
@click.argument("shell", type=click.Choice(SHELLS), required=False)
def completion(shell: str | None) -> None:
    """Print the script that completes commands and options.

    \b
    bash, in ~/.bashrc:                  eval "$(sisobus completion bash)"
    zsh, in ~/.zshrc after compinit:     eval "$(sisobus completion zsh)"
    fish, in ~/.config/fish/config.fish: sisobus completion fish | source
    """
    shell = shell or os.path.basename(os.environ.get("SHELL", ""))
    if shell not in SHELLS or not (kind := get_completion_class(shell)):
        raise click.UsageError(f"Name the shell: {', '.join(SHELLS)}.")
    script = kind(click.get_current_context().find_root().command, {}, "sisobus", "_SISOBUS_COMPLETE").source()
    # Or bash would no longer complete a path, as it does for a command that has no script.
    script = script.replace("complete -o nosort", "complete -o default -o nosort")
    show({"shell": shell, "script": script}, lambda: script)
