"""herdr's workspaces, tabs and panes, and the methods of its API that sisobus and its tests use.

A method's name has `_` for the dot. Fields that it does not know are ignored, as herdr ignores them.
"""

import json
import os
from dataclasses import dataclass, field

from terminal import ROWS, Terminal

_DIGITS = "123456789ABCDEFGHJKMNPQRSTVWXYZ0"


class Refusal(Exception):
    """A code and a message."""


def _counter(number):
    return (_counter((number - 1) // 32) if number > 32 else "") + _DIGITS[(number - 1) % 32]


@dataclass
class Workspace:
    number: int
    label: str
    active_tab: str = ""
    made: int = 0

    @property
    def id(self):
        return f"w{_counter(self.number)}"


@dataclass
class Pane:
    """With its tab: splits are left out."""

    workspace: Workspace
    id: str
    tab: str
    tab_label: str
    cwd: str
    label: str | None = None
    tokens: dict = field(default_factory=dict)
    terminal: Terminal | None = None


class Session:
    def __init__(self, saved):
        self._saved, self._panes, self._active = saved, [], None
        state = json.loads(saved.read_text()) if saved.exists() else {"workspaces": [], "panes": [], "active": None}
        workspaces = {fields["number"]: Workspace(**fields) for fields in state["workspaces"]}
        # A restart forgets commands, environments and tokens, and may hand out a closed workspace's id again.
        for number, *fields in state["panes"]:
            self._start(Pane(workspaces[number], *fields), None, {})
        self._active, self._last_number = workspaces.get(state["active"]), max(workspaces, default=0)

    def stop(self):
        panes = [[p.workspace.number, p.id, p.tab, p.tab_label, p.cwd, p.label] for p in self._panes]
        state = {"workspaces": [vars(workspace) for workspace in self._workspaces()], "panes": panes}
        self._saved.write_text(json.dumps(state | {"active": self._active and self._active.number}))
        for pane in self._panes:
            pane.terminal.close()
        self._panes = []

    def reap(self):
        for pane in [pane for pane in self._panes if pane.terminal.process.poll() is not None]:
            self._close(pane)

    def _workspaces(self):
        return list({pane.workspace.id: pane.workspace for pane in self._panes}.values())

    def _in(self, workspace):
        return [pane for pane in self._panes if pane.workspace is workspace]

    def _workspace(self, id):
        for position, workspace in enumerate(self._workspaces(), 1):
            if id in (workspace.id, str(position)) or (id is None and workspace is self._active):
                return workspace
        raise Refusal("workspace_not_found", f"workspace {id} not found")

    def _pane(self, id):
        for position, workspace in enumerate(self._workspaces(), 1):
            for pane in self._in(workspace):
                if id in (pane.id, f"{position}-{pane.id.partition(':p')[2]}"):
                    return pane
        raise Refusal("pane_not_found", f"pane {id} not found")

    def _tab(self, id):
        for pane in self._panes:
            if pane.tab == id:
                return pane
        raise Refusal("tab_not_found", f"tab {id} not found")

    def _start(self, pane, command, env):
        ours = {"HERDR_WORKSPACE_ID": pane.workspace.id, "HERDR_TAB_ID": pane.tab, "HERDR_PANE_ID": pane.id}
        ours |= {"HERDR_ENV": "1", "HERDR_BIN_PATH": str(self._saved.parent / "bin/herdr")}
        env = os.environ | {"TERM": "xterm-256color", "COLORTERM": "truecolor"} | env | ours
        pane.cwd = pane.cwd if os.path.isdir(pane.cwd) else os.environ["HOME"]
        pane.terminal = Terminal(command or [os.environ["SHELL"]], pane.cwd, env)
        self._panes.append(pane)

    def _add(self, workspace, failure, tab_label, cwd, env, focus, command=None, label=None):
        if any(not name or "=" in name or "\0" in name + value for name, value in (env or {}).items()):
            raise Refusal("invalid_env", "env key must not be empty or contain '='")
        workspace.made += 1
        ids = [f"{workspace.id}:{kind}{_counter(workspace.made)}" for kind in "pt"]
        pane = Pane(workspace, *ids, tab_label or str(workspace.made), cwd or "", label)
        try:
            self._start(pane, command, env or {})
        except OSError as error:
            raise Refusal(failure, str(error)) from error
        workspace.active_tab = workspace.active_tab or pane.tab
        if focus or self._active is None:
            self._focus(pane)
        return pane

    def _focus(self, pane):
        self._active, pane.workspace.active_tab = pane.workspace, pane.tab

    def _close(self, pane):
        self._panes.remove(pane)
        left = self._in(pane.workspace)
        if left and pane.workspace.active_tab == pane.tab:
            pane.workspace.active_tab = left[-1].tab
        if not left and self._active is pane.workspace:
            self._active = next(iter(self._workspaces()), None)
        pane.terminal.close()

    def _focused(self, pane):
        """Also when nobody is attached."""
        return pane.workspace is self._active and pane.workspace.active_tab == pane.tab

    def _show_workspace(self, workspace):
        return {
            "workspace_id": workspace.id,
            "number": self._workspaces().index(workspace) + 1,
            "label": workspace.label,
            "focused": workspace is self._active,
            "pane_count": len(self._in(workspace)),
            "tab_count": len(self._in(workspace)),
            "active_tab_id": workspace.active_tab,
            "agent_status": "unknown",
        }

    def _where(self, pane):
        return {"workspace_id": pane.workspace.id, "tab_id": pane.tab}

    def _show_tab(self, pane):
        shown = {"number": self._in(pane.workspace).index(pane) + 1, "label": pane.tab_label, "pane_count": 1}
        return self._where(pane) | shown | {"focused": self._focused(pane), "agent_status": "unknown"}

    def _show_pane(self, pane):
        shown = {"pane_id": pane.id, "terminal_id": pane.terminal.id, "cwd": pane.cwd, "revision": 0}
        shown |= {"focused": self._focused(pane), "agent_status": "unknown", "scroll": pane.terminal.scroll()}
        omitted_when_empty = {"label": pane.label, "tokens": pane.tokens}
        return self._where(pane) | shown | {name: value for name, value in omitted_when_empty.items() if value}

    def do_ping(self, **_):
        return {"type": "pong", "version": "0.9.0", "protocol": 22, "capabilities": {"live_handoff": False}}

    def do_workspace_create(self, cwd=None, label=None, env=None, focus=False, **_):
        self._last_number += 1
        workspace = Workspace(self._last_number, label or "~")
        pane = self._add(workspace, "workspace_create_failed", None, cwd, env, focus)
        shown = {"workspace": self._show_workspace(workspace), "tab": self._show_tab(pane)}
        return {"type": "workspace_created", "root_pane": self._show_pane(pane)} | shown

    def do_workspace_list(self, **_):
        return {"type": "workspace_list", "workspaces": list(map(self._show_workspace, self._workspaces()))}

    def do_workspace_get(self, workspace_id, **_):
        return {"type": "workspace_info", "workspace": self._show_workspace(self._workspace(workspace_id))}

    def do_workspace_rename(self, workspace_id, label, **_):
        self._workspace(workspace_id).label = label
        return self.do_workspace_get(workspace_id)

    def do_workspace_close(self, workspace_id, **_):
        for pane in self._in(self._workspace(workspace_id)):
            self._close(pane)

    def do_tab_create(self, workspace_id=None, cwd=None, label=None, env=None, focus=False, **_):
        pane = self._add(self._workspace(workspace_id), "tab_create_failed", label, cwd, env, focus)
        return {"type": "tab_created", "tab": self._show_tab(pane), "root_pane": self._show_pane(pane)}

    def do_tab_list(self, workspace_id=None, **_):
        panes = self._in(self._workspace(workspace_id)) if workspace_id else self._panes
        return {"type": "tab_list", "tabs": list(map(self._show_tab, panes))}

    def do_tab_close(self, tab_id, **_):
        self._close(self._tab(tab_id))

    def do_layout_apply(self, root, workspace_id=None, tab_id=None, tab_label=None, focus=False, **_):
        replaced = self._tab(tab_id) if tab_id else None
        if replaced and workspace_id:
            raise Refusal("invalid_target", "use either tab_id or workspace_id, not both")
        if root["type"] != "pane" or root.get("command") == []:
            raise Refusal("invalid_layout", "the stand-in takes one pane, whose command must not be empty")
        workspace = replaced.workspace if replaced else self._workspace(workspace_id)
        focus = focus or (replaced and self._focused(replaced))
        cwd, env, command, label = map(root.get, ("cwd", "env", "command", "label"))
        pane = self._add(workspace, "layout_apply_failed", tab_label, cwd, env, focus, command, label)
        if replaced:
            self._close(replaced)
        node = {"type": "pane", "pane_id": pane.id, "label": label, "cwd": pane.cwd, "command": command}
        layout = self._where(pane) | {"zoomed": False, "focused_pane_id": pane.id, "root": node}
        return {"type": "layout_apply", "layout": layout}

    def do_pane_list(self, workspace_id=None, **_):
        panes = self._in(self._workspace(workspace_id)) if workspace_id else self._panes
        return {"type": "pane_list", "panes": list(map(self._show_pane, panes))}

    def do_pane_get(self, pane_id, **_):
        return {"type": "pane_info", "pane": self._show_pane(self._pane(pane_id))}

    def do_pane_focus(self, pane_id, **_):
        self._focus(self._pane(pane_id))
        return self.do_pane_get(pane_id)

    def do_pane_rename(self, pane_id, label=None, **_):
        self._pane(pane_id).label = label
        return self.do_pane_get(pane_id)

    def do_pane_scroll(self, pane_id, offset_from_bottom, **_):
        self._pane(pane_id).terminal.offset = offset_from_bottom
        return self.do_pane_get(pane_id)

    def do_pane_report_metadata(self, pane_id, source, tokens, **_):
        pane = self._pane(pane_id)
        pane.tokens = {name: value[:80] for name, value in (pane.tokens | tokens).items() if value}

    def do_pane_process_info(self, pane_id, **_):
        """The schema has a `tty`, which herdr never fills in."""
        pane = self._pane(pane_id)
        process = {"pane_id": pane.id, "shell_pid": pane.terminal.process.pid}
        return {"type": "pane_process_info", "process_info": process}

    def do_pane_read(self, pane_id, source, lines=None, format="text", **_):
        pane = self._pane(pane_id)
        if source not in ("visible", "recent", "detection") or format not in ("text", "ansi"):
            raise Refusal("invalid_request", f"the stand-in cannot read {source} as {format}")
        count = min(lines or 80, 1000) if source == "recent" else min(lines or ROWS, ROWS)
        text = pane.terminal.read(count, format == "ansi" and source != "detection", source == "visible")
        read = {"pane_id": pane.id, "source": source, "format": format, "text": text, "revision": 0, "truncated": False}
        return {"type": "pane_read", "read": self._where(pane) | read}

    def do_pane_send_text(self, pane_id, text, **_):
        self._pane(pane_id).terminal.send(text)

    def do_pane_send_keys(self, pane_id, keys, **_):
        self.do_pane_send_input(pane_id, keys=keys)

    def do_pane_send_input(self, pane_id, text="", keys=(), **_):
        terminal = self._pane(pane_id).terminal
        sent = list(map(terminal.key, keys))
        if None in sent:
            raise Refusal("invalid_key", f"unsupported key {keys[sent.index(None)]}")
        terminal.send(terminal.pasted(text) + "".join(sent))

    def do_pane_close(self, pane_id, **_):
        self._close(self._pane(pane_id))
