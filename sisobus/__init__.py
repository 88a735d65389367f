"""An event-sourced message bus with durable queues for teams of coding agents."""

from typing import TYPE_CHECKING

from sisobus.domain.errors import NotNow, Refused, SisobusError

if TYPE_CHECKING:
    from sisobus.client.aio import AsyncClient
    from sisobus.client.sync import Client

__all__ = ["AsyncClient", "Client", "NotNow", "Refused", "SisobusError"]


if not TYPE_CHECKING:  # A type checker would take any mistyped name for one that this gives.

    def __getattr__(name: str) -> object:
        # Lazy, so that importing one small module of the package does not pay for the client.
        if name == "Client":
            from sisobus.client.sync import Client

            return Client
        if name == "AsyncClient":
            from sisobus.client.aio import AsyncClient

            return AsyncClient
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
