"""The team's way into Cloudflare, which is in its env file and nowhere else."""

import re

from sisobus.config.home import Home
from sisobus.config.team_env import credential
from sisobus.domain.errors import Refused

TOKEN, ACCOUNT, API = "CLOUDFLARE_API_TOKEN", "CLOUDFLARE_ACCOUNT_ID", "CLOUDFLARE_API_BASE_URL"
DEFAULT_API = "https://api.cloudflare.com/client/v4"


class Account:
    def __init__(self, home: Home, team: str) -> None:
        self.file = home.team_env(team)
        self.token, self.id = credential(home, team, TOKEN), credential(home, team, ACCOUNT)
        self.api = credential(home, team, API, DEFAULT_API).rstrip("/")
        if not re.fullmatch(r"[\w-]+", self.id):
            raise Refused("missing_credential", f"{ACCOUNT} in {self.file} is not an account's id. Copy it again.")
        if not re.fullmatch(r"(https://[\w.-]+|http://(127\.0\.0\.1|localhost))(:\d{1,5})?(/[\w./-]*)?", self.api):
            raise Refused(
                "invalid_setting",
                f"{API} in {self.file} must be an https:// address, or http:// on loopback. Correct or remove it.",
            )

    def hide(self, text: str) -> str:
        """For someone else's message, which may repeat what it was sent."""
        for name, value in ((TOKEN, self.token), (API, self.api), (ACCOUNT, self.id)):
            text = re.sub(rf"(?<![A-Za-z0-9]){re.escape(value)}(?![A-Za-z0-9])", f"[{name}]", text)
        return text

    def rejected(self) -> Refused:
        return Refused(
            "token_rejected",
            f"Cloudflare refuses the {TOKEN} in {self.file}. It needs the permission Pages Write, "
            f"on the account that {ACCOUNT} names.",
        )
