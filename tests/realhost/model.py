"""An OpenAI-compatible HTTP server that gives queued replies and logs what it was asked."""

import itertools
import json
import threading
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

MODEL = "mock"


@dataclass
class Reply:
    """One answer, streamed or whole as the request asks.

    `text` is a string, or a list with one piece for each chunk. `calls` holds (name, arguments)
    pairs; arguments are a dict, raw text, or a list of pieces of raw text.
    """

    text: str | list[str] = ""
    calls: list[tuple[str, Any]] = field(default_factory=list)
    usage: dict[str, Any] | None = None
    # Sent in place of the above: dicts as `data:` lines, strings as they are.
    chunks: list[dict[str, Any] | str] | None = None
    # Sent as a plain JSON response, even to a request for a stream.
    body: Any = None
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)
    # Seconds before the response begins, and before each chunk.
    wait: float = 0
    pause: float = 0
    # Drop the connection after this many chunks.
    cut_after: int | None = None


def call(name, arguments=None, /, **more):
    """A reply that asks for one tool call."""
    return Reply(calls=[(name, more if arguments is None else arguments)])


def refusal(status, message, **headers):
    return Reply(status=status, body={"error": {"message": message}}, headers=headers)


def chunk(delta, finish_reason=None, model=MODEL):
    choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
    return {**_envelope("chat.completion.chunk", model), "choices": [choice]}


class ModelServer(ThreadingHTTPServer):
    """A context manager. `requests` has each completion request's body, `headers` its headers.

    With the queue empty, `fallback` answers; without one, the response is a 400 that says so.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.closing = threading.Event()
        self.reset()

    def reset(self):
        self.replies = deque()
        self.fallback = None
        self.requests = []
        self.headers = []
        self.call_numbers = itertools.count(1)

    def queue(self, *replies):
        """Each is a Reply, a string, or a function from the request's body to either."""
        self.replies.extend(replies)

    def answer(self, body):
        try:
            reply = self.replies.popleft()
        except IndexError:
            reply = self.fallback or refusal(400, "The script has no reply left.")
        reply = reply(body) if callable(reply) else reply
        return Reply(reply) if isinstance(reply, str) else reply

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    # Chunked encoding is what lets a client tell a cut stream from a finished one.
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):  # Clients hang up on Stop and on timeouts.
            super().handle()

    def log_message(self, *_):
        pass

    def do_GET(self):
        if self.path != "/v1/models":
            return self._send_json(404, {"error": {"message": "Not found"}})
        listed = {"id": MODEL, "object": "model", "owned_by": "openai"}
        return self._send_json(200, {"object": "list", "data": [listed]})

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path != "/v1/chat/completions":
            return self._send_json(404, {"error": {"message": "Not found"}})
        self.server.requests.append(body)
        self.server.headers.append({key.lower(): value for key, value in self.headers.items()})
        reply = self.server.answer(body)
        self.server.closing.wait(reply.wait)
        if reply.body is not None or reply.status != 200:
            return self._send_json(reply.status, reply.body or {}, reply.headers)
        calls = [(f"call_{next(self.server.call_numbers)}", *asked) for asked in reply.calls]
        if reply.chunks is not None:
            return self._send_stream(reply, reply.chunks)
        if body.get("stream"):
            return self._send_stream(reply, _chunks(reply, calls, body.get("model")))
        return self._send_json(200, _completion(reply, calls, body.get("model")), reply.headers)

    def _begin(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def _send_json(self, status, body, headers=()):
        content = json.dumps(body).encode()
        own = {"Content-Type": "application/json", "Content-Length": len(content)}
        self._begin(status, own | dict(headers))
        self.wfile.write(content)

    def _send_stream(self, reply, chunks):
        own = {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"}
        self._begin(200, own | reply.headers)
        for item in itertools.islice(chunks, reply.cut_after):
            if reply.pause:
                self.server.closing.wait(reply.pause)
            self._send_part(item if isinstance(item, str) else f"data: {json.dumps(item)}\n\n")
        if reply.cut_after is not None:
            self.close_connection = True
            return
        self._send_part("data: [DONE]\n\n")
        self._send_part("")

    def _send_part(self, text):
        content = text.encode()
        self.wfile.write(b"%x\r\n%b\r\n" % (len(content), content))


def _envelope(kind, model):
    return {"id": "chatcmpl-1", "object": kind, "created": 1, "model": model}


def _pieces(value):
    if isinstance(value, dict):
        return [json.dumps(value)]
    return [value] if isinstance(value, str) else value


def _chunks(reply, calls, model):
    for piece in filter(None, _pieces(reply.text)):
        yield chunk({"content": piece}, model=model)
    for index, (id, name, arguments) in enumerate(calls):
        first, *rest = _pieces(arguments)
        parts = [{"id": id, "type": "function", "function": {"name": name, "arguments": first}}]
        for part in parts + [{"function": {"arguments": piece}} for piece in rest]:
            yield chunk({"tool_calls": [{"index": index, **part}]}, model=model)
    yield chunk({}, "tool_calls" if calls else "stop", model)
    if reply.usage:
        yield {**_envelope("chat.completion.chunk", model), "choices": [], "usage": reply.usage}


def _completion(reply, calls, model):
    message = {"role": "assistant", "content": "".join(_pieces(reply.text))}
    for id, name, arguments in calls:
        function = {"name": name, "arguments": "".join(_pieces(arguments))}
        entry = {"id": id, "type": "function", "function": function}
        message.setdefault("tool_calls", []).append(entry)
    choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if calls else "stop"}
    usage = {"usage": reply.usage} if reply.usage else {}
    return {**_envelope("chat.completion", model), "choices": [choice], **usage}
