"""A stand-in for Cloudflare Pages on loopback: the API that wrangler deploys through, and the sites that it serves.

The live site is under /live, and each deployment under /at/ID. Set the attributes to make it misbehave.
"""

import base64
import email
import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

TOKEN = "Zq3v8XkP1mWb7TnRa5Yd0LcE4hJs9GfUo2Ni6BxV"
ACCOUNT = "5d1e7a90c3b24f68a1d0e9b7c4f2a836"
UPLOAD_TOKEN = "e30." + base64.urlsafe_b64encode(b'{"exp":9999999999}').decode() + ".x"
ANALYTICS = b"<!-- Cloudflare Pages Analytics --><script defer src='/b.js'></script><!-- Cloudflare Pages Analytics -->"


def _ok(result):
    return 200, {}, json.dumps({"success": True, "errors": [], "messages": [], "result": result}).encode()


def _error(status, code, message):
    answer = {"success": False, "errors": [{"code": code, "message": message}], "messages": [], "result": None}
    return status, {}, json.dumps(answer).encode()


def serve(files, path):
    """As Pages does: pages at their short paths, and the index for whatever is unknown unless there is a 404.html."""
    name = path.removeprefix("/")
    if name in files and name.endswith(".html"):
        return 308, {"Location": path.removesuffix(".html").removesuffix("index")}, b""
    for found in (f"{name}index.html",) if path.endswith("/") else (name, f"{name}.html"):
        if found in files:
            return 200, {}, files[found]
    if f"{name}/index.html" in files:
        return 308, {"Location": f"{path}/"}, b""
    if "404.html" in files or "index.html" not in files:
        return 404, {}, files.get("404.html", b"")
    return 200, {}, files["index.html"]


class Cloudflare:
    def __init__(self):
        self.project, self.production_branch, self.subdomain = "shop", "main", None
        self.live, self.deployments, self.requests = {}, [], []
        self.stale = False
        """A production deployment does not reach the live site."""
        self.previews = False
        """Each deployment becomes a preview, as if the project's branch were changed at the last moment."""
        self.read_only = False
        self.outages = 0
        """How many more requests to the API get a 503."""
        self.stage = "success"
        self.uploading, self.may_upload = threading.Event(), threading.Event()
        self.may_upload.set()
        self.in_front = self.in_front_of_deployments = lambda status, headers, body: (status, headers, body)
        self._assets = {}
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), type("Handler", (_Handler,), {"cloudflare": self}))
        self.root = f"http://127.0.0.1:{self._server.server_port}"
        self.url = f"{self.root}/live"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.may_upload.set()
        self._server.shutdown()
        self._server.server_close()

    def env(self, **changes):
        """The lines of a team's env file."""
        values = {"API_TOKEN": TOKEN, "ACCOUNT_ID": ACCOUNT, "API_BASE_URL": f"{self.root}/client/v4"} | changes
        return "".join(f"SISOBUS_CLOUDFLARE_{name}={value}\n" for name, value in values.items() if value)

    def deploy(self, files, branch="main", form=None):
        id, production = f"d{len(self.deployments)}", branch == self.production_branch and not self.previews
        self.deployments.append({"files": files, "form": form})
        if production and not self.stale and self.stage == "success":
            self.live = files
        return {
            "id": id,
            "project_name": self.project,
            "url": f"{self.root}/at/{id}",
            "environment": "production" if production else "preview",
            "production_branch": self.production_branch,
        }

    def answer(self, method, target, headers, body):
        self.requests.append((method, target, headers))
        path = unquote(urlsplit(target).path)
        match path.split("/")[1:]:
            case ["live", *_]:
                return self.in_front(*serve(self.live, path.removeprefix("/live")))
            case ["at", id, *_]:
                files = self.deployments[int(id[1:])]["files"]
                return self.in_front_of_deployments(*serve(files, path.removeprefix(f"/at/{id}")))
            case _ if self.outages:
                self.outages -= 1
                return 503, {}, b"<h1>Service unavailable</h1>"
            case ["client", "v4", "pages", "assets", step] if headers["Authorization"] == f"Bearer {UPLOAD_TOKEN}":
                return self._upload(step, json.loads(body))
            case _ if headers["Authorization"] != f"Bearer {TOKEN}":
                return _error(403, 10000, "Authentication error")
            case ["client", "v4", "accounts", account, "pages", "projects", project, *rest] if account == ACCOUNT:
                if project != self.project:
                    return _error(404, 8000007, "Project not found.")
                return self._of_project(rest, headers, body)
        return _error(404, 7003, f"Could not route to {path}")

    def _upload(self, step, sent):
        if step == "check-missing":
            self.uploading.set()
            self.may_upload.wait()
            return _ok([hash for hash in sent["hashes"] if hash not in self._assets])
        if step == "upload":
            self._assets |= {asset["key"]: base64.b64decode(asset["value"]) for asset in sent}
        return _ok(None)

    def _of_project(self, rest, headers, body):
        match rest:
            case []:
                project = {"name": self.project, "production_branch": self.production_branch}
                configs = {"production": {}, "preview": {}}
                return _ok(project | {"subdomain": self.subdomain, "deployment_configs": configs})
            case _ if self.read_only:
                return _error(403, 10000, "Authentication error")
            case ["upload-token"]:
                return _ok({"jwt": UPLOAD_TOKEN})
            case ["deployments"]:
                parts = email.message_from_bytes(f"Content-Type: {headers['Content-Type']}\r\n\r\n".encode() + body)
                form = {
                    part.get_param("name", header="content-disposition"): part.get_payload(decode=True).decode()
                    for part in parts.get_payload()
                }
                files = {path[1:]: self._assets[hash] for path, hash in json.loads(form.pop("manifest")).items()}
                return _ok(self.deploy(files, form.get("branch"), form))
            case ["deployments", _]:
                return _ok({"latest_stage": {"name": "deploy", "status": self.stage}})
        return _ok({"total": 1, "data": [{"line": f"Error: Bad _headers in account {ACCOUNT}, sent with {TOKEN}"}]})


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, headers, body = self.cloudflare.answer(self.command, self.path, self.headers, sent)
        with suppress(ConnectionError):
            self.send_response(status)
            for name, value in (headers | {"Content-Length": len(body)}).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

    do_POST = do_GET

    def log_message(self, *words):
        pass


def connect(team, cloudflare, env=None, **front_page):
    """Point a team at the stand-in, both for the API and for the live site."""
    with open(team.site.home.team_env(team.name), "w") as file:
        file.write(cloudflare.env(**env or {}))
    front_page = {"project": "shop", "url": cloudflare.url, "live_seconds": 20} | front_page
    team.apply(json.dumps({"project": "The Shop", "front_page": front_page}))
