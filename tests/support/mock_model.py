"""A stand-in for the Anthropic Messages and OpenAI Responses APIs. It records each request, and answers "Noted.".

A line of the newest user text can ask for more: `please run: COMMAND`, `please escalate: COMMAND` (which asks for
approval), `please call: TOOL JSON`, `please say: TEXT`, `please wait` (until the file `go` exists), or `please fail`
(HTTP 400, until the file `mended` exists).
While the file `hold` exists, answers do not finish, which keeps the agent busy. The file `tokens` sets how many
each request holds.
"""

import json
import re
import threading
import time
import uuid
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

_SHELLS = {"Bash": "command", "bash": "command", "exec_command": "cmd"}


def texts(items):
    """What the user's side said in these items of a request, leaving out tools' results."""
    contents = [item.get("content") or [] for item in items if item.get("role") == "user"]
    blocks = [block for content in contents for block in ([{"text": content}] if isinstance(content, str) else content)]
    return [block["text"] for block in blocks if "text" in block]


def conversation(body):
    return body.get("messages") or body["input"]


def _wish(body):
    items = conversation(body)
    spoke = [at for at, item in enumerate(items) if item.get("role") == "assistant" or "arguments" in item]
    said = "\n".join(texts(items[max(spoke, default=-1) + 1 :]))
    found = re.search(r"^please (run|escalate|call|fail|say|wait):? ?(.*)$", said, re.MULTILINE)
    return found.groups() if found and body.get("tools") else (None, None)


def _call(body, verb, rest):
    if verb == "call":
        name, _, arguments = rest.partition(" ")
        return name, json.loads(arguments)
    if verb in ("run", "escalate"):
        name = next(tool["name"] for tool in body["tools"] if tool.get("name") in _SHELLS)
        asking = {"sandbox_permissions": "require_escalated", "justification": "May I?"} if verb == "escalate" else {}
        return name, {_SHELLS[name]: rest, **(asking if name == "exec_command" else {})}
    return None


def _messages(model, call, text, tokens):
    id, usage = uuid.uuid4().hex, {"input_tokens": tokens, "output_tokens": 1}
    message = {"id": f"msg_{id}", "type": "message", "role": "assistant", "model": model}
    block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": text}
    if call:
        block = {"type": "tool_use", "id": f"call_{id}", "name": call[0], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call[1])}
    yield {"type": "message_start", "message": {**message, "content": [], "stop_reason": None, "usage": usage}}
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    yield {"type": "message_delta", "usage": usage, "delta": {"stop_reason": "tool_use" if call else "end_turn"}}
    yield {"type": "message_stop"}


def _responses(model, call, text, tokens):
    id, usage = uuid.uuid4().hex, {"input_tokens": tokens, "output_tokens": 1, "total_tokens": tokens + 1}
    item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}
    if call:
        namespace, _, name = call[0].rpartition(".")
        item = {"type": "function_call", "call_id": f"call_{id}", "name": name, "arguments": json.dumps(call[1])}
        item |= {"namespace": namespace} if namespace else {}
    yield {"type": "response.created", "response": {"id": f"resp_{id}"}}
    yield {"type": "response.output_item.done", "output_index": 0, "item": item | {"id": f"item_{id}"}}
    yield {"type": "response.completed", "response": {"id": f"resp_{id}", "usage": usage}}


def server(folder):
    recording = threading.Lock()

    class Handler(BaseHTTPRequestHandler):
        def log_message(self, *words):
            pass

        def do_GET(self):
            self.send_error(404)

        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            path = self.path.partition("?")[0]
            events = {"messages": _messages, "responses": _responses}.get(path.rpartition("/")[2])
            if events is None:
                return self.send_error(404)
            with recording, (folder / "requests.jsonl").open("a") as requests:
                requests.write(json.dumps(body | {"path": path, "key": self.headers["Authorization"]}) + "\n")
            verb, rest = _wish(body)
            failing = verb == "fail" and not (folder / "mended").exists()
            self.send_response(400 if failing else 200)
            self.send_header("Content-Type", "application/json" if failing else "text/event-stream")
            self.end_headers()
            if failing:
                return self.wfile.write(b'{"type": "error", "error": {"message": "The model is out to lunch."}}')
            tokens = int((folder / "tokens").read_text()) if (folder / "tokens").exists() else 100
            with suppress(OSError):
                for event in events(
                    body["model"], _call(body, verb, rest), rest if verb == "say" else "Noted.", tokens
                ):
                    self.wfile.write(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode())
                    while (folder / "hold").exists() or (verb == "wait" and not (folder / "go").exists()):
                        time.sleep(0.05)
            return None

    return ThreadingHTTPServer(("127.0.0.1", 8080), Handler)
