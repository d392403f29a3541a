"""
title: Results
description: Returns each kind of value, and reports the arguments that reach it.
"""

import datetime
import enum
import json
from typing import Literal, Optional

from pydantic import BaseModel, Field
from starlette.responses import HTMLResponse

PIXEL = (
    "data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGP438AAAAQBAYDFKhhd"
    "AAAAAElFTkSuQmCC"
)


class Place(BaseModel):
    name: str


class Unit(enum.Enum):
    METRIC = "metric"


def page(status=200):
    return HTMLResponse("<p>é</p>", status, {"Content-Disposition": "inline"})


def fail(error):
    raise error


VALUES = {
    "text": lambda: " Grüße\n",
    "empty_text": lambda: "",
    "none": lambda: None,
    "zero": lambda: 0,
    "false": lambda: False,
    "float": lambda: 1e16,
    "bytes": lambda: b"raw",
    "set": lambda: {1},
    "dict": lambda: {"é": [1, None], 2: {"nan": float("nan")}},
    "empty_dict": dict,
    "list": lambda: [1, "two", (3,)],
    "empty_list": list,
    "tuple": lambda: ("a", "b"),
    "empty_tuple": lambda: (),
    "model": lambda: Place(name="Oslo"),
    "model_in_list": lambda: [Place(name="Oslo")],
    "date": lambda: datetime.date(2020, 1, 2),
    "date_in_dict": lambda: {"day": datetime.date(2020, 1, 2)},
    "generator": lambda: (item for item in "ab"),
    "raises": lambda: fail(ValueError("no such city")),
    "raises_key": lambda: fail(KeyError("city")),
    "raises_silently": lambda: fail(RuntimeError()),
    "error_text": lambda: "  ERROR: no",
    "traceback_text": lambda: "Traceback of a river",
    "error_key": lambda: {"error": {"code": 1}},
    "error_key_empty": lambda: {"error": "", "ok": True},
    "error_number": lambda: {"error": 404},
    "status_failed": lambda: {"status": " Failed"},
    "not_ok": lambda: {"ok": False},
    "not_ok_with_message": lambda: {"success": False, "message": "no"},
    "error_as_json_text": lambda: '"{\\"error\\": \\"no\\"}"',
    "page": page,
    "page_302": lambda: page(302),
    "page_404": lambda: page(404),
    "page_500": lambda: page(500),
    "page_not_inline": lambda: HTMLResponse("<p>é</p>"),
    "page_with_text": lambda: (page(), "Shown."),
    "page_with_list": lambda: (page(), [1]),
    "page_with_number": lambda: (page(), 1),
    "page_404_with_text": lambda: (page(404), "Shown."),
    "image": lambda: PIXEL,
    "image_in_dict": lambda: {"chart": PIXEL, "rows": 2},
    "images_in_list": lambda: [PIXEL, "caption", [PIXEL]],
    "image_in_text": lambda: f"![]({PIXEL})",
    "data_in_list": lambda: ["data:text/plain,hello", "kept"],
}


class Gives:
    async def give(self, name: str):
        return VALUES[name]()

    def fetch_url(self, url: str):
        return "A page. " * 70


class Everything(Gives):
    async def give_lazily(self):
        yield "never"

    def echo(
        self,
        text: str = "",
        count: int = 0,
        maybe_count: Optional[int] = None,
        maybe_text: str | None = None,
        either: int | str = 0,
        ratio: float = 0,
        flag: bool = False,
        items: list[int] = [],
        choice: Literal["a", "b"] = "a",
        unit: Unit = None,
        place: Place = None,
        unhinted=None,
        _hidden: int = 0,
    ):
        return repr({name: value for name, value in locals().items() if value and name != "self"})

    def needs(self, city: str):
        return city

    def field_default(self, days: int = Field(5)):
        return type(days).__name__

    def takes_all(self, first: int = 0, **kwargs):
        return repr((first, kwargs))

    def query_chat_files(self):
        first = {"source": "a.txt", "file_id": "f1", "content": "One.", "distance": 0.5}
        return json.dumps([first, {"note_id": "n1", "type": "note"}, {**first, "content": "Two."}])

    def view_file(self):
        return {"id": "f1", "filename": "notes.txt", "content": "Some notes."}
