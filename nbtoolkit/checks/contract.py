"""What Open WebUI 0.12.4 calls, and what it passes."""

from nbtoolkit.core.source import Kind

HOOKS: dict[Kind, tuple[str, ...]] = {
    "filter": ("inlet", "request", "stream", "outlet"),
    "pipe": ("pipe",),
    "action": ("action",),
    "event": ("event",),
}

_CHAT = "request user event_emitter event_call"
_IDS = "chat_id message_id oauth_token"
_RESERVED = {
    "tool": f"{_CHAT} {_IDS} id model metadata files messages features",
    "inlet": f"{_CHAT} {_IDS} id model metadata",
    "request": f"{_CHAT} {_IDS} id model metadata features",
    "stream": f"{_CHAT} {_IDS} id model metadata body",
    "outlet": f"{_CHAT} id model metadata",
    "pipe": f"{_CHAT} {_IDS} metadata files session_id task task_body tools",
    "action": f"{_CHAT} id model",
    "event": "request id app event event_id event_name",
}
RESERVED = {
    role: frozenset(f"__{name}__" for name in names.split()) for role, names in _RESERVED.items()
}
ALL_RESERVED = frozenset().union(*RESERVED.values())


def payload_name(hook: str) -> str:
    """The keyword under which a hook gets its first argument."""
    return "event" if hook in ("stream", "event") else "body"
