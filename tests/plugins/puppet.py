"""
title: Puppet
description: Does what a test tells it to.
"""

import asyncio
import logging
import os
import time

from starlette.responses import HTMLResponse

log = logging.getLogger(__name__)


def status(text, done):
    return {"type": "status", "data": {"description": text, "done": done}}


class Tools:
    def __init__(self):
        self.cleaned = 0

    async def emit(self, events: list, pause: float = 0, __event_emitter__=None) -> str:
        """Emit the events."""
        for event in events:
            await __event_emitter__(event)
            await asyncio.sleep(pause)
        return "emitted"

    async def ask(self, kind: str = "confirmation", data: dict = {}, __event_call__=None) -> str:
        """Open a dialog and give the repr of its answer."""
        answer = await __event_call__({"type": kind, "data": {"title": "Sure?", **data}})
        return f"got {answer!r}"

    async def hold(self, until: str = "never", block: bool = False, __event_emitter__=None) -> str:
        """Wait until a file exists."""
        try:
            await __event_emitter__(status("Starting", False))
            await __event_emitter__({"type": "message", "data": {"content": "So far"}})
            await __event_emitter__(status("Holding", False))
            while not os.path.exists(until):
                time.sleep(0.05) if block else await asyncio.sleep(0.05)
        finally:
            await asyncio.sleep(0.01)
            self.cleaned += 1
        await __event_emitter__(status("Released", True))
        return "released"

    def chatter(self) -> str:
        """Print and log."""
        print("a printed line")
        log.info("a logged line")
        return "chattered"

    def page(self, html: str):
        """Return an embedded page."""
        return HTMLResponse(html, headers={"Content-Disposition": "inline"})

    async def burst(
        self, deltas: int, statuses: int, citations: int, __event_emitter__=None
    ) -> str:
        """Emit many events as fast as possible."""
        for number in range(deltas):
            gap = "\n\n" if number % 25 == 24 else " "
            piece = f"piece-{number:05} of it{gap}"
            await __event_emitter__({"type": "message", "data": {"content": piece}})
        for number in range(statuses):
            await __event_emitter__(status(f"step-{number}", number == statuses - 1))
        for number in range(citations):
            data = {
                "source": {"name": f"source-{number}", "url": f"https://example.com/{number}"},
                "document": [f"A passage from source {number}."],
                "metadata": [{"source": f"id-{number}"}],
            }
            await __event_emitter__({"type": "citation", "data": data})
        return "burst over"
