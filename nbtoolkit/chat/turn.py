"""One turn, in the order of `process_chat_payload` and its response handler in Open WebUI 0.12.4:
inlet, (legacy tools), request, stream, (tools, request, stream)..., outlet."""

import json
from dataclasses import dataclass
from typing import Any

from nbtoolkit.chat import legacy
from nbtoolkit.chat.asking import Answerer, ask
from nbtoolkit.chat.reply import Reply
from nbtoolkit.core import call, filters, pipes, samples, tools
from nbtoolkit.core.completions import Body
from nbtoolkit.core.plugin import Plugin
from nbtoolkit.core.run import Run
from nbtoolkit.core.scene import Scene
from nbtoolkit.core.snapshot import Snapshot
from nbtoolkit.core.stream import Assembler
from nbtoolkit.errors import ModelError, NbtoolkitError

_IMAGES_FOLLOW = "Here are the images from the tool results above. Please analyze them."


@dataclass(frozen=True)
class Setup:
    """What a turn runs with. `pipe_model` picks one of a manifold's models."""

    model: Answerer
    pipe_model: str | None
    toolkits: list[Plugin]
    filters: list[Plugin]
    params: Body
    max_rounds: int


class Turn:
    def __init__(self, setup: Setup, scene: Scene, reply: Reply) -> None:
        self.setup, self.scene, self.reply = setup, scene, reply
        self.registry = tools.Registry([], scene)
        self._stream_steps: dict[Plugin, Run] = {}
        self._finish_reason: str | None = None

    async def run(self) -> None:
        try:
            await self._rounds(await self._prepare())
        finally:
            for step in self._stream_steps.values():
                step.before, step.after = "".join(step.before), "".join(step.after)
                step.end("failed" if step.error else "done")
            self.reply.message.usage = self.reply.usage or self.reply.message.usage
        await self._outlet()

    async def first_choice(self) -> tuple[list[tuple[str, Any]], str]:
        """The tools that the model would call first, and its text. Nothing is executed."""
        body = await self._offer_tools()
        if self.scene.context.mode == "legacy":
            return await self._choose(body), ""
        answer = Assembler(self.reply)
        body = await self._filtered("request", body)
        await ask(self.setup.model, self.reply, self.scene, body, answer)
        functions = [call["function"] for call in answer.tool_calls]
        return [(function["name"], function["arguments"]) for function in functions], answer.text

    async def call_tool(self, name: str, arguments: Any) -> Run:
        plugin, tool = self.registry.owners.get(name, (None, None))
        if plugin and tool:
            step = call.new_run(plugin, tool.function, tool.spec["name"], parent=self.reply)
        else:
            step = Run(name, parent=self.reply)
        with step.running():
            await tools.execute_as_asked(step, self.scene, plugin, tool, name, arguments)
        return step

    async def _offer_tools(self) -> Body:
        setup, scene = self.setup, self.scene
        if isinstance(setup.model, Plugin):
            await pipes.choose_model(setup.model, scene, setup.pipe_model)
            self.reply.title = scene.model["id"]
        scene.metadata["tool_ids"] = [plugin.id for plugin in setup.toolkits] or None
        scene.metadata["filter_ids"] = filters.toggles(setup.filters)
        body = await self._filtered("inlet", {**samples.inlet_body(scene), **setup.params})
        # An inlet may take tools or files away.
        wanted = body.pop("tool_ids", None) or ()
        scene.metadata["files"] = body.pop("files", None)
        scene.features = body.pop("features", None) or {}
        scene.messages = body["messages"]
        self.registry = tools.Registry([p for p in setup.toolkits if p.id in wanted], scene)
        self.registry.run = self.reply
        scene.tools_resolved(self.registry)
        if self.registry and scene.context.mode == "native":
            offered = [{"type": "function", "function": spec} for spec in self._specs()]
            body["tools"] = [*offered, *(body.get("tools") or [])]
        return body

    async def _prepare(self) -> Body:
        body = await self._offer_tools()
        sources = await self._legacy_tools(body) if self.scene.context.mode == "legacy" else []
        for source in _file_sources(self.scene.metadata.get("files") or []):
            sources.append(source)
            self.reply.message.add_source(source)
        self.scene.prompt_settled(sources)
        legacy.add_sources(body["messages"], sources)
        return body

    async def _legacy_tools(self, body: Body) -> list[Body]:
        steps = []
        for name, arguments in await self._choose(body):
            steps.append(await self.call_tool(name, arguments))
            if steps[-1].result and self.registry[name]["metadata"]["file_handler"]:
                self.scene.metadata.pop("files", None)
        if any(step.automatic_source for step in steps):
            self.reply.message.replace_sources([s for step in steps for s in step.message.sources])
        return [step.automatic_source for step in steps if step.automatic_source]

    async def _choose(self, body: Body) -> list[tuple[str, Any]]:
        if not self.registry:
            return []
        return await legacy.choose(self.setup.model, self.reply, self.scene, body, self._specs())

    def _specs(self) -> list[Body]:
        return [Snapshot(entry["spec"]).value for entry in self.registry.values()]

    async def _rounds(self, body: Body) -> None:
        reply = self.reply
        body = sent = await self._filtered("request", body)
        self.scene.messages = body["messages"]
        # From here on the page draws the model's output, over any text that plugins emit.
        reply.text_lost = True
        for number in range(self.setup.max_rounds + 1):
            answer = await self._ask(sent, first=number == 0)
            if not (calls := answer.tool_calls):
                return
            if number == self.setup.max_rounds:
                raise ModelError(
                    f"The model was still calling tools after {number} rounds, so the turn was "
                    "ended. Pass a higher max_rounds= if it needs them."
                )
            await self._call_tools(calls, answer.text)
            messages = [*body["messages"], *Snapshot(reply.transcript).value]
            sent = await self._filtered("request", {**body, "messages": messages})

    async def _ask(self, body: Body, first: bool) -> Assembler:
        reply = self.reply
        is_pipe = isinstance(self.setup.model, Plugin)
        answer = Assembler(reply, replaces=is_pipe and first, separator="" if first else "\n")
        self.scene.extra["__body__"] = body
        streaming = body.get("stream") and any(
            filters.has_hook(p, "stream") for p in self.setup.filters
        )
        try:
            await ask(
                self.setup.model,
                reply,
                self.scene,
                body,
                answer,
                self._stream if streaming else None,
            )
        finally:
            # Text that arrived stays in the conversation, even if the rest did not.
            if answer.text:
                reply.transcript.append({"role": "assistant", "content": answer.text})
        self._finish_reason = answer.finish_reason
        return answer

    async def _call_tools(self, calls: list[Body], text: str) -> None:
        told, images = [], []
        for entry in calls:
            function = entry["function"]
            step = await self.call_tool(function["name"], function["arguments"])
            if step.result is None:
                raise NbtoolkitError(
                    f"The result of {step.title} cannot be turned into text, which on Open WebUI "
                    "ends the whole reply."
                )
            if step.arguments or not step.error:
                function["arguments"] = json.dumps(step.arguments, default=str)
            told.append({"role": "tool", "tool_call_id": entry["id"], "content": step.result.text})
            images += step.result.images
        # Only a whole round is kept: a call with no result would make the next request invalid.
        transcript = self.reply.transcript
        if text:
            transcript.pop()
        transcript += [{"role": "assistant", "content": text, "tool_calls": calls}, *told]
        if images:
            parts = [{"type": "image_url", "image_url": {"url": url}} for url in images]
            note = {"type": "text", "text": _IMAGES_FOLLOW}
            transcript.append({"role": "user", "content": [note, *parts]})

    async def _stream(self, chunk: Any) -> Any:
        """Each filter gets one step for the whole turn, which compares the text in and out."""
        for plugin in self.setup.filters:
            if not filters.has_hook(plugin, "stream"):
                continue
            if plugin not in self._stream_steps:
                step = self._stream_steps[plugin] = filters.new_step(plugin, "stream", self.reply)
                step.before, step.after = [], []
            step = self._stream_steps[plugin]
            step.before.append(_delta_text(chunk))
            try:
                chunk = await filters.invoke(step, self.scene, plugin, "stream", chunk)
            except Exception as error:
                step.fail(error)
                return None  # The host drops the chunk and goes on.
            step.after.append(_delta_text(chunk))
        return chunk

    async def _outlet(self) -> None:
        reply, scene = self.reply, self.scene
        text = reply.content
        stored = {
            "content": text,
            "output": [samples.output_item(text)] if text else [],
            "usage": reply.usage,
            "sources": reply.message.sources,
            "finish_reason": self._finish_reason,
        }
        body = samples.outlet_body(scene, stored)
        try:
            body = await filters.apply_all(reply, scene, self.setup.filters, "outlet", body)
        except Exception:
            return  # The step shows the error; the host leaves the reply as it is.
        shown = filters.shown_reply(body, scene.message_id)
        if shown is not None and shown != text:
            reply.message.content = shown
            for step in reply.steps:
                step.position = 0
            for message in reply.transcript:
                if message["role"] == "assistant":
                    message["content"] = ""
            kept = [
                m
                for m in reply.transcript
                if m["content"] or m.get("tool_calls") or m["role"] == "tool"
            ]
            reply.transcript = [*kept, {"role": "assistant", "content": shown}]

    async def _filtered(self, hook: str, body: Body) -> Body:
        result = await filters.apply_all(self.reply, self.scene, self.setup.filters, hook, body)
        if not (isinstance(result, dict) and isinstance(result.get("messages"), list)):
            raise NbtoolkitError(f"The {hook} filters must return a body with a list of messages.")
        return result


def _delta_text(chunk: Any) -> str:
    try:
        return str(chunk["choices"][0]["delta"]["content"] or "")
    except (LookupError, TypeError):
        return ""


def _file_sources(files: list[Body]) -> list[Body]:
    """Attached text goes to the model whole, as it does on a host that bypasses retrieval."""
    return [
        {
            "source": {"name": file.get("name"), "id": file.get("id")},
            "document": [content],
            "metadata": [{"source": str(file.get("name")), "file_id": file.get("id")}],
        }
        for file in files
        if (content := ((file.get("file") or {}).get("data") or {}).get("content"))
    ]
