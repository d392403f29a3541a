"""
title: filters
description: Filters that change, drop or break what passes through them.
"""

from pydantic import BaseModel


class Signs:
    """Adds its id wherever it can, so that the order shows."""

    class Valves(BaseModel):
        priority: int = 0

    def __init__(self):
        self.valves = self.Valves()

    def inlet(self, body, __id__):
        body["messages"][-1]["content"] += f" +{__id__}"
        return body

    def stream(self, event, __id__):
        for choice in event["choices"]:
            if choice["delta"].get("content"):
                choice["delta"]["content"] += f"+{__id__}"
        return event


class AddsPrompts:
    def inlet(self, body):
        first, second = ({"role": "system", "content": text} for text in ("Be brief.", "Be kind."))
        return {**body, "messages": [first, *body["messages"], second], "temperature": 0.5}


class AddsTool:
    def inlet(self, body):
        return {**body, "tools": [{"type": "function", "function": {"name": "added"}}]}


class EditsMetadata:
    def inlet(self, body, __metadata__):
        __metadata__.update(added="new", variables={"changed": True})
        return {**body, "features": {"own": True}}


class HandlesFiles:
    file_handler = True

    def inlet(self, body):
        body["messages"][-1]["content"] += f" ({body['files'][0]['file']['data']['content']})"
        return body


class DropsTools:
    def inlet(self, body):
        return {**body, "tool_ids": []}


class StopsStreaming:
    def inlet(self, body):
        return {**body, "stream": False}


class MarksRequests:
    def request(self, body):
        body["messages"].append({"role": "user", "content": "Marked."})
        return body


class Emits:
    async def inlet(self, body, __event_emitter__):
        await __event_emitter__({"type": "status", "data": {"description": "In", "done": True}})
        await __event_emitter__({"type": "message", "data": {"content": "Before. "}})
        return body

    async def outlet(self, body, __event_emitter__):
        await __event_emitter__({"type": "status", "data": {"description": "Out", "done": True}})
        return body


class InletRaises:
    def inlet(self, body):
        raise ValueError("Not allowed.")


class RequestRaises:
    def request(self, body):
        raise ValueError("Not allowed.")


class StreamDrops:
    def stream(self, event):
        return None if "two" in str(event) else event


class StreamRaises:
    def stream(self, event):
        if "two" in str(event):
            raise ValueError("Not allowed.")
        return event


class OutletEditsContent:
    def outlet(self, body):
        body["messages"][-1]["content"] = "Edited."
        return body


class OutletEditsOutput:
    def outlet(self, body):
        body["messages"][-1]["output"][-1]["content"][0]["text"] = "Edited."
        return body


class OutletRaises(OutletEditsOutput):
    def outlet(self, body):
        super().outlet(body)
        raise ValueError("Too late.")


class OutletReturnsNone(OutletEditsOutput):
    def outlet(self, body):
        super().outlet(body)
