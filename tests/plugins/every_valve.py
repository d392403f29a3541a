"""
title: Every Valve
author: nbtoolkit
author_url: https://example.com/author
git_url: https://example.com/source
version: 1.2.3
description: One valve of each kind.
"""

import datetime
from enum import Enum
from typing import Callable, Literal, Optional

from pydantic import BaseModel, ConfigDict, Field, SecretStr, model_validator


class Speed(Enum):
    SLOW = "slow"
    FAST = "fast"


class Proxy(BaseModel):
    host: str = "localhost"
    port: int = Field(8080, le=65535)
    password: str = ""


class Opaque:
    pass


def control(kind, **more):
    return {"input": {"type": kind, **more}}


class Tools:
    class Valves(BaseModel):
        model_config = ConfigDict(arbitrary_types_allowed=True)

        city: str = Field("Oslo", description="A **city**; see [a map](https://example.com/map).")
        low: int = Field(1, ge=0)
        high: int = Field(10, le=100)
        ratio: float = 0.5
        loud: bool = False
        unit: Literal["C", "F"] = "C"
        speed: Speed = Speed.SLOW
        limit: Optional[int] = None
        strict: Optional[bool] = None
        tags: list[str] = ["a"]
        headers: dict[str, str] = {}
        proxy: Proxy = Proxy()
        since: datetime.date = datetime.date(2020, 1, 1)
        odd: Optional[Opaque] = None
        hook: Optional[Callable] = None
        pin: str = Field("", json_schema_extra=control("password"))
        api_key: str = ""
        wrapped: SecretStr = SecretStr("")
        max_tokens: int = 12345678
        tint: str = Field("", json_schema_extra=control("color"))
        level: str = Field(
            "info",
            json_schema_extra=control(
                "select",
                options=[{"value": "info", "label": "Normal"}, {"value": "debug", "label": "All"}],
            ),
        )
        sides: list[str] = Field([], json_schema_extra=control("multiselect", options=["N", "S"]))
        engine: str = Field("", json_schema_extra=control("select", options="engines"))
        broken: str = Field("", json_schema_extra=control("select", options="failing"))

        @classmethod
        def engines(cls):
            return ["steam", "diesel"]

        @classmethod
        def failing(cls):
            raise RuntimeError("the list is down")

        @model_validator(mode="after")
        def ordered(self):
            if self.low > self.high:
                raise ValueError("low must not exceed high")
            return self

    class UserValves(BaseModel):
        space: str = Field("", json_schema_extra=control("select", options="spaces"))
        nickname: str = "friend"

        @classmethod
        def spaces(cls, __user__=None):
            return [f"{__user__['id']}-home"]

    def __init__(self):
        self.valves = self.Valves()

    def read(self, name: str = "city") -> str:
        """
        Give one valve's value.

        :param name: The valve.
        """
        return repr(getattr(self.valves, name))

    def greet(self, __user__: dict) -> str:
        """Greet the user."""
        return f"Hello, {__user__['valves'].nickname}"

    async def leak(self, __event_emitter__=None) -> str:
        """Put the secrets everywhere that a careless plugin might."""
        valves = self.valves
        text = f"{valves.pin} {valves.api_key} {valves.wrapped.get_secret_value()} {valves.headers}"
        print(text, valves.proxy)
        citation = {"source": {"name": text}, "document": [text]}
        await __event_emitter__({"type": "status", "data": {"description": text, "done": True}})
        await __event_emitter__({"type": "citation", "data": citation})
        await __event_emitter__({"type": "embeds", "data": {"embeds": [f"<p>{text}</p>"]}})
        for letter in text:
            await __event_emitter__({"type": "message", "data": {"content": letter}})
        return text

    def fail(self) -> str:
        """Fail with a secret in the message."""
        raise RuntimeError(f"https://example.com/?key={self.valves.api_key}")
