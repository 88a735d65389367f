"""The pane hosts that the caller is inside, as its environment tells."""

import os

from sisobus.domain.agents.state import Place
from sisobus.domain.errors import Refused


def herdr_here() -> Place | None:
    socket = os.environ.get("HERDR_SOCKET_PATH")
    return Place("herdr", os.path.abspath(socket)) if socket else None


def tmux_here() -> Place | None:
    socket = os.environ.get("TMUX", "").rsplit(",", 2)[0]
    return Place("tmux", os.path.abspath(socket)) if socket else None


def place_for(host: str) -> Place:
    if host == "tmux":
        return Place()
    if place := herdr_here():
        return place
    raise Refused("not_in_herdr", "sisobus uses only the herdr session that you are in. Run this in one of its panes.")


def places_of(pane: str, socket: str | None) -> list[Place]:
    """Where a pane with this id may be."""
    if not pane.startswith("%"):
        if socket is None and herdr_here() is None:
            raise Refused("unknown_pane", "A tmux pane's id looks like %3. For a herdr pane, run this inside herdr.")
        return [Place("herdr", os.path.abspath(socket)) if socket else place_for("herdr")]
    if socket:
        return [Place("tmux", os.path.abspath(socket))]
    if place := tmux_here():
        return [place]
    usual = os.path.join(os.environ.get("TMUX_TMPDIR") or "/tmp", f"tmux-{os.getuid()}", "default")
    return [Place(), Place("tmux", os.path.abspath(usual))]
