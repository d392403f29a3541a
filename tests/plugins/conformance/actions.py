"""
title: actions
description: Does what the reply under its button names.
"""

from starlette.responses import HTMLResponse

INLINE = {"Content-Disposition": "inline"}
HTML = {**INLINE, "Content-Type": "text/html"}

FORMS = {
    "none": lambda: None,
    "dict": lambda: {"saved": True},
    "raises": lambda: {}["city"],
    "page": lambda: HTMLResponse("<p>a</p>", headers=INLINE),
    "page_with_text": lambda: (HTMLResponse("<p>a</p>", headers=INLINE), "Shown."),
    "page_not_inline": lambda: HTMLResponse("<p>a</p>"),
    "html_and_headers": lambda: ("<p>a</p>", HTML),
    "html_context_and_headers": lambda: (("<p>a</p>", "Shown."), HTML),
    "location": lambda: ("", {**INLINE, "Location": "https://example.com/"}),
    "headers_not_inline": lambda: ("<p>a</p>", {"Content-Type": "text/html"}),
}


class Action:
    async def action(self, body, __event_emitter__):
        await __event_emitter__({"type": "status", "data": {"description": "Hi", "done": True}})
        return FORMS[body["messages"][-1]["content"]]()
