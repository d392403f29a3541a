"""A Jupyter workbench for Open WebUI plugins."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from nbtoolkit.api import chain, check, gather, last_run, load, load_all, loads, shut_down
    from nbtoolkit.chat.conversation import Chat
    from nbtoolkit.chat.endpoint import Endpoint
    from nbtoolkit.chat.reply import Reply
    from nbtoolkit.chat.scripted import ScriptedModel, ToolCall
    from nbtoolkit.chat.trials import Case, trials
    from nbtoolkit.core import data
    from nbtoolkit.core.dialogs import CANCEL, DECLINE, DISCONNECT, TIMEOUT
    from nbtoolkit.core.findings import Finding
    from nbtoolkit.core.run import Run
    from nbtoolkit.deploy import backups, export, forget_valves, pull, push, rollback, save_valves
    from nbtoolkit.errors import (
        ArgumentError,
        DialogError,
        HostOnlyError,
        LimitError,
        LoadError,
        ModelError,
        NbtoolkitError,
        ValveError,
    )
    from nbtoolkit.toolkit import Toolkit

# Names load on first use, because pytest imports this package in every project.
_EXPORTS = {
    "api": "chain check gather last_run load load_all loads shut_down",
    "chat.conversation": "Chat",
    "chat.endpoint": "Endpoint",
    "chat.reply": "Reply",
    "chat.scripted": "ScriptedModel ToolCall",
    "chat.trials": "Case trials",
    "core.dialogs": "CANCEL DECLINE DISCONNECT TIMEOUT",
    "core.findings": "Finding",
    "core.run": "Run",
    "deploy": "backups export forget_valves pull push rollback save_valves",
    "errors": "ArgumentError DialogError HostOnlyError LimitError LoadError ModelError "
    "NbtoolkitError ValveError",
    "toolkit": "Toolkit",
}
_PACKAGES = {"data": "core.data", "deploy": "deploy", "host": "host"}
_MODULES = {name: module for module, names in _EXPORTS.items() for name in names.split()}


def __getattr__(name: str) -> Any:
    if name in _PACKAGES:
        return import_module(f"nbtoolkit.{_PACKAGES[name]}")
    if name not in _MODULES:
        raise AttributeError(f"module 'nbtoolkit' has no attribute {name!r}")
    return getattr(import_module(f"nbtoolkit.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted([*_MODULES, *_PACKAGES])


def load_ipython_extension(shell: Any) -> None:
    from nbtoolkit.notebook.extension import register

    register(shell)
