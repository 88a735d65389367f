"""What the hub tells a worker that it starts."""

from msgspec import Struct


class WorkerSetup(Struct, frozen=True):
    home: str
    installation: str
    redis_url: str
    url: str
    token: str
    tmux: str
    revive_hub: bool
    """False under `up --foreground`, where restarting the hub is the service manager's job."""
    host: str
    follows: bool = False
    patient: bool = False
    """It may wait for what is slow to answer. Other workers leave that to it."""
