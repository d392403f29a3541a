"""What an author can call on a plugin: a toolkit's methods, or the hooks of any other kind.

An operation turns the author's arguments into a planned call. Its signature is also what `?`
shows and what the run form is built from.
"""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from contextlib import aclosing
from dataclasses import dataclass
from typing import Any, NamedTuple

from pydantic_core import to_jsonable_python

from nbtoolkit.core import actions, call, completions, filters, pipes, samples, tools
from nbtoolkit.core.context import Context
from nbtoolkit.core.plugin import Plugin
from nbtoolkit.core.run import Run
from nbtoolkit.core.samples import Attachment, Input
from nbtoolkit.core.scene import Scene
from nbtoolkit.core.snapshot import Snapshot
from nbtoolkit.core.spec import Tool
from nbtoolkit.core.stream import Assembler
from nbtoolkit.errors import ArgumentError


class Plan(NamedTuple):
    run: Run
    scene: Scene
    work: call.Work


@dataclass(frozen=True)
class Operation:
    name: str
    signature: inspect.Signature
    doc: str
    plan: Callable[..., Plan]
    # The plugin's own function, where there is just one.
    function: Callable[..., Any] | None = None


def names(plugin: Plugin) -> list[str]:
    version = plugin.version
    if version.kind == "tools":
        return list(version.tools)
    if version.kind == "pipeline" and getattr(version.instance, "type", None) == "filter":
        return [hook for hook in filters.HOOKS if filters.has_hook(plugin, hook)]
    hooks = {"filter": filters.HOOKS, "pipeline": ("pipe", "inlet", "outlet")}
    present = [
        hook
        for hook in hooks.get(version.kind, (version.kind,))
        if callable(getattr(version.instance, hook, None))
    ]
    return [*present, "pipes"] if "pipe" in present else present


def find(plugin: Plugin, name: str) -> Operation:
    if name not in (known := names(plugin)):
        raise ArgumentError(
            f"{plugin.id} has no method {name!r}. It has: {', '.join(known) or 'none'}."
        )
    if plugin.version.kind == "tools":
        return _tool_operation(plugin, name, plugin.version.tools[name])
    function = getattr(plugin.version.instance, name, None)
    planner: Any = _PLANNERS[name]
    target = _Filters(name, [plugin], alone=True) if name in filters.HOOKS else plugin
    return _operation(name, functools.partial(planner, target), function)


def chained(plugins: Sequence[Plugin], hook: str, selected: Sequence[str] | None) -> Operation:
    target = _Filters(hook, filters.in_order(plugins, selected), alone=False)
    planner: Any = _PLANNERS[hook]
    return _operation(hook, functools.partial(planner, target), None)


def plan_model_call(plugin: Plugin, context: Context, name: str, given: Any) -> Plan:
    """A tool call as a model makes it: whatever is wrong with it lands in the Run."""
    scene = _tool_scene(plugin, context)
    tool = plugin.version.tools.get(name)
    run = call.new_run(plugin, tool.function if tool else object, name)
    run.arguments = dict(given) if isinstance(given, Mapping) else {}
    return Plan(run, scene, lambda: tools.execute_as_asked(run, scene, plugin, tool, name, given))


def _operation(name: str, plan: Any, function: Any) -> Operation:
    signature = inspect.signature(plan)
    shown = list(signature.parameters.values())[1:]
    signature = signature.replace(parameters=shown, return_annotation=Run)
    return Operation(
        name,
        signature,
        inspect.getdoc(plan.func) or "",
        plan,
        function if callable(function) else None,
    )


def _tool_scene(plugin: Plugin, context: Context) -> Scene:
    scene = Scene(context)
    scene.metadata["tool_ids"] = scene.metadata["tool_ids"] or [plugin.id]
    scene.tools_resolved(tools.Registry([plugin], scene))
    if context.mode == "native":
        scene.prompt_settled([])
    return scene


def _tool_operation(plugin: Plugin, name: str, tool: Tool) -> Operation:
    offered = tool.spec["parameters"]["properties"]
    parameters = [
        parameter.replace(annotation=tool.hints.get(parameter.name, parameter.empty))
        for parameter in tool.signature.parameters.values()
        if parameter.name in offered
        and parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    ]

    def plan(context: Context, /, **arguments: Any) -> Plan:
        # A model can only send JSON, so a pydantic model or an Enum must not arrive as itself.
        sent = {key: _as_json(value) for key, value in arguments.items()}
        return plan_model_call(plugin, context, name, sent)

    signature = inspect.Signature(parameters, return_annotation=Run)
    return Operation(name, signature, inspect.getdoc(tool.function) or "", plan, tool.function)


def _as_json(value: Any) -> Any:
    copy = Snapshot(value)
    return to_jsonable_python(value, fallback=lambda odd: repr(odd)) if copy.problem else copy.value


class _Filters(NamedTuple):
    hook: str
    plugins: list[Plugin]
    alone: bool

    def plan(self, scene: Scene, body: Any, given: Any) -> Plan:
        hook, plugins = self.hook, self.plugins
        if isinstance(given, Mapping):
            body = Snapshot(dict(given)).value
        scene.metadata["filter_ids"] = filters.toggles(plugins)
        if hook != "inlet":
            scene.tools_resolved({})
            scene.prompt_settled([])
        if self.alone:
            run = filters.new_step(plugins[0], hook)
            if scene.metadata["filter_ids"]:
                run.report("toggle-filter")
        else:
            run = Run(f"{hook}: {' → '.join(plugin.id for plugin in plugins)}")

        async def work() -> None:
            run.before = Snapshot(body).value
            if self.alone:
                await filters.apply(run, scene, plugins[0], hook, body)
                if hook == "inlet":
                    filters.drop_handled_files(plugins, run.value)
            else:
                run.value = await filters.apply_all(run, scene, plugins, hook, body)
            run.after = Snapshot(run.value).value
            if hook == "outlet":
                id = run.before.get("id")
                shown = filters.shown_reply(run.value, id)
                run.message.content = shown or filters.shown_reply(run.before, id) or ""

        return Plan(run, scene, work)


