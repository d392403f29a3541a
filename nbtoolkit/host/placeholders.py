"""Names that only a real server can honour. They may be imported, stored, named in annotations and
inherited from, as plugins do while they load. Anything that asks them for a value raises."""

from abc import ABCMeta
from collections.abc import Callable, Mapping
from typing import Any, NoReturn, Union

from nbtoolkit.errors import HostOnlyError
from nbtoolkit.host import names


def refuse(name: str) -> NoReturn:
    raise HostOnlyError(
        f"{name} needs the real Open WebUI: the stand-in has no answer for it. Supply one with "
        "unittest.mock.patch, or install open-webui and call nbtoolkit.host.use_real() first."
    )


def _any_schema(*_: object) -> dict[str, str]:
    # Lets pydantic take a placeholder as the type of a field.
    return {"type": "any"}


class Value:
    """An object that exists only on a server."""

    def __init__(self, name: str, complete: bool = False) -> None:
        self._name = name
        self._complete = complete

    def __repr__(self) -> str:
        return f"<{self._name}: needs the real Open WebUI>"

    def __getattr__(self, name: str) -> NoReturn:
        # Debuggers, `typing` and `copy` probe for private names and expect an AttributeError.
        if name.startswith("_") or self._complete:
            raise AttributeError(f"{vars(self).get('_name')} has no attribute {name!r}")
        refuse(f"{self._name}.{name}")

    def _refuse(self, *args: object, **kwargs: object) -> NoReturn:
        refuse(self._name)

    __bool__ = __str__ = __format__ = __int__ = __float__ = __index__ = __fspath__ = _refuse
    __len__ = __iter__ = __aiter__ = __contains__ = __getitem__ = __setitem__ = _refuse
    __enter__ = __exit__ = __aenter__ = __aexit__ = __lt__ = __le__ = __gt__ = __ge__ = _refuse
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = _refuse

    def __eq__(self, other: object) -> bool:
        # `typing` and `inspect` compare with their own markers; a plugin compares with data.
        if isinstance(other, str | bytes | int | float | list | dict):
            self._refuse()
        return self is other

    __hash__ = object.__hash__


class Unknown(Value):
    """A value that may turn out to be a function or a class, as SQLAlchemy's `Base` does."""

    __call__ = Value._refuse
    __get_pydantic_core_schema__ = staticmethod(_any_schema)

    def __mro_entries__(self, bases: object) -> tuple[type]:
        return (_class(self._name, {}, complete=False),)

    def __or__(self, other: Any) -> Any:
        return Union[self, other]  # noqa: UP007

    __ror__ = __or__


class _Open(ABCMeta):
    """For a class whose bases come from another package, so that we cannot list all that it has."""

    def __getattr__(cls, name: str) -> Unknown:
        if name.startswith("_"):
            raise AttributeError(name)
        return Unknown(f"{cls.__module__}.{cls.__name__}.{name}")


def make(module: str, name: str, entry: names.Entry) -> Any:
    dotted = f"{module}.{name}"
    if not isinstance(entry, Mapping):
        return _simple(dotted, entry)
    members, complete = names.members(module, name)
    if "instance" in entry:
        value = Value(dotted, complete)
        fill(value, module, name)
        return value
    if name.endswith(("Error", "Exception")):
        return type(name, (Exception,), {"__module__": module})
    return _class(dotted, members, complete)


def fill(instance: object, module: str, name: str) -> None:
    """Give an object the rest of the host's attributes, so that `hasattr` answers as there."""
    present = dir(instance)
    for member, entry in names.members(module, name)[0].items():
        if member not in present and not member.startswith("__"):
            setattr(instance, member, _simple(f"{module}.{name}.{member}", entry))


def _simple(dotted: str, entry: names.Entry) -> Any:
    if entry in ("def", "async"):
        return function(dotted, entry == "async")
    # The host would make a tool of a callable that a toolkit stores; constants are not callable.
    return Value(dotted) if dotted.rpartition(".")[2].isupper() else Unknown(dotted)


def function(dotted: str, is_async: bool = False) -> Callable[..., Any]:
    def plain(*args: Any, **kwargs: Any) -> Any:
        refuse(dotted)

    async def awaited(*args: Any, **kwargs: Any) -> Any:
        refuse(dotted)

    made = awaited if is_async else plain
    made.__module__, _, made.__name__ = dotted.rpartition(".")
    made.__qualname__ = made.__name__
    return made


def _class(dotted: str, members: Mapping[str, names.Entry], complete: bool) -> type:
    module, _, name = dotted.rpartition(".")
    namespace = {
        member: _simple(f"{dotted}.{member}", entry)
        for member, entry in members.items()
        if not member.startswith("__")
    }
    namespace |= {
        "__module__": module,
        "__init__": function(dotted),
        "__get_pydantic_core_schema__": staticmethod(_any_schema),
    }
    return (type if complete else _Open)(name, (), namespace)
