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
        self._held: tuple[Path, sqlite3.Connection] | None = None

    def take(self, session_id: str) -> bool:
        """Give up any other session for this one. False if someone else has it."""
        path = self._folder / session_id
        if self._held and self._held[0] == path:
            return True
        self.release()
        try:
            private_folder(self._folder)
            self._held = path, _lock(path)
        except (sqlite3.Error, OSError) as error:
            return getattr(error, "sqlite_errorcode", None) != sqlite3.SQLITE_BUSY
        return True

    def release(self) -> None:
        if self._held:
            (path, connection), self._held = self._held, None
            connection.close()
            with suppress(OSError):
                path.unlink()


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
