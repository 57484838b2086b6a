"""A lock that ends with its process, however that ends. SQLite has one on every platform."""

import sqlite3
from pathlib import Path


class Lease:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._connection: sqlite3.Connection | None = None

    def take(self, *, shared: bool = False, seconds: float = 0) -> bool:
        self.release()
        connection = sqlite3.connect(
            self.path, seconds, isolation_level=None, check_same_thread=False
        )
        try:
            connection.execute("PRAGMA journal_mode = OFF")
            connection.execute("BEGIN" if shared else "BEGIN EXCLUSIVE")
            connection.execute("SELECT * FROM sqlite_master")
        except sqlite3.OperationalError as error:
            connection.close()
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise
            return False
        self._connection = connection
        return True

    def release(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None
