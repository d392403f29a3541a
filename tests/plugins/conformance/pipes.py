"""
title: pipes
description: Replies in the form that the user's message names.
"""

import json

from pydantic import BaseModel
from starlette.responses import StreamingResponse


class Chunk(BaseModel):
    choices: list


def chunk(**delta):
    return {"choices": [{"index": 0, "delta": delta}]}


def line(**delta):
    return f"data: {json.dumps(chunk(**delta))}\n\n"


def each(*items):
    for item in items:
        if isinstance(item, Exception):
            raise item
        yield item


async def each_async(*items):
    for item in each(*items):
        yield item


def response(*parts):
    return StreamingResponse(each_async(*parts), media_type="text/event-stream")


STATUS = {"type": "status", "data": {"description": "Working", "done": True}}
COMPLETION = {"choices": [{"index": 0, "message": {"role": "assistant", "content": "Whole."}}]}
CITED = {"type": "url_citation", "url_citation": {"url": "https://example.com/", "title": "Ex"}}

FORMS = {
    "text": lambda: "Hello.",
    "padded_text": lambda: "\n Hello. \n",
    "text_like_data": lambda: "data: prose",
    "none": lambda: None,
    "list": lambda: ["a", "b"],
    "number": lambda: 7,
    "dict": lambda: {"answer": 1},
    "completion": lambda: COMPLETION,
    "chunk": lambda: chunk(content="One chunk."),
    "model": lambda: Chunk(**COMPLETION),
    "error_dict": lambda: {"error": {"detail": "No credit."}},
    "raises": lambda: next(each(ValueError("Broken."))),
    "generator": lambda: each("a", " b"),
    "async_generator": lambda: each_async("a", " b"),
    "iterator": lambda: iter(["a", " b"]),
    "yields_bytes": lambda: each(b"a", "é".encode()),
    "yields_chunks": lambda: each(chunk(content="a"), Chunk(**chunk(content="b"))),
    "yields_completion": lambda: each("a", COMPLETION),
    "yields_lines": lambda: each(line(content="a"), line(content="b").encode(), "data: [DONE]"),
    "yields_after_done": lambda: each("a", "data: [DONE]", "b"),
    "yields_two_lines_at_once": lambda: each(line(content="a") + line(content="b"), "c"),
    "yields_data_prose": lambda: each("a", "data: lost", "b"),
    "yields_number": lambda: each("a", 1, "b"),
    "yields_number_content": lambda: each(chunk(content=1), chunk(content=None), "b"),
    "yields_bad_chunks": lambda: each("a", {"choices": ["x"]}, {"choices": [{"delta": 1}]}, "b"),
    "yields_event": lambda: each({"event": STATUS}, "a"),
    "yields_error": lambda: each("a", {"error": {"message": "Cut off."}}, "b"),
    "yields_error_with_text": lambda: each({**chunk(content="a"), "error": "Ignored."}),
    "yields_citation": lambda: each(chunk(content="a", annotations=[CITED])),
    "yields_reasoning": lambda: each(chunk(reasoning_content="Hm."), chunk(thinking=" So."), "a"),
    "yields_think_tags": lambda: each("<think>", "Hm.", "</think>", "\n\na"),
    "yields_split_think_tags": lambda: each("a <thi", "nking>Hm.</thin", "king> b"),
    "yields_open_think_tag": lambda: each("<think>Hm.", " So."),
    "yields_solution_tags": lambda: each("<|begin_of_solution|>a", "<|end_of_solution|>"),
    "yields_tag_with_attribute": lambda: each(
        '<thought by="me">Hm.</thought>a', "<think>So.</think>"
    ),
    "yields_tag_after_reasoning": lambda: each(chunk(reasoning="Hm."), "<think>a</think>"),
    "raises_midstream": lambda: each("a", ValueError("Broken.")),
    "response": lambda: response(line(content="a"), line(content="b").encode()),
    "response_two_lines_at_once": lambda: response(line(content="a") + line(content="b")),
    "response_split_line": lambda: response(line(content="a")[:20], line(content="a")[20:]),
    "response_plain": lambda: response("a", "b"),
    "response_error_line": lambda: response('{"error": "No credit."}'),
}


class Forms:
    async def pipe(self, body, __event_emitter__):
        name = body["messages"][-1]["content"]
        if name.startswith("emits_then_"):
            await __event_emitter__({"type": "message", "data": {"content": "Emitted."}})
        return FORMS[name.removeprefix("emits_then_")]()


class Calls:
    def pipe(self, body):
        if body["messages"][-1]["role"] == "tool":
            return json.dumps(body["messages"], sort_keys=True)
        function = {"name": "give", "arguments": '{"name": "zero"}'}
        return each(chunk(tool_calls=[{"index": 0, "id": "call_1", "function": function}]))


class Listed:
    pipes = [{"id": "small", "name": "Small"}, {"id": "v1.5/large", "name": "Large"}]

    def pipe(self, body):
        return body["model"]


class Prefixed(Listed):
    name = "Lab/"

    def pipes(self):
        return Listed.pipes


class Awaited(Listed):
    async def pipes(self):
        return Listed.pipes
