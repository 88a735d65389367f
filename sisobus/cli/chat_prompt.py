"""A line to type at, which stays below whatever arrives meanwhile."""

from collections.abc import Callable
from typing import Any

from prompt_toolkit import PromptSession
from prompt_toolkit.application import in_terminal
from prompt_toolkit.application.current import set_app
from prompt_toolkit.key_binding import KeyBindings
from prompt_toolkit.output.vt100 import Vt100_Output


class Prompt:
    """It stays up from line to line, so that a paste never meets the terminal's own line editing."""

    def __init__(self, name: str, submit: Callable[[str], None]) -> None:
        def enter(event: Any) -> None:
            if (text := event.current_buffer.text).strip() in ("/quit", "/exit"):
                event.app.exit(result="")
            elif text.strip():
                event.current_buffer.reset(append_to_history=True)
                submit(text)

        def interrupt(event: Any) -> None:
            if not event.current_buffer.text:
                event.app.exit(result="")
            event.current_buffer.reset()

        keys = KeyBindings()
        keys.add("enter")(enter)
        keys.add("escape", "enter")(lambda event: event.current_buffer.insert_text("\n"))
        keys.add("c-c")(interrupt)
        self._session: PromptSession[str] = PromptSession(
            f"{name}> ", key_bindings=keys, erase_when_done=True, enable_suspend=True
        )
        if isinstance(output := self._session.output, Vt100_Output):
            output.enable_cpr = False  # Asking where the cursor is stalls at a terminal that does not say.

    async def run(self) -> None:
        try:
            await self._session.prompt_async()
        except EOFError:
            return

    async def above(self, write: Callable[[], None]) -> None:
        with set_app(self._session.app):
            async with in_terminal():
                write()

    def offer(self, text: str) -> None:
        """Give back text that was not sent, unless something new is being typed. The history has it too."""
        if not self._session.default_buffer.text:
            self._session.default_buffer.insert_text(text)

    @property
    def draft(self) -> str:
        return str(self._session.default_buffer.text)
