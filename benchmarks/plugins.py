"""Generated plugins of any size. `edition` makes each round's text new, so that no cache helps."""

_HINTS = ["int", "Optional[str]", "list[str]", "float", "Literal['a', 'b']", "Place", "bool"]
_VALVES = [
    ("str", "'text'", ""),
    ("int", "3", "ge=0, "),
    ("float", "0.5", "le=1, "),
    ("bool", "True", ""),
    ("Literal['a', 'b', 'c']", "'a'", ""),
    ("Optional[str]", "None", ""),
]
_PRELUDE = """from typing import Literal, Optional
from pydantic import BaseModel, Field
class Place(BaseModel):
    name: str
"""


def toolkit(edition: int, methods: int = 1, valves: int = 1, lines: int = 0) -> str:
    """Hints recur, as in real toolkits, but no two methods are alike."""
    fields = "".join(
        f"        valve_{i}: {hint} = Field({default}, {bounds}description='Setting number {i}.')\n"
        for i in range(valves)
        for hint, default, bounds in [_VALVES[i % len(_VALVES)]]
    )
    tools = "".join(
        f"""
    async def find_{i}(
        self, query: str, first_{i}: {_HINTS[i % 7]} = None, second_{i}: {_HINTS[i % 5]} = None,
        limit: int = {i}, __user__: dict = {{}}
    ) -> str:
        '''Find things of kind {i}, in edition {edition}.

        :param query: What to look for among kind {i}.
        :param limit: How many at most.
        '''
        return query
"""
        for i in range(methods)
    )
    helpers = "".join(
        f"def helper_{i}(items):\n    kept = [item for item in items if item != {i}]\n"
        f"    if not kept:\n        return {{'count': 0}}\n    return {{'count': len(kept)}}\n"
        for i in range(lines // 5)
    )
    start = "    def __init__(self):\n        self.valves = self.Valves()\n"
    return f"{_PRELUDE}{helpers}class Tools:\n    class Valves(BaseModel):\n{fields}{start}{tools}"


EMITTER = """
import asyncio

class Tools:
    async def mixed(self, count: int, __event_emitter__=None) -> str:
        for n in range(count):
            if n % 25 == 0:
                data = {"source": {"name": f"s{n}", "id": str(n)}, "document": ["A passage."]}
                await __event_emitter__({"type": "citation", "data": data})
            elif n % 6 == 0:
                await __event_emitter__({"type": "status", "data": {"description": f"Step {n}"}})
            else:
                text = "a *b* " + "\\n\\n" * (n % 20 == 1)
                await __event_emitter__({"type": "message", "data": {"content": text}})
        return "All sent."

    async def slowly(self, opening: str, piece: str, count: int, __event_emitter__=None) -> str:
        await __event_emitter__({"type": "message", "data": {"content": opening}})
        for n in range(count):
            await __event_emitter__({"type": "message", "data": {"content": piece.format(n)}})
            await asyncio.sleep(0.005)
        return "All sent."
"""
