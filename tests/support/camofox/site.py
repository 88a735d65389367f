"""A small site on loopback, for a real browser."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PAGES = {
    "/login": """<form method=post action=/in><input aria-label=Password type=password name=password>
        <button>Sign in</button></form><input id=age type=number aria-label=Age>
        <select id=size><option>Small<option>Large</select>""",
    "/popups": "<button onclick=\"window.open('/popup')\">Ask</button><div style=height:3000px></div>",
    "/popup": "<button onclick='setTimeout(() => window.close(), 1000)'>Allow</button>",
    "/last-moment": "<script>document.cookie = 'late=yes; max-age=3600'</script>",
}


class _Handler(BaseHTTPRequestHandler):
    def _send(self, status, page, **headers):
        self.send_response(status)
        for name, value in (headers | {"Content_Type": "text/html; charset=utf-8"}).items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(page.encode())

    def do_GET(self):
        path = self.path.partition("?")[0]
        if path == "/me":
            self._send(200, f"<h1>Cookies {self.headers.get('Cookie', 'none')}</h1>")
        else:
            self._send(200 if path in PAGES else 500 if path == "/broken" else 404, PAGES.get(path, "<h1>No</h1>"))

    def do_POST(self):
        self.server.posts.append(self.rfile.read(int(self.headers["Content-Length"])).decode())
        self._send(303, "", Location="/me", Set_Cookie="login=by-form; Max-Age=3600")

    def log_message(self, *_):
        pass


@contextmanager
def serving():
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.posts, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield server
        server.shutdown()
