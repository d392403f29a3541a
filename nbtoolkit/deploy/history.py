"""Numbered copies of what pushes and rollbacks have replaced on a server. None is ever pruned."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, NamedTuple

from nbtoolkit.deploy.compare import digest
from nbtoolkit.deploy.errors import ServerError
from nbtoolkit.deploy.server import Copy, Section, address
from nbtoolkit.store import files


class ValveChange(NamedTuple):
    before: dict[str, Any]
    names: list[str]


class Backup(files.Document):
    """A server's copy of a plugin, as it was before one change."""

    number: int
    url: str
    section: Section
    id: str
    time: str
    reason: Literal["push", "rollback"]
    # The SHA-256 digest of the code that took its place.
    replaced_by: str
    name: str
    meta: dict[str, Any]
    content: str
    # Only if the change also set valves.
    valves: dict[str, Any] | None = None
    # Which of them it changed. If that is not known, all count.
    changed_valves: list[str] | None = None

    def valves_restored(self, present: dict[str, Any]) -> dict[str, Any]:
        """Undo this change alone: a key that somebody has rotated since must stay."""
        earlier = self.valves or {}
        names = {*present, *earlier} if self.changed_valves is None else set(self.changed_valves)
        kept = {name: value for name, value in present.items() if name not in names}
        return kept | {name: value for name, value in earlier.items() if name in names}

    @property
    def path(self) -> Path:
        return _folder(self.url, self.section, self.id) / f"{self.number}.json"

    def __str__(self) -> str:
        lines, extra = len(self.content.splitlines()), " and valves" * (self.valves is not None)
        return f"{self.number}: {lines} lines{extra}, replaced by a {self.reason} at {self.time}"

    def __repr__(self) -> str:
        return f"<backup of {self.id} {self}>"


def numbers(url: str, section: Section, id: str) -> list[int]:
    names = (file.stem for file in _folder(url, section, id).glob("*.json"))
    return sorted(int(name) for name in names if name.isdecimal())


def read(url: str, section: Section, id: str, number: int | None = None) -> Backup | None:
    """One backup; by default the newest."""
    number = max(numbers(url, section, id), default=0) if number is None else number
    return files.read(_folder(url, section, id) / f"{number}.json", Backup)


@contextmanager
def keeping(
    url: str,
    copy: Copy,
    new_content: str,
    reason: Literal["push", "rollback"],
    valves: ValveChange | None,
) -> Iterator[Backup]:
    """Around a change to `copy`, which is on disk before the change begins."""
    with files.locked(_folder(url, copy.section, copy.id)):
        backup = Backup(
            number=max(numbers(url, copy.section, copy.id), default=0) + 1,
            url=url,
            section=copy.section,
            id=copy.id,
            time=datetime.now(UTC).isoformat(timespec="seconds"),
            reason=reason,
            replaced_by=digest(new_content),
            name=copy.name,
            meta=copy.meta,
            content=copy.content,
            valves=valves.before if valves else None,
            changed_valves=valves.names if valves else None,
        )
        files.write(backup.path, backup)
    try:
        yield backup
    except ServerError as error:
        # Only a refusal proves that nothing was replaced. After a timeout the backup stays.
        if error.status is not None and 400 <= error.status < 500:
            backup.path.unlink()
        raise


def _folder(url: str, section: Section, id: str) -> Path:
    return files.home() / "backups" / files.name_for(id, address(url, section, id))
