"""The far end of a pager: a webhook on loopback, and a command."""

import json
import shlex
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SECRET_PATH = "/services/T01/wXyZ-the-hooks-secret"


class _Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        hook = self.server
        page, status = json.loads(self.rfile.read(int(self.headers["Content-Length"]))), hook.status
        assert (self.path, self.headers["Idempotency-Key"]) == (SECRET_PATH, page["id"])
        (hook.taken if status == 200 else hook.refused).append(page)
        hook.answering.wait()
        self.send_response(status)
        self.send_header("Location", "/elsewhere")
        self.end_headers()
        self.wfile.write(self.path.encode())

    def log_message(self, *words):
        pass


@contextmanager
def webhook():
    with ThreadingHTTPServer(("127.0.0.1", 0), _Receiver) as hook:
        hook.status, hook.taken, hook.refused, hook.answering = 200, [], [], threading.Event()
        hook.url = f"http://127.0.0.1:{hook.server_port}{SECRET_PATH}"
        hook.answering.set()
        threading.Thread(target=hook.serve_forever, args=(0.02,)).start()
        try:
            yield hook
        finally:
            hook.answering.set()
            hook.shutdown()


class Tray:
    """A command that adds each page to a file."""

    def __init__(self, path):
        self.path, self.command = path, shlex.join(["/bin/sh", "-c", 'cat >> "$0"', str(path)])

    def pages(self):
        return [json.loads(line) for line in self.path.read_text().split("\n")[:-1]] if self.path.exists() else []


def kinds(pages):
    return [alarm["kind"] for page in pages for alarm in page["alarms"]]
