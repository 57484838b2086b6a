"""Marking a session as in use, for as long as this process lives.

The lock is SQLite's, on an empty file: it works on every system and ends with its process.
A claim only decides who keeps the id. Entries never mix even without one (`store.branch`).
"""

import sqlite3
from contextlib import suppress
from pathlib import Path

from treadle.host.files import private_folder


class Claim:
    def __init__(self, home: Path) -> None:
        self._folder = home / "open"
        self._session_id = ""
        self._lock: sqlite3.Connection | None = None

    def take(self, session_id: str) -> bool:
        """Give up any other session for this one. False if someone else has it."""
        if session_id == self._session_id:
            return True
        self.release()
        try:
            self._lock = _lock(private_folder(self._folder) / session_id)
        except (sqlite3.Error, OSError) as error:
            if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
                return False
        self._session_id = session_id
        return True

    def release(self) -> None:
        if self._lock:
            self._lock.close()
            with suppress(OSError):
                (self._folder / self._session_id).unlink()
        self._session_id, self._lock = "", None


def _lock(path: Path) -> sqlite3.Connection:
    if not path.exists():
        path.touch(mode=0o600)
    connection = sqlite3.connect(path, timeout=0, isolation_level=None)
    try:
        connection.execute("PRAGMA journal_mode = OFF")
        connection.execute("BEGIN EXCLUSIVE")
    except sqlite3.Error:
        connection.close()
        raise
    return connection
