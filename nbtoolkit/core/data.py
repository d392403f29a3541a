"""The users, chats and files of the imagined server, as plain records in the host's shapes.

Calls add the user, the chat and the attachments that they run with. The stand-in `open_webui`
modules serve the same records, and an author may fill or inspect them directly.
"""

import hashlib
import mimetypes
import time
import uuid
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from nbtoolkit.core import limits
from nbtoolkit.errors import ArgumentError

Record = dict[str, Any]

DEFAULT_USER = "admin"
CHAT_ID = "00000000-0000-4000-8000-000000000001"

users: dict[str, Record] = {}
chats: dict[str, Record] = {}
files: dict[str, Record] = {}

_UNSET_USER_FIELDS = (
    "username profile_banner_image_url bio gender date_of_birth timezone presence_state "
    "status_emoji status_message status_expires_at info settings oauth scim"
)


def clear() -> None:
    for table in (users, chats, files):
        table.clear()


def user(id: str = DEFAULT_USER, **fields: Any) -> Record:
    """The user with this id, added if new and updated with `fields`."""
    if id not in users:
        now = int(time.time())
        users[id] = {
            "id": id,
            "email": f"{id}@example.com",
            "role": "admin" if id == DEFAULT_USER else "user",
            "name": id.title(),
            "profile_image_url": "/user.png",
            **dict.fromkeys(_UNSET_USER_FIELDS.split()),
            **dict.fromkeys(("last_active_at", "updated_at", "created_at"), now),
        }
    users[id].update(fields)
    return users[id]


def chat(
    id: str = CHAT_ID,
    messages: list[Record] | None = None,
    *,
    user_id: str = DEFAULT_USER,
    **fields: Any,
) -> Record:
    """The chat with this id, added if new. `messages` replaces its history."""
    now = int(time.time())
    if id not in chats:
        history: Record = {"messages": {}, "currentId": None}
        chats[id] = {
            "id": id,
            "user_id": user_id,
            "title": "New Chat",
            "chat": {"id": id, "title": "New Chat", "history": history, "messages": []},
            "created_at": now,
            "updated_at": now,
            "share_id": None,
            "archived": False,
            "pinned": False,
            "meta": {},
            "folder_id": None,
        }
    record = chats[id]
    record.update(fields, user_id=user_id)
    if messages is not None:
        linked = [{"id": str(uuid.uuid4()), "timestamp": now, **message} for message in messages]
        ids = [None, *(message["id"] for message in linked), None]
        for message, parent, child in zip(linked, ids, ids[2:], strict=False):
            message.update(parentId=parent, childrenIds=[child] if child else [])
        history = {"messages": {m["id"]: m for m in linked}, "currentId": ids[-2]}
        record["chat"].update(history=history, messages=linked)
    return record


def file(path: str | PathLike[str], *, user_id: str = DEFAULT_USER) -> Record:
    """Add a local file as an upload. Only text files get extracted content."""
    location = Path(path).expanduser().absolute()
    try:
        if location.stat().st_size > limits.ATTACHMENT_BYTES:
            limit = limits.ATTACHMENT_BYTES / 1e6
            raise ArgumentError(f"Cannot attach {location}: it is over the limit of {limit:g} MB.")
        content = location.read_bytes()
    except OSError as error:
        raise ArgumentError(f"Cannot attach {location}: {error.strerror}.") from None
    try:
        extracted = {"content": content.decode("utf-8-sig").replace("\r\n", "\n")}
    except UnicodeDecodeError:
        extracted = {}
    id = str(uuid.uuid5(uuid.NAMESPACE_URL, location.as_uri()))
    digest = hashlib.sha256(content).hexdigest()
    now = int(time.time())
    files[id] = {
        "id": id,
        "user_id": user_id,
        "hash": digest,
        "filename": location.name,
        "path": str(location),
        "data": {"status": "completed", **extracted},
        "meta": {
            "name": location.name,
            "content_type": mimetypes.guess_type(location)[0] or "application/octet-stream",
            "size": len(content),
            "file_hash": digest,
            "data": {},
        },
        "created_at": now,
        "updated_at": now,
    }
    return files[id]


def attachment(item: str | PathLike[str] | Mapping[str, Any], user_id: str) -> Record:
    """An entry of `__files__`, as the chat page builds it. A mapping is taken as it is."""
    if isinstance(item, Mapping):
        return dict(item)
    upload = file(item, user_id=user_id)
    return {
        "type": "file",
        "id": upload["id"],
        "name": upload["filename"],
        "size": upload["meta"]["size"],
        "status": "uploaded",
        "url": upload["id"],
        "collection_name": f"file-{upload['id']}",
        "content_type": upload["meta"]["content_type"],
        "file": {"status": True, **upload},
    }
