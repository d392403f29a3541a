"""Putting one streamed reply together. Mirrors `stream_body_handler` in Open WebUI 0.12.4."""

import json
import uuid
from typing import Any

from nbtoolkit.core.completions import Body
from nbtoolkit.core.run import Run


class Assembler:
    """Writes chunks into a run's message, and collects the tool calls among them.

    With `replaces`, the first text takes the place of what events wrote, as a pipe's does.
    """

    def __init__(self, run: Run, *, replaces: bool = False, separator: str = "") -> None:
        self.run = run
        self.finish_reason: str | None = None
        self.usage: Body = {}
        self._replaces = replaces
        self._separator = separator
        self._pieces: list[str] = []
        self._calls: dict[Any, Body] = {}

    @property
    def text(self) -> str:
        return "".join(self._pieces)

    @property
    def tool_calls(self) -> list[Body]:
        """Some models send several argument objects in one call; the host splits them."""
        return [
            {
                "id": f"call_{uuid.uuid4().hex[:24]}" if len(parts) > 1 else call["id"],
                "type": "function",
                "function": {"name": call["name"], "arguments": part},
            }
            for call in self._calls.values()
            for parts in [_split_objects("".join(call["arguments"]))]
            for part in parts
        ]

    def add(self, chunk: Body) -> None:
        run = self.run
        run.chunks.append(chunk)
        written = run.message.length
        if "event" in chunk:
            run.record(chunk["event"])
        if chunk.get("error"):
            run.message.set_error(chunk["error"])
        if isinstance(chunk.get("usage"), dict):
            self.usage = chunk["usage"]
        if chunk.get("type") == "response.output_text.delta":
            self._write(chunk.get("delta"))
        for choice in (chunk.get("choices") or [])[:1]:
            self.finish_reason = choice.get("finish_reason") or self.finish_reason
            self._add_delta(choice.get("delta") or choice.get("message") or {})
        run.count(max(run.message.length - written, 0))

    def _add_delta(self, delta: Body) -> None:
        if thought := delta.get("reasoning_content") or delta.get("reasoning"):
            self.run.message.reasoning.write(str(thought))
        self._write(delta.get("content"))
        for note in delta.get("annotations") or []:
            if url := (cited := note.get("url_citation") or {}).get("url"):
                title = cited.get("title", url)
                source = {"source": {"name": title, "url": url}, "document": [title]}
                metadata = [{"source": url, "name": title}]
                self.run.record({"type": "source", "data": {**source, "metadata": metadata}})
        for position, part in enumerate(delta.get("tool_calls") or []):
            index = part.get("index", part.get("id", position))
            fresh = {"id": part.get("id") or f"call_{uuid.uuid4().hex[:24]}", "name": ""}
            call = self._calls.setdefault(index, {**fresh, "arguments": []})
            function = part.get("function") or {}
            call["name"] = function.get("name") or call["name"]
            arguments = function.get("arguments") or ""
            call["arguments"].append(
                arguments if isinstance(arguments, str) else json.dumps(arguments)
            )

    def _write(self, text: Any) -> None:
        if not text:
            return
        message = self.run.message
        if not self._pieces and message.length:
            if self._replaces:
                self.run.report("pipe-text-replaces-events")
                message.content = ""
            else:
                message.write(self._separator)
        self._pieces.append(str(text))
        message.write(str(text))


def _split_objects(text: str) -> list[str]:
    parts, rest = [], text.strip()
    while rest:
        try:
            _, end = json.JSONDecoder().raw_decode(rest)
        except (ValueError, RecursionError):
            return [text]
        parts.append(rest[:end])
        rest = rest[end:].lstrip()
    return parts if len(parts) > 1 else [text]
