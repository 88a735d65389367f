"""What the tests of the team page share: a reverse proxy, and ways to fill a team with text."""

import http.client
import threading
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from sisobus.domain.intents.commands import CaptureIntents, Utterance
from sisobus.domain.pages.commands import LinkToPage

PREFIX = "/tools/bus/"


def link(team, url=None):
    return team.operator.call(LinkToPage(url))


@contextmanager
def proxy(hub_url):
    """The address of a proxy that serves the hub under a prefix, and rewrites nothing in its answers."""

    class Relay(BaseHTTPRequestHandler):
        def relay(self):
            if not self.path.startswith(PREFIX):
                self.send_error(404)
                return
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            with closing(http.client.HTTPConnection(hub_url.removeprefix("http://"))) as hub:
                headers = {name: value for name, value in self.headers.items() if name.lower() != "host"}
                hub.request(self.command, self.path[len(PREFIX) - 1 :], body, headers)
                answer = hub.getresponse()
                self.send_response_only(answer.status)
                for header in answer.getheaders():
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(answer.read())

        do_GET = do_POST = relay

    with ThreadingHTTPServer(("127.0.0.1", 0), Relay) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}{PREFIX}"
        finally:
            server.shutdown()


def say(team, texts):
    began = datetime.now(UTC) - timedelta(minutes=len(texts))
    said = [Utterance(f"{began} {n}", began + timedelta(minutes=n), text) for n, text in enumerate(texts)]
    for start in range(0, len(said), 1000):
        team.operator.call(CaptureIntents("claude", "s1", "/s1.jsonl", said[start : start + 1000]))


def write_everywhere(team, line, text):
    """Put `line` wherever the page shows one line of someone's, and `text` wherever it shows more."""
    operator = team.operator
    intent = operator.add_intent(f"Please. {text}").id
    operator.add_intent(text)
    done = operator.add_task(line, text, labels=[line], intent=intent, passage="Please.")
    operator.block_task(operator.add_task(line, tracker=line).id, text)
    operator.drop_task(operator.add_task(line).id, text)
    operator.brief("ada", text, task=done.id)
    team.ada.handoff(text, text, text)
    operator.reject("ada", text)
    team.zero.report(text)
    team.ada.plan(text, [line])