def _inlet(
    target: _Filters,
    context: Context,
    body: Input | None = None,
    *,
    image: Attachment = False,
    file: Attachment = False,
) -> Plan:
    """Filter a request on its way to the model.

    :param body: The user's message, a list of messages, or a whole body.
    :param image: Attach an image: True for a sample, or a path.
    :param file: Attach a file: True for a sample, or a path.
    """
    scene = samples.scene_for(context, body, image, file)
    return target.plan(scene, samples.inlet_body(scene), body)


def _stream(
    target: _Filters,
    context: Context,
    event: str | Mapping[str, Any] = "Hello",
    *,
    responses: bool = False,
) -> Plan:
    """Filter one chunk of a streamed reply.

    :param event: The chunk's text, or a whole chunk.
    :param responses: Shape the chunk as the Responses API does.
    """
    scene = Scene(context)
    scene.extra["__body__"] = samples.inlet_body(scene)
    chunk = completions.chunk(scene.model["id"], {"content": event})
    if responses:
        chunk = {"type": "response.output_text.delta", "output_index": 0, "delta": event}
    return target.plan(scene, chunk, event)


def _outlet(target: _Filters, context: Context, body: Input | None = None) -> Plan:
    """Filter a finished reply.

    :param body: The reply's text, a list of messages that ends in the reply, or a whole body.
    """
    scene, text = samples.scene_with_reply(context, body)
    reply = {"content": text, "output": [samples.output_item(text)], "finish_reason": "stop"}
    return target.plan(scene, samples.outlet_body(scene, reply), body)


def _pipe(
    plugin: Plugin,
    context: Context,
    body: Input | None = None,
    *,
    model: str | None = None,
    stream: bool = True,
    task: str | None = None,
    image: Attachment = False,
    file: Attachment = False,
) -> Plan:
    """Ask the pipe for a reply.

    :param body: The user's message, a list of messages, or a whole body.
    :param model: One of a manifold's models; by default, the first.
    :param stream: Whether the request asks for a stream.
    :param task: Call as for a background task, such as `title_generation`, which never streams.
    :param image: Attach an image: True for a sample, or a path.
    :param file: Attach a file: True for a sample, or a path.
    """
    scene = samples.scene_for(context, body, image, file)
    whole = Snapshot(dict(body)).value if isinstance(body, Mapping) else {}
    run = call.new_run(plugin, plugin.version.instance.pipe, "pipe")

    async def work() -> None:
        await pipes.choose_model(plugin, scene, model or whole.get("model"))
        scene.tools_resolved({})
        scene.prompt_settled([])
        sent = {"messages": scene.messages, "stream": stream and not task, **whole}
        sent["model"] = scene.model["id"]
        if task:
            scene.metadata.update(task=task, task_body=dict(sent))
        run.arguments = {"model": sent["model"], **({"task": task} if task else {})}
        assembler = Assembler(run, replaces=True)
        async with aclosing(pipes.stream(run, scene, plugin, sent)) as chunks:
            async for chunk in chunks:
                assembler.add(chunk)
        run.message.usage = assembler.usage or run.message.usage

    return Plan(run, scene, work)


def _pipes(plugin: Plugin, context: Context) -> Plan:
    """List the models that this plugin adds to the model picker."""
    scene = Scene(context)
    run = call.new_run(plugin, plugin.version.instance.pipe, "pipes")

    async def work() -> None:
        run.value = await pipes.list_models(plugin, scene)

    return Plan(run, scene, work)


def _action(
    plugin: Plugin, context: Context, body: Input | None = None, *, action: str | None = None
) -> Plan:
    """Press the action's button under a reply.

    :param body: The reply's text, a list of messages that ends in the reply, or a whole body.
    :param action: One of the sub-actions; by default, the first.
    """
    button = actions.choose_button(plugin, action)
    scene, text = samples.scene_with_reply(context, body)
    sent = {**samples.action_body(scene, text), **(body if isinstance(body, Mapping) else {})}
    arguments = {"action": button} if button else {}
    run = call.new_run(plugin, plugin.version.instance.action, "action", arguments)
    return Plan(run, scene, lambda: actions.act(run, scene, plugin, button, Snapshot(sent).value))


def _event(
    plugin: Plugin,
    context: Context,
    event: str | Mapping[str, Any] = "chat.finished",
    *,
    data: Mapping[str, Any] | None = None,
) -> Plan:
    """Tell the function of something that happened on the server.

    :param event: The event's name, such as `user.created`, or fields of a whole payload.
    :param data: The payload's `data`.
    """
    scene = Scene(context)
    fields = {"event": event} if isinstance(event, str) else dict(event)
    name = fields.get("event", "chat.finished")
    payload = {**samples.event_payload(name, data or {}, scene.user("event")), **fields}
    run = call.new_run(plugin, plugin.version.instance.event, "event", {"event": name})
    return Plan(run, scene, lambda: actions.notify(run, scene, plugin, payload))


_PLANNERS = {
    "inlet": _inlet,
    "request": _inlet,
    "stream": _stream,
    "outlet": _outlet,
    "pipe": _pipe,
    "pipes": _pipes,
    "action": _action,
    "event": _event,
}
