"""Drives a running Open WebUI as its admin, over REST and the socket that the chat page uses."""

import queue
import re
import secrets
import time
import uuid
from dataclasses import dataclass
from functools import cached_property

import engineio
import httpx2
import socketio

from realhost.model import MODEL

TURN_SECONDS = 120

# The chat page sends these with every message.
FEATURES = "voice image_generation code_interpreter web_search"
VARIABLES = (
    "USER_NAME USER_EMAIL USER_LOCATION CURRENT_DATETIME CURRENT_DATE CURRENT_TIME "
    "CURRENT_WEEKDAY CURRENT_TIMEZONE USER_LANGUAGE"
)


@dataclass
class Turn:
    chat_id: str
    # The reply as it is stored.
    message: dict
    # What the page was sent, each as {"type", "data"}.
    events: list
    # The bodies of the requests that the model got.
    requests: list
    # From sending the message until the page is told that the turn is over.
    seconds: float


class Host:
    """`url` and `token` reach the server. `model` is the ModelServer behind it."""

    def __init__(self, url, model, log):
        self.url, self.model, self.log = url, model, log
        self.http = httpx2.Client(base_url=url, timeout=TURN_SECONDS, trust_env=False)
        account = {"name": "Admin", "email": "admin@example.com", "password": secrets.token_hex(8)}
        self.token = self.post("/api/v1/auths/signup", account)["token"]
        self.http.headers["Authorization"] = f"Bearer {self.token}"
        self._events = queue.SimpleQueue()

    def get(self, path):
        return self.request("GET", path)

    def post(self, path, body=None):
        return self.request("POST", path, json=body)

    def request(self, method, path, **options):
        response = self.http.request(method, path, **options)
        if response.is_error:
            raise Refused(f"{method} {path}: {response.status_code} {response.text}")
        return response.json() if "json" in response.headers["content-type"] else response.text

    def install(self, id, source):
        """Create a plugin. A function is switched on, and a filter or action made global."""
        table = "tools" if re.search(r"(?m)^class Tools\b", source) else "functions"
        body = {"id": id, "name": id, "content": source, "meta": {}}
        created = self.post(f"/api/v1/{table}/create", body)
        if table == "functions":
            self.post(f"/api/v1/functions/id/{id}/toggle")
            if created["type"] in ("filter", "action"):
                self.post(f"/api/v1/functions/id/{id}/toggle/global")
            self.get("/api/models?refresh=true")
        return created

    def set_valves(self, id, values, *, user=False):
        """Replace a plugin's Valves, or the admin's UserValves."""
        table = "tools" if id in self._ids("tools") else "functions"
        return self.post(f"/api/v1/{table}/id/{id}/valves{'/user' * user}/update", values)

    def upload(self, path):
        """Upload a text file. Gives the entry that the page would put in a request's `files`."""
        content = {"file": (path.name, path.read_bytes(), "text/plain")}
        sent = self.request("POST", "/api/v1/files/?process_in_background=false", files=content)
        record = self.get(f"/api/v1/files/{sent['id']}")
        return {"type": "file", "id": sent["id"], "name": path.name, "file": record}

    def reset(self):
        """Delete every plugin and user valve, and forget the model's script and log."""
        for table in ("tools", "functions"):
            for id in self._ids(table):
                if self.get(f"/api/v1/{table}/id/{id}/valves/user"):
                    self.post(f"/api/v1/{table}/id/{id}/valves/user/update", {})
                self.request("DELETE", f"/api/v1/{table}/id/{id}/delete")
        self.get("/api/models?refresh=true")
        self.model.reset()

    def turn(
        self,
        content,
        *,
        tools=(),
        mode="native",
        model=MODEL,
        after=None,
        system=None,
        image=None,
        **body,
    ):
        """Send a message in a saved chat, new or continuing the Turn `after`, and wait for it."""
        reply_id, asked = str(uuid.uuid4()), len(self.model.requests)
        parent = after.message["id"] if after else None
        prompt = {
            "id": str(uuid.uuid4()),
            "parentId": parent,
            "childrenIds": [reply_id],
            "role": "user",
            "content": content,
            "timestamp": int(time.time()),
            "models": [model],
            **({"files": [{"type": "image", "url": image}]} if image else {}),
        }
        sent = {
            "model": model,
            "stream": True,
            # The host reads the other messages from the saved chat.
            "messages": [{"role": "system", "content": system}] if system else [],
            "params": {"function_calling": mode},
            "features": dict.fromkeys(FEATURES.split(), False),
            "variables": {f"{{{{{name}}}}}": "" for name in VARIABLES.split()},
            "session_id": self.session_id,
            "id": reply_id,
            "parent_id": parent,
            "user_message": prompt,
            **({"tool_ids": list(tools)} if tools else {}),
            **({"chat_id": after.chat_id} if after else {}),
        }
        began = time.perf_counter()
        chat_id = self.post("/api/chat/completions", sent | body)["chat_id"]
        events = list(self._until_idle(chat_id))
        seconds = time.perf_counter() - began
        stored = self.stored(chat_id, reply_id)
        return Turn(chat_id, stored, events, self.model.requests[asked:], seconds)

    def press(self, action, turn):
        """Press an action's button under the reply of a chat's first turn, as the page does."""
        prompt = self.stored(turn.chat_id, turn.message["parentId"])
        fields = ("id", "role", "content", "timestamp")
        model = turn.message["model"]
        body = {
            "model": model,
            "messages": [{key: m.get(key) for key in fields} for m in (prompt, turn.message)],
            "model_item": next(m for m in self.get("/api/models")["data"] if m["id"] == model),
            "chat_id": turn.chat_id,
            "session_id": self.session_id,
            "id": turn.message["id"],
        }
        return self.post(f"/api/chat/actions/{action}", body)

    def stored(self, chat_id, message_id):
        return self.get(f"/api/v1/chats/{chat_id}")["chat"]["history"]["messages"][message_id]

    @cached_property
    def session_id(self):
        self._socket = _OrderedClient(reconnection=False, handle_sigint=False)
        self._socket.on("events", self._events.put)
        self._socket.connect(
            self.url,
            socketio_path="/ws/socket.io",
            transports=["websocket"],
            auth={"token": self.token},
            wait_timeout=30,
        )
        return self._socket.get_sid()

    def close(self):
        if "session_id" in vars(self):
            self._socket.disconnect()
        self.http.close()

    def _ids(self, table):
        return [plugin["id"] for plugin in self.get(f"/api/v1/{table}/")]

    def _until_idle(self, chat_id):
        while True:
            received = self._events.get(timeout=TURN_SECONDS)
            if received["chat_id"] == chat_id:
                event = received["data"]
                if event.get("type") == "chat:active" and not event["data"]["active"]:
                    return
                yield event


class Refused(Exception):
    """The host answered with an error status."""


class _OrderedEngine(engineio.Client):
    """The stock client handles each message in a thread of its own, which loses their order."""

    def _trigger_event(self, event, *args, **_):
        return super()._trigger_event(event, *args, run_async=False)


class _OrderedClient(socketio.Client):
    def _engineio_client_class(self):
        return _OrderedEngine
