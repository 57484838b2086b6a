"""Where undo keeps things: one SQLite file of contents, snapshots and changes.

A content is stored in the same transaction as the row that names it, so that pruning by another
process cannot come between them.
"""

import os
import stat
import zlib
from contextlib import AbstractContextManager
from hashlib import sha256
from pathlib import Path

from treadle.core.errors import TreadleError
from treadle.host.sqlite import Lease, connect, pragma, writing
from treadle.undo.versions import ABSENT, LARGE, SPECIAL, UNREADABLE, Version

FILE_NAME = "undo.db"
LARGEST = 500 << 20  # A content is held in memory, and SQLite refuses twice this.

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
        cause INTEGER NOT NULL,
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
        self.folder = folder
        self.sql = connect(folder / FILE_NAME, MIGRATIONS)
        self.sql.execute("PRAGMA journal_size_limit = 4000000")

    def close(self) -> None:
        self.sql.close()

    def writing(self) -> AbstractContextManager[None]:
        return writing(self.sql)

    def lease(self, name: object) -> Lease:
        return Lease(self.folder / f"{name}.lock")

    def size(self) -> int:
        pages = pragma(self.sql, "page_count") - pragma(self.sql, "freelist_count")
        return pages * pragma(self.sql, "page_size")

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
