"""
title: Emitter
description: Emits the events that it is given.
"""


class Tools:
    async def emit(self, events: list, result: str = "", __event_emitter__=None):
        for event in events:
            await __event_emitter__(event)
        # The emitter may have changed what it was sent.
        return result or repr(events)
