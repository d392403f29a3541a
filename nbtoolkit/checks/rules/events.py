"""Events that the page drops, misreads or does not keep, and the answers to dialogs."""

import ast
import re
from collections.abc import Iterator

from nbtoolkit.checks.codes import finding
from nbtoolkit.checks.control import (
    is_none,
)
from nbtoolkit.checks.plugin import Plugin
from nbtoolkit.checks.resolve import Entries
from nbtoolkit.core.findings import Finding
from nbtoolkit.core.message import DIALOG_TYPES, EVENT_TYPES, TEXT_TYPES

_INTERNAL = re.compile(
    r"(chat|terminal|request|execute|response|voice|calendar):.*|typing|context_compaction"
)
_NEEDS = {
    "status": ("description", "action", "hidden", "done"),
    "message": ("content",),
    "replace": ("content",),
    "notification": ("content",),
    "files": ("files",),
    "embeds": ("embeds",),
}
_STORED_AS = {"chat:message:files": "files", "chat:message:embeds": "embeds"}


def sent(plugin: Plugin, label: str) -> Iterator[tuple[ast.Call, str, Entries | None]]:
    """Each call with a known event type, with the event's data where that is known too."""
    for call in plugin.calls_to(label):
        event = plugin.entries(call.args[0]) if call.args else None
        if event and (kind := plugin.text(event.values.get("type"))):
            yield call, kind, plugin.entries(event.values.get("data"))


def envelopes(plugin: Plugin) -> Iterator[Finding]:
    for call in plugin.calls_to("__event_emitter__") + plugin.calls_to("__event_call__"):
        first = plugin.value(call.args[0]) if call.args else None
        event = plugin.entries(call.args[0]) if call.args else None
        no_data = event and event.lacks("data") and plugin.text(event.values.get("type")) in _NEEDS
        if (
            no_data
            or (event and event.lacks("type"))
            or isinstance(first, ast.Constant | ast.JoinedStr)
        ):
            yield finding(
                "event-malformed",
                call,
                "An event is one dict with `type` and `data`; the page cannot show this.",
                'Send `{"type": "status", "data": {"description": ...}}`.',
            )


def emitted(plugin: Plugin) -> Iterator[Finding]:
    keyless = []
    for call, kind, data in sent(plugin, "__event_emitter__"):
        if kind in DIALOG_TYPES and kind != "execute":
            yield finding(
                "dialog-never-answered",
                call,
                f"The emitter returns None at once, so the answer to this `{kind}` is lost.",
                "Send it with `__event_call__`.",
            )
        elif kind not in (*EVENT_TYPES, *DIALOG_TYPES) and not _INTERNAL.fullmatch(kind):
            yield finding(
                "event-unknown",
                call,
                f"The page ignores events of type `{kind}`.",
                "Use a known type, such as status, notification, source, files or embeds.",
            )
        elif data and kind in _NEEDS and data.lacks(*_NEEDS[kind]):
            yield finding(
                "event-malformed",
                call,
                f"This `{kind}` event has no `{_NEEDS[kind][0]}`, so it shows nothing.",
                f"Put the value under `{_NEEDS[kind][0]}`.",
            )
        elif kind in TEXT_TYPES and plugin.kind == "tools":
            yield finding(
                "message-event-lost",
                call,
                "With native function calling, the default, the model's answer overwrites this "
                "text.",
                "Return the text, or send a status, embeds or files event.",
            )
        elif kind in _STORED_AS or (
            kind == "chat:completion" and data and "sources" in data.values
        ):
            yield finding(
                "event-not-stored",
                call,
                f"The page shows a `{kind}` event, but the emitter does not store it.",
                f"Send `{_STORED_AS.get(kind, 'source')}` events.",
            )
        elif kind in ("source", "citation") and data and "type" not in data.values:
            document = plugin.value(data.values.get("document"))
            if data.lacks("document") or isinstance(document, ast.Constant | ast.JoinedStr):
                yield finding(
                    "citation-not-shown",
                    call,
                    "A citation is shown only if its `document` is a list of texts.",
                    'Add `"document": [text]`.',
                )
            elif _has_no_key(plugin, data):
                keyless.append(call)
    for call in keyless:
        places = [call, *plugin.callers.get(plugin.frame(call), ())]
        repeats = any(
            isinstance(p, ast.For | ast.AsyncFor | ast.While)
            for place in places
            for p, _ in plugin.ancestors(place)
        )
        if repeats or len(places) > 2 or len(keyless) > 1:
            yield finding(
                "citations-merged",
                call,
                "Citations with no `metadata[].source` or `source.id` show as one, under the "
                "first name.",
                'Add `"metadata": [{"source": url_or_id}]`.',
            )


def _has_no_key(plugin: Plugin, data: Entries) -> bool:
    source = plugin.entries(data.values.get("source"))
    metadata = plugin.value(data.values.get("metadata"))
    details = [plugin.entries(item) for item in getattr(metadata, "elts", [metadata])]
    return bool(source and source.lacks("id")) and (
        data.lacks("metadata") or all(d and d.lacks("source") for d in details)
    )


def dialogs(plugin: Plugin) -> Iterator[Finding]:
    for call, kind, _ in sent(plugin, "__event_call__"):
        if kind not in DIALOG_TYPES and not kind.startswith(("execute:", "request:")):
            yield finding(
                "dialog-never-answered",
                call,
                f"The page never answers a `{kind}` event, so this call waits for good.",
                "Send it with `__event_emitter__`.",
            )
        answer = plugin.parent[call]
        if kind not in ("confirmation", "input") or not isinstance(answer, ast.Await):
            continue
        uses: list[ast.expr] = [answer]
        match plugin.parent[answer]:
            case ast.Assign([ast.Name() as target]):
                uses = plugin.variable[target].reads
        compared = [p for use in uses if isinstance(p := plugin.parent[use], ast.Compare)]
        if any(map(plugin.tests.of_type, uses)) or any(
            not is_none(c.comparators[0]) for c in compared
        ):
            continue
        tested = [
            use
            for use in uses
            if isinstance(plugin.parent[use], ast.If | ast.IfExp | ast.UnaryOp | ast.BoolOp)
        ]
        if kind == "confirmation" and tested:
            yield finding(
                "dialog-answer-misread",
                tested[0],
                'A timeout or a closed tab answers `{"error": ...}`, which is truthy and so '
                "counts as yes.",
                "Test `answer is True`.",
            )
        elif compared and not tested:
            yield finding(
                "dialog-answer-misread",
                compared[0],
                "Cancel answers False, not None.",
                "Test `answer is True`, or `isinstance(answer, str)` for an input.",
            )


RULES = (envelopes, emitted, dialogs)
