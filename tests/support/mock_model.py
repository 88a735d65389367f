"""A stand-in for the Anthropic Messages API that records each request and answers "Noted.".

While the file `hold` exists, answers do not finish, which keeps the agent busy. If the file `run` exists,
the next turn runs its content with the Bash tool.
"""

import json
import threading
import time
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def _events(model, command):
    usage = {"input_tokens": 100, "output_tokens": 1}
    message = {"id": f"msg_{uuid.uuid4().hex}", "type": "message", "role": "assistant", "model": model}
    block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": "Noted."}
    if command:
        block = {"type": "tool_use", "id": f"call_{uuid.uuid4().hex}", "name": "Bash", "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps({"command": command})}
    yield {"type": "message_start", "message": {**message, "content": [], "stop_reason": None, "usage": usage}}
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    yield {"type": "message_delta", "usage": usage, "delta": {"stop_reason": "tool_use" if command else "end_turn"}}
    yield {"type": "message_stop"}


def server(folder):
    recording = threading.Lock()

    class Handler(BaseHTTPRequestHandler):
        def log_message(self, *words):
            pass

        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if not self.path.partition("?")[0].endswith("/messages"):
                return self.send_error(404)
            command = None
            if body.get("tools") and (folder / "run").exists():
                command = (folder / "run").read_text()
                (folder / "run").unlink()
            with recording, (folder / "requests.jsonl").open("a") as requests:
                requests.write(json.dumps(body) + "\n")
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            for event in _events(body["model"], command):
                self.wfile.write(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode())
                while (folder / "hold").exists():
                    time.sleep(0.05)
            return None

    return ThreadingHTTPServer(("127.0.0.1", 8080), Handler)
