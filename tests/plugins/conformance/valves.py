"""
title: valves
description: Toolkits that report the valves that they run with.
"""

from typing import Literal, Optional

from pydantic import BaseModel, Field, field_validator


class Reports:
    class Valves(BaseModel):
        limit: int = Field(3, ge=1)
        ratio: float = 0.5
        on: bool = False
        unit: Literal["c", "f"] = "c"
        note: Optional[str] = "default"
        tags: list[str] = []
        loud: str = ""

        @field_validator("loud")
        @classmethod
        def upper(cls, value):
            return value.upper()

    class UserValves(BaseModel):
        colour: str = "red"
        size: Optional[int] = 1

    def __init__(self):
        self.valves = self.Valves()
        self.limit_at_start = self.valves.limit

    def report(self, __user__):
        return repr((getattr(self, "valves", None), __user__.get("valves"), self.limit_at_start))


class NeverAssigns(Reports):
    def __init__(self):
        self.limit_at_start = None


class SetsInInit(Reports):
    def __init__(self):
        self.valves = self.Valves(limit=9)
        self.limit_at_start = self.valves.limit


class Aliased(Reports):
    class Valves(BaseModel):
        limit: int = Field(3, alias="LIMIT")
