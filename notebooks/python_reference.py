"""
title: Python Reference
author: nbtoolkit
description: Looks things up in the language reference that comes with Python. Works offline.
version: 1.0.0
"""

import asyncio
import re
import textwrap
from pydoc_data.topics import topics
from typing import Literal

from pydantic import BaseModel, Field


class Tools:
    class Valves(BaseModel):
        max_results: int = Field(2, ge=1, le=10, description="How many topics to return.")
        passage_length: int = Field(240, ge=40, description="Characters to quote from each.")
        match: Literal["all words", "any word"] = "all words"

    class UserValves(BaseModel):
        cite: bool = Field(True, description="Show each passage as a **citation**.")

    def __init__(self):
        self.valves = self.Valves()

    async def search(self, query: str, __user__: dict, __event_emitter__=None) -> list:
        """
        Search the Python language reference.

        :param query: A few keywords, such as "context manager".
        """

        async def emit(kind, **data):
            await __event_emitter__({"type": kind, "data": data})

        await emit("status", description=f"Searching {len(topics)} topics", done=False)
        await asyncio.sleep(1)  # As long as a web search, so that there is something to watch.
        words = query.lower().split()
        enough = all if self.valves.match == "all words" else any
        hits = {
            name: sum(text.lower().count(word) for word in words)
            for name, text in topics.items()
            if words and enough(word in text.lower() for word in words)
        }
        best = sorted(hits, key=lambda name: -hits[name] / (len(topics[name]) + 2000))
        results = [self._result(name, words) for name in best[: self.valves.max_results]]
        for result in results if __user__["valves"].cite else []:
            await emit(
                "citation",
                source={"name": result["title"], "url": "https://docs.python.org/3/reference/"},
                document=[result["passage"]],
                metadata=[{"source": result["topic"], "matches": hits[result["topic"]]}],
            )
        await emit("status", description=f"Found {len(hits)} topics", done=True)
        return results

    def _result(self, name, words):
        title, _, *lines = topics[name].splitlines()
        paragraphs = [" ".join(p.split()) for p in re.split(r"\n\s*\n", "\n".join(lines))]
        passage = max(
            paragraphs, key=lambda p: ("::=" not in p, sum(w in p.lower() for w in words))
        )
        passage = textwrap.shorten(passage, self.valves.passage_length, placeholder="…")
        return {"topic": name, "title": title, "passage": passage}
