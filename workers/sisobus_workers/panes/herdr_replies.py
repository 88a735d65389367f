"""The parts of herdr's replies that we read."""

from msgspec import Struct


class Scroll(Struct):
    offset_from_bottom: int = 0
    viewport_rows: int = 0


class Pane(Struct):
    pane_id: str
    tab_id: str
    workspace_id: str
    label: str | None = None
    scroll: Scroll | None = None
    tokens: dict[str, str] = {}


class Workspace(Struct):
    workspace_id: str
    label: str
    focused: bool
    active_tab_id: str
    pane_count: int


class Process(Struct):
    shell_pid: int | None = None
    tty: str | None = None


class Text(Struct):
    text: str


class Layout(Struct):
    focused_pane_id: str


class PaneInfo(Struct):
    pane: Pane


class PaneList(Struct):
    panes: list[Pane]


class WorkspaceInfo(Struct):
    workspace: Workspace


class WorkspaceList(Struct):
    workspaces: list[Workspace]


class WorkspaceCreated(Struct):
    root_pane: Pane


class ProcessInfo(Struct):
    process_info: Process


class PaneRead(Struct):
    read: Text


class LayoutApplied(Struct):
    layout: Layout
