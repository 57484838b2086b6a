"""A session: a pointer to one entry of the tree, whose path from the root is its history."""

import os
import time
from pathlib import Path

import msgspec

from treadle.core.entries import Entry
from treadle.store.database import Database

_PATH = """
    WITH RECURSIVE path(id, parent, body) AS (
        SELECT id, parent, body FROM entries WHERE id = ?
        UNION ALL
        SELECT entries.id, entries.parent, entries.body
        FROM entries JOIN path ON entries.id = path.parent
    )
    SELECT body FROM path
"""


def new_id() -> str:
    return os.urandom(5).hex()


class Branch:
    """It is stored with its first entry, so a session that was never used leaves no trace."""

    def __init__(
        self, database: Database, folder: Path, session_id: str = "", head: int | None = None
    ) -> None:
        self.id = session_id or new_id()
        self.head = head
        self._database = database
        self._folder = os.fsencode(folder)

    @classmethod
    def latest(cls, database: Database, folder: Path) -> "Branch | None":
        query = "SELECT id, head FROM sessions WHERE folder = ? ORDER BY updated DESC LIMIT 1"
        with database.transaction() as sql:
            row = sql.execute(query, [os.fsencode(folder)]).fetchone()
        return cls(database, folder, *row) if row else None

    def entries(self) -> list[Entry]:
        decode = msgspec.json.Decoder(Entry).decode
        with self._database.transaction() as sql:
            return [decode(body) for (body,) in sql.execute(_PATH, [self.head])][::-1]

    def append(self, entry: Entry) -> None:
        now, session_id = time.time(), self.id
        with self._database.transaction(write=True) as sql:
            stored = sql.execute("SELECT head FROM sessions WHERE id = ?", [self.id]).fetchone()
            if stored and stored[0] != self.head:  # Another process moved it: fork, never mix.
                session_id = new_id()
            head = sql.execute(
                "INSERT INTO entries (parent, session, time, body) VALUES (?, ?, ?, ?)",
                [self.head, session_id, now, msgspec.json.encode(entry)],
            ).lastrowid
            sql.execute(
                "INSERT INTO sessions (id, folder, head, updated) VALUES (?, ?, ?, ?)"
                " ON CONFLICT DO UPDATE SET head = excluded.head, updated = excluded.updated",
                [session_id, self._folder, head, now],
            )
        self.id, self.head = session_id, head
