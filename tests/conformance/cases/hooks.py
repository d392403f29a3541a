"""The body and the reserved arguments that each hook gets when it is called on its own."""

import json
import tempfile
import time
from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from realhost.model import MODEL, call, chunk

from conformance.plugins import plugin

PROMPT, REPLY = "Hello!", "Hi."
# The host's bookkeeping in `chat_context`, for a feature that nbtoolkit does not have.
_SKILLS = ("skill_versions", "mentioned_skill_ids")


class Log:
    """The file in which probes note their calls."""

    def __init__(self, path):
        self.path = path

    def given_to(self, probe):
        if "_note" not in probe.source:
            return probe
        return replace(probe, valves={**probe.valves, "log": str(self.path)})

    def notes(self):
        lines = self.path.read_text().split("\n")[:-1] if self.path.exists() else []
        return [_comparable(json.loads(line)) for line in lines]

    def first(self, hook):
        # Event functions run in the background, after the turn.
        deadline = time.monotonic() + 30
        while not (notes := [note for note in self.notes() if note["hook"] == hook]):
            assert time.monotonic() < deadline, f"{hook} was not called"
            time.sleep(0.01)
        return notes[0]


@contextmanager
def new_log():
    with tempfile.TemporaryDirectory() as folder:
        yield Log(Path(folder, "log"))


def _comparable(value):
    if isinstance(value, list):
        return [_comparable(item) for item in value]
    if not isinstance(value, dict):
        return value
    if "{{USER_NAME}}" in value:
        return sorted(value)  # The page fills these in, mostly with the time.
    if "owned_by" in value:
        # `info` is the setting by which the tests switch the host's built-in tools off.
        value = {key: item for key, item in value.items() if key != "info"}
    return {key: _comparable(item) for key, item in value.items() if key not in _SKILLS}


@dataclass
class Hook:
    hook: str
    kind: str
    ours: Callable
    mode: str = "native"

    def probe(self, log):
        classes = {self.kind.removeprefix("Sub"): f"{self.kind}Probe"}
        colour = {} if self.kind == "Event" else {"colour": "blue"}
        return log.given_to(plugin("probes", "probe", user_valves=colour, **classes))

    def on_host(self, host):
        with new_log() as log:
            self.probe(log).install(host)
            if self.kind == "Tools":
                host.model.queue('{"name": "look"}' if self.mode == "legacy" else call("look"))
            host.model.queue(REPLY)
            turn = host.turn(
                PROMPT,
                tools=["probe"] * (self.kind == "Tools"),
                mode=self.mode,
                model="probe" if self.kind == "Pipe" else MODEL,
            )
            if self.hook == "action":
                host.press("probe.second" if self.kind == "SubAction" else "probe", turn)
            return log.first(self.hook)

    def on_nbtoolkit(self, model_server):
        with new_log() as log:
            self.ours(self.probe(log).load().using(mode=self.mode, messages=PROMPT))
            return log.first(self.hook)


CASES = {
    "tool": Hook("tool", "Tools", lambda kit: kit.look()),
    "tool, legacy": Hook("tool", "Tools", lambda kit: kit.look(), "legacy"),
    "inlet": Hook("inlet", "Filter", lambda kit: kit.inlet()),
    "request": Hook("request", "Filter", lambda kit: kit.request()),
    "stream": Hook("stream", "Filter", lambda kit: kit.stream(chunk({"content": REPLY}))),
    "outlet": Hook("outlet", "Filter", lambda kit: kit.outlet(REPLY)),
    "pipe": Hook("pipe", "Pipe", lambda kit: kit.pipe()),
    "action": Hook("action", "Action", lambda kit: kit.action(REPLY)),
    "sub-action": Hook("action", "SubAction", lambda kit: kit.action(REPLY, action="second")),
    "event": Hook(
        "event", "Event", lambda kit: kit.event(data={"message": REPLY, "model_id": MODEL})
    ),
}
