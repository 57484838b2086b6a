"""Finding stored sessions."""

import os
from contextlib import closing
from pathlib import Path
from typing import Any

from msgspec import Struct

from treadle.core.errors import UsageError
from treadle.core.text import well_formed
from treadle.history.store.database import Database

LATEST = "latest"
_SELECT = "SELECT id, folder, head, name, title, turns, listed, parent, updated FROM sessions"


class Saved(Struct, frozen=True):
    """A row of the `sessions` table."""

    id: str
    folder: Path
    head: int | None = None
    name: str = ""
    title: str = ""
    """The start of its first prompt."""
    turns: int = 0
    listed: bool = False
    """False for a sub-agent's session, and for one in which nothing was ever run."""
    parent: str | None = None
    """The session whose sub-agent this one was."""
    updated: float = 0

    @property
    def label(self) -> str:
        return self.name or self.title or "(no prompt)"


def listed(database: Database, folder: Path | None, limit: int = -1) -> list[Saved]:
    """The sessions of a folder, or of all. The latest comes first."""
    condition = "listed AND (?1 IS NULL OR folder = ?1) ORDER BY updated DESC LIMIT ?2"
    return _select(database, condition, folder and os.fsencode(folder), limit)


def children_since(database: Database, folder: Path, entry: int) -> list[Saved]:
    """The folder's sub-agents that have stored a later entry than this one."""
    condition = "parent IS NOT NULL AND folder = ? AND head > ?"
    return _select(database, condition, os.fsencode(folder), entry)


def by_id(database: Database, session_id: str) -> Saved | None:
    return next(iter(_select(database, "id = ?", session_id)), None)


def find(database: Database, folder: Path, wanted: str) -> Saved:
    """`wanted` is "latest", an id, a name or the start of an id."""
    if wanted == LATEST:
        if latest := listed(database, folder, 1):
            return latest[0]
        raise UsageError(f"There is no session in {folder} yet.")
    word = well_formed(wanted).strip().casefold()
    if saved := by_id(database, word):
        return saved
    everywhere = listed(database, None) if word else []
    named = [saved for saved in everywhere if saved.name.casefold() == word]
    here = [saved for saved in named if saved.folder == folder]
    found = here or named or [saved for saved in everywhere if saved.id.startswith(word)]
    if not found:
        raise UsageError(f"There is no session {wanted!r}. `treadle sessions` lists them.")
    if len(found) > 1:
        ids = ", ".join(saved.id for saved in found[:5]) + (", …" if found[5:] else "")
        raise UsageError(f"{wanted!r} fits {len(found)} sessions: {ids}.")
    return found[0]


def folder_of(home: Path, wanted: str) -> Path:
    """Where the session that `wanted` means, in the working folder, was run."""
    with closing(Database(home)) as database:
        return find(database, Path.cwd().resolve(), wanted).folder


def _select(database: Database, condition: str, *values: Any) -> list[Saved]:
    if not database.exists():
        return []
    with database.transaction() as sql:
        rows = sql.execute(f"{_SELECT} WHERE {condition}", values).fetchall()
    folders = {folder: Path(os.fsdecode(folder)) for folder in {row[1] for row in rows}}
    return [Saved(session_id, folders[folder], *rest) for session_id, folder, *rest in rows]
