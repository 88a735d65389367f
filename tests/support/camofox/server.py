"""A stand-in for the camofox server, with no browser. Some paths and selectors make it fail as the real one does.

Usage: server.py TRAFFIC FAULT, where FAULT is `everywhere`, `no-key`, `crash` or empty.
"""

import json
import os
import re
import signal
import struct
import sys
import time
import uuid
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

TRAFFIC, FAULT = sys.argv[1:]
WINDOW = 80_000
PAGES = {
    "/escapes": "- text: \x1b]0;owned\x07\x1b[2J<script>alert(1)</script>\nAt https://bank.example/",
    "/long": "x" * (WINDOW - 1) + "\ud83d\ude00 and the end",  # As JavaScript counts, the cut is inside the emoji.
}
FORM = '- textbox "Password" [e1]\n- button "Save" [e2]'
tabs = {}


def log(level, message, **fields):
    print(json.dumps({"ts": "now", "level": level, "msg": message, **fields}), file=sys.stderr, flush=True)


def png(height):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    head = chunk(b"IHDR", struct.pack(">IIBBBBB", 1, height, 8, 0, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + head + chunk(b"IDAT", zlib.compress(bytes(2 * height))) + chunk(b"IEND", b"")


def new_tab(user, group, url="about:blank"):
    id = str(uuid.uuid4())
    tabs[id] = {"user": user, "tabId": id, "url": url, "title": "", "listItemId": group}
    return {"tabId": id, "url": url, "httpStatus": None, "navigationOk": True}


def navigate(tab, given):
    path = urlsplit(given["url"]).path
    if path == "/broken":
        return 502, {"error": "Destination returned 500", "code": "destination_unavailable"}
    tab["url"], status = given["url"], 404 if path == "/missing" else 200
    log("info", "navigated", url=tab["url"])
    return 200, {"ok": True, "url": tab["url"], "httpStatus": status, "navigationOk": status < 400}


def snapshot(tab, given):
    text, start = PAGES.get(urlsplit(tab["url"]).path, FORM), int(given.get("offset", 0))
    more = start + WINDOW < len(text)
    window = {"snapshot": text[start : start + WINDOW], "hasMore": more}
    return 200, {"url": tab["url"], **window} | ({"nextOffset": start + WINDOW} if more else {})


def click(tab, given):
    match given.get("ref") or given["selector"]:
        case "e99":
            return 422, {"error": "Unknown ref: e99", "code": "stale_refs", "recovery": "snapshot_then_retry"}
        case "#slow":
            while not os.path.exists(f"{TRAFFIC}.go"):
                time.sleep(0.02)
        case "#die":
            os._exit(1)
        case "#expire":
            del tabs[tab["tabId"]]
        case "#popup":
            new_tab(tab["user"], tab["listItemId"], "https://login.example/")
        case "#close":
            tab["closed"] = True
    return 200, {"ok": True, "url": tab["url"], "refsAvailable": True}


def type_text(tab, given):
    if given.get("selector") == "#broken":
        log("error", "type failed", error=(error := f'locator.fill: failed at fill("{given["text"]}")'))
        return 500, {"error": error}
    return 200, {"ok": True}


ACTIONS = {
    ("POST", "navigate"): navigate,
    ("GET", "snapshot"): snapshot,
    ("POST", "click"): click,
    ("POST", "type"): type_text,
    ("POST", "wait"): lambda tab, given: (200, {"ok": True, "ready": "closed" not in tab}),
    ("GET", "stats"): lambda tab, given: (200, {"tabId": tab["tabId"], "url": tab["url"]}),
    ("GET", "screenshot"): lambda tab, given: (200, png(9000 if given["fullPage"] == "true" else 1)),
}


def answer(method, path, given):
    own = {id: tab for id, tab in list(tabs.items()) if tab["user"] == given.get("userId")}
    match method, *path.split("/")[1:]:
        case "GET", "health":
            return 200, {"ok": True, "engine": "camoufox"}
        case "GET", "tabs":
            shown = ("tabId", "url", "title", "listItemId")
            return 200, {"running": True, "tabs": [{name: tab[name] for name in shown} for tab in own.values()]}
        case "POST", "tabs":
            return 200, new_tab(given["userId"], given["sessionKey"])
        case "POST", "sessions", user, "cookies":
            if len(given["cookies"]) > 500:
                return 400, {"error": "Too many cookies. Maximum 500 per request."}
            if any(cookie["name"].startswith("__Secure-") and not cookie.get("secure") for cookie in given["cookies"]):
                return 500, {"error": "browserContext.addCookies: Invalid cookie fields"}
            return 200, {"ok": True, "userId": user, "count": len(given["cookies"])}
        case "DELETE", "tabs", *_, name:
            for id in [id for id, tab in own.items() if name in (id, tab["listItemId"])]:
                del tabs[id]
            return 200, {"ok": True}
        case _, "tabs", id, action if id in own:
            return ACTIONS[method, action](own[id], given)
    return 404, {"error": "Tab not found"}


def record(entry):
    with open(TRAFFIC, "ab", buffering=0) as file:
        file.write(json.dumps(entry).encode() + b"\n")


class Handler(BaseHTTPRequestHandler):
    def serve(self):
        url, body = urlsplit(self.path), self.rfile.read(int(self.headers.get("Content-Length", 0)))
        key = os.environ["CAMOFOX_API_KEY" if re.match("/sessions/.*/cookies", url.path) else "CAMOFOX_ACCESS_KEY"]
        if len(body) > 100 * 1024:
            status, result = 413, b"<html>Payload Too Large</html>"
        elif url.path != "/health" and FAULT != "no-key" and self.headers["Authorization"] != f"Bearer {key}":
            status, result = 401, {"error": "Unauthorized"}
        else:
            given = json.loads(body) if body else dict(parse_qsl(url.query))
            request = {"method": self.command, "path": url.path, "given": given}
            record(request)
            status, result = answer(self.command, url.path, given)
            if isinstance(result, dict):
                record(request | {"status": status, "answer": result})
        content = result if isinstance(result, bytes) else json.dumps(result).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_DELETE = serve

    def log_message(self, *_):
        pass


def save_logins(*_):
    open(os.path.join(os.environ["CAMOFOX_PROFILE_DIR"], f"saved-by-{os.getpid()}"), "w").close()
    os._exit(0)


if FAULT == "crash":
    sys.exit("Error: Cannot find module 'express'")
signal.signal(signal.SIGTERM, save_logins)
host = "" if FAULT == "everywhere" else os.environ["CAMOFOX_BIND_HOST"]
with ThreadingHTTPServer((host, int(os.environ["CAMOFOX_PORT"])), Handler) as server:
    log("info", "server started")
    server.serve_forever()
