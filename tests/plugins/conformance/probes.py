"""A class of each kind, whose hooks write all that they are given to a file."""

import inspect
import json

from pydantic import BaseModel

RESERVED = (
    "request user event_emitter event_call id model metadata chat_id message_id oauth_token files "
    "messages features body session_id task task_body tools app event event_id event_name"
)


def asks_for_everything(function):
    own = list(inspect.signature(function).parameters.values())[:-1]
    more = [
        inspect.Parameter(f"__{name}__", inspect.Parameter.KEYWORD_ONLY, default=None)
        for name in RESERVED.split()
    ]
    function.__signature__ = inspect.Signature(own + more)
    return function


def describe(value):
    if hasattr(value, "model_dump"):
        return {"model_dump": value.model_dump()}
    if hasattr(value, "state"):
        return "<request>" if hasattr(value, "headers") else "<app>"
    return "<async>" if inspect.iscoroutinefunction(value) else f"<{type(value).__name__}>"


class Probe:
    class Valves(BaseModel):
        log: str = ""
        priority: int = 0

    class UserValves(BaseModel):
        colour: str = "red"

    def __init__(self):
        self.valves = self.Valves()

    def _note(self, hook, **given):
        if self.valves.log:
            with open(self.valves.log, "a") as log:
                print(json.dumps({"hook": hook, **given}, default=describe), file=log)


class ToolsProbe(Probe):
    @asks_for_everything
    def look(self, **reserved):
        self._note("tool", **reserved)
        return "Looked."


class FilterProbe(Probe):
    @asks_for_everything
    def inlet(self, body, **reserved):
        self._note("inlet", body=body, **reserved)
        return body

    @asks_for_everything
    def request(self, body, **reserved):
        self._note("request", body=body, **reserved)
        return body

    @asks_for_everything
    async def stream(self, event, **reserved):
        self._note("stream", event=event, **reserved)
        return event

    @asks_for_everything
    async def outlet(self, body, **reserved):
        self._note("outlet", body=body, **reserved)
        return body


class OrderProbe(FilterProbe):
    """Notes only who ran when."""

    def _note(self, hook, __id__, **given):
        super()._note(hook, by=__id__)


class OutletProbe(Probe):
    def outlet(self, body):
        self._note("outlet", body=body)
        return body


class ToggleProbe(OrderProbe):
    toggle = True


class FilesProbe(Probe):
    """Notes where an attachment can still be seen."""

    def _see(self, __files__, __metadata__):
        places = {"files": __files__, "metadata": __metadata__.get("files")}
        self._note("files", **{key: [f["name"] for f in places[key] or ()] for key in places})
        return "Seen."


class FilesTool(FilesProbe):
    def look(self, __files__, __metadata__):
        return self._see(__files__, __metadata__)


class FilesHandlingTool(FilesTool):
    file_handler = True


class FilesPipe(FilesProbe):
    def pipe(self, body, __files__, __metadata__):
        return self._see(__files__, __metadata__)


class PipeProbe(Probe):
    @asks_for_everything
    async def pipe(self, body, **reserved):
        self._note("pipe", body=body, **reserved)
        return "Piped."


class ActionProbe(Probe):
    @asks_for_everything
    async def action(self, body, **reserved):
        self._note("action", body=body, **reserved)


class SubActionProbe(ActionProbe):
    actions = [{"id": "first", "name": "First"}, {"id": "second", "name": "Second"}]


class EventProbe(Probe):
    async def event(self, **given):
        if given["__event_name__"] == "chat.finished":
            self._note("event", **given)
