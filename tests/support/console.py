"""What the tests of the console share."""

import html
import re
from uuid import uuid4

import httpx2

from sisobus.domain.pages.commands import LinkToConsole
from sisobus.domain.subscriptions.commands import CreateSubscription, TakeEvents
from tests.support.waiting import until


def console_link(team, url=None):
    return team.operator.call(LinkToConsole(url))


def make_dead_letter(team):
    team.operator.call(CreateSubscription("audit", since="beginning", max_deliveries=1))
    take = {"name": "audit", "limit": 1, "hide_for": 0.001}
    until(lambda: team.operator.call(TakeEvents(**take)) is not None and team.operator.dead_letters())


class Visitor(httpx2.Client):
    """It does what the console's script does."""

    def __init__(self, team):
        super().__init__(base_url=team.operator.info().url, verify=False, timeout=60)
        self.team, self.proof = team, ""

    def log_in(self):
        self.proof = self.get(console_link(self.team).url).headers["location"].partition("#proof=")[2]
        return self

    def view(self, view="agents", **query):
        return self.get("/console", params={"team": self.team.name, "view": view, **query})

    def text(self, view="agents", **query):
        answer = self.view(view, **query)
        assert answer.status_code == 200, answer.text.partition("<main")[2][:500]
        main = answer.text.partition("<main")[2].partition("</main>")[0]
        return " ".join(html.unescape(re.sub("<[^>]*>", " ", main)).split())

    def run(self, route, headers=(), **fields):
        form = {"team": self.team.name, "key": uuid4().hex, **fields}
        headers = {"sisobus-proof": self.proof, **dict(headers)}
        return self.post("/console", params={"run": route}, json=form, headers=headers)
