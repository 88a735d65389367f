"""The HTTP side: authentication, the rate limit, injected faults, and the record of requests."""

import contextlib
import copy
import json
import math
import socket
import threading
import time
from collections import defaultdict, deque
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from tests.support.plane_stand_in import answers, api
from tests.support.plane_stand_in.answers import Refusal
from tests.support.plane_stand_in.records import Workspace, now

LARGEST_BODY = 5 * 1024 * 1024
PLENTY = 1_000_000
FAULT_BODIES = {401: answers.NO_TOKEN, 403: answers.FORBIDDEN, 404: answers.ABSENT, 413: answers.TOO_LARGE}


@dataclass
class Request:
    at: float
    token: str | None
    method: str
    path: str
    query: dict
    body: object
    """Parsed, or the bytes where they are not JSON."""
    size: int
    status: int | None = None
    """None while it is being handled, and for good if Plane was down."""


@dataclass
class Fault:
    method: str
    path_suffix: str
    status: int
    stored: bool
    times: float
    token: str | None

    def strikes(self, request):
        aimed = request.method == self.method and request.path.endswith(self.path_suffix)
        return aimed and self.times > 0 and self.token in (None, request.token)

    def refusal(self):
        if self.status == 429:
            return Refusal(429, answers.THROTTLED, {"Retry-After": "1"})
        return Refusal(self.status, FAULT_BODIES.get(self.status, answers.CRASH))


class PlaneStandIn:
    """One workspace with one project, in which `token` is a member's and `human_token` an admin's."""

    workspace, project = "acme", "LABS"

    def __init__(self, limit=60, window=60.0):
        self.limit, self.window = limit, window
        self.requests, self.before, self.down = [], None, False
        self.create_delay, self.max_page = 0.0, answers.LARGEST_PAGE
        self.records = Workspace(self.workspace)
        self.token, self.human_token = self.records.add_user("bus"), self.records.add_user("human")
        self._project = self.records.add_project(self.project, self.records.users[self.human_token]["id"])
        self._faults, self._allowed, self._lock = [], defaultdict(deque), threading.Lock()

    def __enter__(self):
        self._server = _Server(self)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.down = True
        self._server.shutdown()
        self._server.server_close()

    def fail(self, method, path_suffix, status, stored=False, times=1, token=None):
        """Answer the next matching requests with `status`; if `stored`, after they have taken effect."""
        self._faults.append(Fault(method, path_suffix, status, stored, times, token))

    def archive(self, key):
        with self._lock:
            item = self._project.numbered(int(key.removeprefix(f"{self.project}-")))
            item |= {"archived_at": now()[:10], "updated_at": now()}

    def add_state(self, name, group):
        """The new state's id."""
        with self._lock:
            return self._project.add_state(name, group)["id"]

    def answer(self, request):
        """The status, headers and body, or None for no answer."""
        self.requests.append(request)
        if self.before:
            self.before(request)
        if self.down:
            return None
        headers = {}
        with self._lock:
            try:
                request.status, body = self._serve(request, headers)
            except Refusal as refusal:
                request.status, body = refusal.status, refusal.body
                headers = refusal.headers or headers
            return request.status, headers, copy.deepcopy(body)

    def _serve(self, request, headers):
        if request.size > LARGEST_BODY:
            raise Refusal(413, answers.TOO_LARGE)
        methods, names = api.route(request.path, request.query)
        if not request.token:
            raise Refusal(401, answers.NO_TOKEN)
        if request.token not in self.records.users:
            raise Refusal(403, answers.BAD_TOKEN)
        call = api.Call(self.records, request, names, self.max_page, self._pause)
        headers |= self._count(request.token)
        if request.method not in methods:
            raise Refusal(405, {"detail": f'Method "{request.method}" not allowed.'})
        if not isinstance(call.body, dict):
            raise Refusal(400, {"detail": "JSON parse error"})
        act = getattr(call, methods[request.method])
        fault = next((fault for fault in self._faults if fault.strikes(request)), None)
        if not fault:
            return act()
        fault.times -= 1
        if fault.stored:
            with contextlib.suppress(Refusal):
                act()
        raise fault.refusal()

    def _count(self, token):
        """Only allowed requests count, each for one window from its own time."""
        allowed, at, limit = self._allowed[token], time.monotonic(), self.limit or PLENTY
        while allowed and allowed[0] <= at - self.window:
            allowed.popleft()
        if len(allowed) >= limit:
            raise Refusal(429, answers.THROTTLED, {"Retry-After": math.ceil(allowed[0] + self.window - at)})
        allowed.append(at)
        return {"X-RateLimit-Remaining": limit - len(allowed), "X-RateLimit-Reset": int(time.time() + self.window)}

    def _pause(self):
        """Let other requests in between the check for a duplicate and the insert."""
        self._lock.release()
        try:
            time.sleep(self.create_delay)
        finally:
            self._lock.acquire()


class _Server(ThreadingHTTPServer):
    request_queue_size = socket.SOMAXCONN

    def __init__(self, plane):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.plane = plane


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with contextlib.suppress(ConnectionError):
            super().handle()

    def respond(self):
        request = self.read()
        answer = request and self.server.plane.answer(request)
        if not answer:
            self.close_connection = True
            return
        status, headers, body = answer
        content = b"" if body is None else json.dumps(body).encode()
        kind = "text/html; charset=utf-8" if body is None else "application/json"
        self.send_response(status)
        for name, value in (headers | {"Content-Type": kind, "Content-Length": len(content)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = respond

    def read(self):
        """None if the client hung up before it had sent everything."""
        size = int(self.headers.get("Content-Length", 0))
        body = self.rfile.read(size)
        if len(body) < size:
            return None
        with contextlib.suppress(ValueError):
            body = json.loads(body or "null")
        url, token = urlsplit(self.path), self.headers.get("X-API-Key")
        return Request(time.monotonic(), token, self.command, url.path, dict(parse_qsl(url.query)), body, size)

    def log_message(self, *_):
        pass
