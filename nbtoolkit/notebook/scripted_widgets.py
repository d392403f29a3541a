"""The form widgets that need script in the page."""

from collections.abc import Callable
from typing import Any

import anywidget
import traitlets

from nbtoolkit.notebook.widgets import asset
from nbtoolkit.render.embeds import FOLLOW_HEIGHT


class SecretField(anywidget.AnyWidget):
    """A password box whose value is never in a synced trait, and so never in a saved notebook."""

    _esm = asset("secret.js")
    label = traitlets.Unicode().tag(sync=True)
    multiline = traitlets.Bool().tag(sync=True)
    filled = traitlets.Bool().tag(sync=True)
    revision = traitlets.Int().tag(sync=True)

    def __init__(self, on_edit: Callable[[str], None], **options: Any) -> None:
        super().__init__(**options)
        self._text = ""
        self._on_edit = on_edit
        self.on_msg(self._hear)

    def show(self, text: str) -> None:
        self._text = text
        with self.hold_sync():
            self.filled = bool(text)
            self.revision += 1

    def _hear(self, _: object, content: dict[str, Any], buffers: object) -> None:
        if "set" in content:
            self._on_edit(str(content["set"]))
        elif content.get("get"):
            self.send({"value": self._text})


class StopButton(anywidget.AnyWidget):
    _esm = asset("stop.js")
    running = traitlets.Bool().tag(sync=True)


class PageSetup(anywidget.AnyWidget):
    """Draws nothing. HTML widgets run no script, so forms and frames get their listeners here."""

    _esm = FOLLOW_HEIGHT + asset("keys.js") + "export default { render() {} };"
