"""Opening and closing the database, and its format."""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import msgspec

from treadle.core.errors import Halted
from treadle.core.secrets import remember
from treadle.host.files import private_folder

FILE_NAME = "sessions.db"
BUSY_SECONDS = 30
LOG_LIMIT = 512 << 10  # Opening reads the whole write-ahead log, so it must stay short.

# The format's version is the number of migrations applied. Once released, one never changes.
MIGRATIONS = (
    """
    CREATE TABLE entries (
        id INTEGER PRIMARY KEY,
        parent INTEGER REFERENCES entries,
        time REAL NOT NULL,
        body BLOB NOT NULL
    );
    CREATE TABLE sessions (
        id TEXT PRIMARY KEY,
        folder BLOB NOT NULL,
        head INTEGER REFERENCES entries,
        name TEXT NOT NULL,
        title TEXT NOT NULL,
        turns INTEGER NOT NULL,
        listed INTEGER NOT NULL,
        parent TEXT,
        updated REAL NOT NULL
    ) WITHOUT ROWID;
    CREATE TABLE tips (
        session TEXT NOT NULL REFERENCES sessions,
        entry INTEGER NOT NULL REFERENCES entries,
        PRIMARY KEY (session, entry)
    ) WITHOUT ROWID;
    CREATE TABLE exposed (key TEXT PRIMARY KEY) WITHOUT ROWID
    """,
)


class StoreError(Halted):
    """History cannot be read or saved. Nothing may go on unrecorded."""


class Database:
    def __init__(self, home: Path) -> None:
        self.path = home / FILE_NAME
        self._connection: sqlite3.Connection | None = None

    def exists(self) -> bool:
        return self._connection is not None or self.path.exists()

    @contextmanager
    def transaction(self, *, write: bool = False) -> Iterator[sqlite3.Connection]:
        try:
            self._connection = connection = self._connection or self._open()
            with connection:
                connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                yield connection
        except (sqlite3.Error, OSError, msgspec.DecodeError) as error:
            raise StoreError(f"Cannot use the session history in {self.path}: {error}.") from None

    def remember_keys(self) -> None:
        """Make `core.secrets` know each key that has got into an entry."""
        if self.exists():
            with self.transaction() as sql:
                for (key,) in sql.execute("SELECT key FROM exposed"):
                    remember(key)

    def close(self) -> None:
        """Whatever was stored is on the disk itself when this returns."""
        connection, self._connection = self._connection, None
        if connection:
            with closing(connection), suppress(sqlite3.Error, OSError):
                self._close_keeping_log(connection)

    def _close_keeping_log(self, connection: sqlite3.Connection) -> None:
        """The last to close would merge the log and delete it, which costs each run four syncs.

        A reader cannot do that, so while the log is short one is left to close last.
        """
        with open(f"{self.path}-wal", "r+b") as log:
            if connection.total_changes:
                os.fsync(log.fileno())
            if os.fstat(log.fileno()).st_size > LOG_LIMIT:
                return
        with closing(sqlite3.connect(f"{self.path.as_uri()}?mode=ro", uri=True)) as reader:
            reader.execute("PRAGMA user_version")
            connection.close()

    def _open(self) -> sqlite3.Connection:
        private_folder(self.path.parent)
        if not self.path.exists():
            self.path.touch(mode=0o600)  # SQLite gives its other files the same mode.
        connection = sqlite3.connect(self.path, timeout=BUSY_SECONDS, isolation_level=None)
        # With WAL this survives any crash of the process, and a power cut cannot corrupt it.
        connection.execute("PRAGMA synchronous = NORMAL")
        if self._version(connection) < len(MIGRATIONS):
            _use_wal(connection)
            with connection:
                connection.execute("BEGIN IMMEDIATE")
                for migration in MIGRATIONS[self._version(connection) :]:
                    for statement in migration.split(";"):
                        connection.execute(statement)
                connection.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")
        return connection

    def _version(self, connection: sqlite3.Connection) -> int:
        version: int = connection.execute("PRAGMA user_version").fetchone()[0]
        if version > len(MIGRATIONS):
            raise StoreError(f"{self.path} was written by a newer Treadle. Upgrade to open it.")
        return version


def _use_wal(connection: sqlite3.Connection) -> None:
    """SQLite does not wait for this lock, and two first runs may both want it."""
    deadline = time.monotonic() + BUSY_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
