"""Showing what changed between two texts."""

import difflib
from typing import Any

from markupsafe import Markup

from nbtoolkit.core import limits
from nbtoolkit.render import html, values

_BACKGROUNDS = {"+": "rgba(46,160,67,0.2)", "-": "rgba(248,81,73,0.2)"}


def lines(before: Any, after: Any) -> list[str]:
    """A unified diff, with no file header, of two texts or two JSON values."""
    limit = limits.SHOWN_CONTENT_CHARS
    old, new = (
        (values.clip(side, limit) if isinstance(side, str) else values.as_json(side, limit))
        for side in (before, after)
    )
    return list(difflib.unified_diff(old.split("\n"), new.split("\n"), lineterm=""))[2:]


def render(diff: list[str]) -> Markup:
    def row(line: str) -> Markup:
        colour = _BACKGROUNDS.get(line[:1])
        style = f"background-color:{colour}" if colour else "opacity:0.72"
        return html.el("div", values.clip(line, 2_000) or " ", style=style)

    left_out = len(diff) - 2_000
    more = html.muted(f"{left_out:,} more lines") if left_out > 0 else None
    return html.pre(map(row, diff[:2_000]), more)
