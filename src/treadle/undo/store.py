"""Where undo keeps things: one SQLite file of contents, snapshots and changes.

A content is stored in the same transaction as the row that names it, so that pruning by another
process cannot come between them.
"""

import os
import sqlite3
import stat
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path

from treadle.core.errors import TreadleError
from treadle.host.files import private_folder
from treadle.undo.lease import Lease
from treadle.undo.versions import ABSENT, LARGE, SPECIAL, UNREADABLE, Version

FILE_NAME = "undo.db"
BUSY_SECONDS = 30
LARGEST = 500 << 20  # A content is held in memory, and SQLite refuses twice this.

# The format's version is the number of migrations applied. Once released, one never changes.
MIGRATIONS = (
    """
    CREATE TABLE contents (digest TEXT PRIMARY KEY, data BLOB NOT NULL);
    CREATE TABLE snapshots (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        root BLOB NOT NULL,
        used REAL NOT NULL,
        run TEXT,
        step INTEGER,
        sweeping INTEGER NOT NULL DEFAULT 0
    );
    CREATE TABLE paths (
        snapshot INTEGER NOT NULL,
        path BLOB NOT NULL,
        version TEXT NOT NULL,
        stamp INTEGER NOT NULL,
        identity INTEGER NOT NULL,
        size INTEGER NOT NULL,
        PRIMARY KEY (snapshot, path)
    ) WITHOUT ROWID;
    CREATE TABLE runs (
        id TEXT PRIMARY KEY,
        used REAL NOT NULL,
        steps INTEGER NOT NULL,
        level INTEGER NOT NULL,
        refs BLOB NOT NULL DEFAULT x''
    ) WITHOUT ROWID;
    CREATE TABLE changes (
        id INTEGER PRIMARY KEY,
        run TEXT NOT NULL,
        step INTEGER NOT NULL,
        path BLOB NOT NULL,
        before TEXT NOT NULL,
        after TEXT NOT NULL,
        uncertain INTEGER NOT NULL,
        open_in INTEGER
    );
    CREATE INDEX changes_by_run ON changes (run)
    """,
)


class Missing(TreadleError):
    def __init__(self) -> None:
        super().__init__(
            "The snapshot is missing: it was pruned, or made on another machine."
            " Nothing was changed."
        )


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = private_folder(folder)
        path = folder / FILE_NAME
        if not path.exists():
            path.touch(mode=0o600)
        self.sql = sqlite3.connect(path, BUSY_SECONDS, isolation_level=None)
        self.sql.execute("PRAGMA synchronous = NORMAL")
        self.sql.execute("PRAGMA journal_size_limit = 4000000")
        if self._version() < len(MIGRATIONS):
            self._migrate()

    def close(self) -> None:
        self.sql.close()

    @contextmanager
    def writing(self) -> Iterator[None]:
        with self.sql:
            self.sql.execute("BEGIN IMMEDIATE")
            yield

    def lease(self, name: object) -> Lease:
        return Lease(self.folder / f"{name}.lock")

    def size(self) -> int:
        pages, free, page_size = map(self._pragma, ("page_count", "freelist_count", "page_size"))
        return (pages - free) * page_size

    def capture(self, path: str, limit: float = LARGEST) -> Version:
        """What is at `path` now, with its content stored. A link is never followed."""
        try:
            status = os.lstat(path)
            mode = stat.S_IMODE(status.st_mode)
            if stat.S_ISDIR(status.st_mode):
                return Version("folder", mode)
            if stat.S_ISLNK(status.st_mode):
                return Version("link", 0, self.put(os.fsencode(os.readlink(path))))
            if not stat.S_ISREG(status.st_mode):
                return SPECIAL
            if status.st_size > min(limit, LARGEST):
                return LARGE
            with open(path, "rb", buffering=0) as file:
                return Version("file", mode, self.put(file.readall()))
        except (FileNotFoundError, NotADirectoryError):
            return ABSENT
        except OSError:
            return UNREADABLE

    def put(self, data: bytes) -> str:
        digest = sha256(data).hexdigest()
        if not self.has(digest):
            self.sql.execute("INSERT INTO contents VALUES (?, ?)", [digest, zlib.compress(data, 1)])
        return digest

    def has(self, digest: str) -> bool:
        return bool(
            self.sql.execute("SELECT 1 FROM contents WHERE digest = ?", [digest]).fetchone()
        )

    def get(self, digest: str) -> bytes:
        row = self.sql.execute("SELECT data FROM contents WHERE digest = ?", [digest]).fetchone()
        if row is None:
            raise Missing
        return zlib.decompress(row[0])

    def _migrate(self) -> None:
        lease = self.lease("format")  # SQLite does not wait for the lock that WAL needs.
        lease.take(seconds=BUSY_SECONDS)
        try:
            self.sql.execute("PRAGMA auto_vacuum = INCREMENTAL")
            self.sql.execute("PRAGMA journal_mode = WAL")
            with self.writing():
                for migration in MIGRATIONS[self._version() :]:
                    for statement in migration.split(";"):
                        self.sql.execute(statement)
                self.sql.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")
        finally:
            lease.release()

    def _version(self) -> int:
        version = self._pragma("user_version")
        if version > len(MIGRATIONS):
            raise TreadleError(f"{self.folder} was written by a newer Treadle. Upgrade to use it.")
        return version

    def _pragma(self, name: str) -> int:
        return int(self.sql.execute(f"PRAGMA {name}").fetchone()[0])
