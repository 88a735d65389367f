"""An agent's token is checked at each read of the state. A service's is checked only as its request arrives."""

from collections.abc import Callable

from sisobus.domain.agents.roster import Credential, bad_token
from sisobus.domain.command import Caller
from sisobus.hub.bus import Bus


def watch(bus: Bus, credential: Credential) -> Callable[[], None]:
    """A check for a long wait, which raises once the caller's token is revoked, even if a namesake has been made."""

    def hashes() -> set[str]:
        services, name = bus.system.projection.state.directory.services, getattr(credential, "name", "")
        return {hashed for hashed, service in services.items() if name == f"service:{service.name}"}

    def check() -> None:
        if at_first and at_first.isdisjoint(hashes()):
            raise bad_token()

    at_first = hashes() if isinstance(credential, Caller) else set()
    return check
