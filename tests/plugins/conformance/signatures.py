"""
title: Signatures
description: Methods whose specs are hard to get right. None of them is called.
"""

import dataclasses
import datetime
import enum
import functools
import uuid
from typing import Annotated, Any, Dict, List, Literal, Optional, Union

from pydantic import BaseModel, Field
from typing_extensions import TypedDict


class Unit(str, enum.Enum):
    """How to measure."""

    METRIC = "metric"
    IMPERIAL = "imperial"


class Level(enum.IntEnum):
    LOW = 1
    HIGH = 2


class Place(BaseModel):
    """Somewhere on a map."""

    title: str = Field(description="What it is called", min_length=1)
    height: Optional[float] = None
    unit: Unit = Unit.METRIC


class Trip(BaseModel):
    start: Place
    stops: List[Place] = []
    end: Optional[Place] = Field(None, description="Leave out for a round trip")
    notes: Dict[str, Place] = {}


class Tree(BaseModel):
    label: str
    children: List["Tree"] = []


class Hen(BaseModel):
    egg: Optional["Egg"] = None


class Egg(BaseModel):
    hen: Optional[Hen] = None


Hen.model_rebuild()


class Cat(BaseModel):
    kind: Literal["cat"]


class Dog(BaseModel):
    kind: Literal["dog"]
    full_name: str = Field("", alias="fullName")


class Window(TypedDict):
    width: int


@dataclasses.dataclass
class Point:
    x: float
    y: float = 0


def logged(function):
    @functools.wraps(function)
    async def wrapper(*args, **kwargs):
        return await function(*args, **kwargs)

    return wrapper


class Tools:
    def plain(self, text: str, count: int, ratio: float = 0.5, exact: bool = False): ...

    def no_parameters(self): ...

    def no_hints(self, first, second=2, third=None): ...

    def optional(self, a: Optional[int], b: str | None = None, c: Optional[bool] = True): ...

    def unions(self, a: Union[int, str], b: str | int | None = None, c: list[int] | Place = 1): ...

    def choices(self, unit: Unit, level: Level = Level.LOW, other: Optional[Unit] = None): ...

    def literals(
        self, a: Literal["x", "y"], b: Literal[1] = 1, c: Literal["x", 2, None] = None
    ): ...

    def containers(self, a: list, b: dict, c: List[List[int]], d: set[str], e: Dict[str, Any]): ...

    def tuples(self, a: tuple[int, str], b: tuple[Optional[int], ...] = (), c: tuple = (1,)): ...

    def formats(self, day: datetime.date, id: uuid.UUID, raw: bytes, anything: Any = None): ...

    def nested(self, trip: Trip, places: Optional[List[Place]] = None): ...

    def recursive(self, tree: Tree, forest: List[Tree] = []): ...

    def mutually_recursive(self, hen: Hen, egg: Egg): ...

    def tagged(self, pet: Annotated[Union[Cat, Dog], Field(discriminator="kind")]): ...

    def records(self, window: Window, point: Point): ...

    def annotated(self, a: Annotated[int, Field(ge=1, description="Lost")], b: Annotated[str, "x"]):
        """Annotations are stripped."""

    def fields(
        self,
        needed: str = Field(..., description="Has no default"),
        bounded: int = Field(5, ge=1, le=9, description="Has bounds"),
        made: list = Field(default_factory=list),
        empty: Optional[str] = Field(None, title="A title", examples=["a"]),
        extra: str = Field("", json_schema_extra={"enum": ["", "b"]}),
    ): ...

    def fields_documented(self, a: int = Field(5, ge=1, description="Own"), b: str = Field(...)):
        """
        :param a: From the docstring.
        :param b: Also.
        """

    def aliases(self, first: str = Field("a", alias="from"), second: int = Field(alias="in")): ...

    def underscores(self, shown: int, _hidden: int = 0, __user__: dict = {}, tail_: int = 0): ...

    def starred(self, first: int, *args, only: str = "", **kwargs): ...

    def schema_words(self, title: str, type: str, properties: dict, default: int = 0): ...

    def model_words(self, json: str, copy: int, schema: str = "", model_name: str = ""): ...

    def odd_defaults(self, a: dict = {"title": "t"}, b: float = 1e100, c: str = "é\n", d=print): ...

    def doc_rest(self, city: str, days: int = 1, place: Place = None):
        """
        First line.

            Indented, with a blank line before.
        :param city: A city,
            continued here.

            And after a gap.
        :type city: str
        :param days:
            Only on the next line.
        :param place: Overrides the model's own.
        :param missing: Not a parameter.
        :return: Nothing.
        """

    def doc_optional_model(self, place: Optional[Place] = None):
        """:param place: Gives way to the model's own."""

    def doc_google(self, city: str):
        """Look a city up.

        Args:
            city: The city.
        """

    def doc_odd(self, a: int, b: int, c: int):
        """Mentions :return in passing. :param a: Same line.
        :param int b: Typed.
        :param c: First.
        :param c: Second.
        """

    def doc_only_parameters(self, a: int):
        """:param a: No description before it."""

    def doc_blank(self):
        """ """

    @logged
    async def wrapped(self, query: str, __user__: dict = {}):
        """Wrapped.

        :param query: Survives the decorator.
        """

    @functools.lru_cache
    def cached(self, key: str):
        """Cached."""

    @staticmethod
    def static(value: int): ...

    @classmethod
    def of_class(cls, value: int): ...

    @property
    def not_a_tool(self):
        return 1

    def _private(self): ...
