"""Copying JSON-like data at the moment it is sent, since plugins reuse and change their dicts."""

from typing import Any

_DEPTH = 100


class Snapshot:
    """`value` is the copy, `size` its rough length as text, `problem` what JSON would refuse."""

    __slots__ = ("_inside", "problem", "size", "value")

    def __init__(self, value: Any) -> None:
        self.size = 0
        self.problem = ""
        self._inside: set[int] = set()
        self.value = self._copy(value)

    def _copy(self, value: Any) -> Any:
        if isinstance(value, str):
            self.size += len(value)
            return value
        self.size += 8
        if value is None or isinstance(value, int | float):
            return value
        if not isinstance(value, dict | list | tuple):
            self.problem = f"holds a {type(value).__name__}, which JSON cannot carry"
            return value
        if id(value) in self._inside or len(self._inside) > _DEPTH:
            self.problem = "contains itself or nests too deeply"
            return "..."
        self._inside.add(id(value))
        copy: Any
        if isinstance(value, dict):
            copy = {key: self._copy(item) for key, item in value.items()}
        else:
            copy = [self._copy(item) for item in value]
        self._inside.remove(id(value))
        return copy
