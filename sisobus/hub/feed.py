"""The live event feed."""

from starlette.routing import Route

from sisobus.hub.handlers.base import Host


def routes(host: Host) -> list[Route]:
    return []
