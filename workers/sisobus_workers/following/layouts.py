"""Where each harness keeps a conversation. Files are looked for by ids that we hold, so no other is ever opened."""

import glob
import os
import pwd
import time
from contextlib import suppress

from sisobus.config.team_env import readable_env
from sisobus.domain.usage.commands import Lead
from sisobus_workers.following import trail
from sisobus_workers.site import Site

_ROOTS = {
    "claude": ("CLAUDE_CONFIG_DIR", ".claude"),
    "codex": ("CODEX_HOME", ".codex"),
    "pi": ("PI_CODING_AGENT_DIR", ".pi/agent"),
}
_FILES = {"claude": "projects/*/{}.jsonl", "codex": "sessions/*/*/*/rollout-*-{}*.jsonl", "pi": "sessions/*/*_{}.jsonl"}


class Layout:
    def __init__(self, site: Site, team: str, lead: Lead) -> None:
        self._site, self._team, followed = site, team, lead.followed
        self._harness, pattern = followed.harness, _FILES[followed.harness]
        self._beside = os.path.dirname(followed.transcript or "")
        variable, usual = _ROOTS[followed.harness]
        env, home = readable_env(site.home, team), followed.home
        with suppress(KeyError):
            home = pwd.getpwnam(followed.user).pw_dir if followed.user else home
        self._root = env.get(variable) or os.path.join(env.get("HOME", home), usual)
        if (
            followed.transcript
            and (above := followed.transcript.rsplit("/", pattern.count("/") + 1))[1:2] == pattern.split("/")[:1]
        ):
            self._root = above[0]  # An adopted agent's may be anywhere.

    def find(self, session: str) -> list[str]:
        """Its files, oldest first. Codex begins a new one when a prompt is edited."""
        pattern = _FILES[self._harness].format(glob.escape(session.replace("/", "")))
        found = glob.glob(os.path.join(glob.escape(self._root), pattern))
        if not found and self._beside:  # pi can be given another folder.
            found = glob.glob(os.path.join(glob.escape(self._beside), os.path.basename(pattern)))
        return sorted(found)

    def scratch(self, lead: Lead) -> str:
        return self._site.scratch(self._site.tag(self._team, lead.agent, lead.followed.life_id), lead.followed.user)

    def signs(self, lead: Lead) -> list[str]:
        """One of these changes when the agent moves to another conversation, as on `/clear` or `/resume`."""
        if self._harness == "claude":
            return [f"{self._root}/sessions/{lead.pid}.json"]
        if self._harness == "codex":
            return [f"{self._root}/thread-writer-locks", f"{self._root}/sessions/{time.strftime('%Y/%m/%d')}"]
        return [trail.path_of(self.scratch(lead))]
