"""Where undo keeps things: one SQLite file of contents, snapshots and changes, and `large_files`.

A content is stored in the same transaction as the row that names it, so that pruning by another
process cannot come between them.
"""

import errno
import os
import stat
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from hashlib import sha256
from io import FileIO
from pathlib import Path
from typing import Literal

from treadle.core.errors import TreadleError
from treadle.host.sqlite import Lease, connect, pragma, writing
from treadle.undo import suspending
from treadle.undo.large_files import LARGE_FROM, READ_WHOLE, LargeFiles, digest_of
from treadle.undo.versions import ABSENT, LARGE, UNREADABLE, Version

FILE_NAME = "undo.db"
LARGEST = READ_WHOLE
_NOTHING_THERE = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP)

Keep = Literal["copy", "link", "nothing"]
"""What to keep of a large file. A link will do if the file is about to lose its name."""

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
    """
    ALTER TABLE snapshots ADD COLUMN busy INTEGER NOT NULL DEFAULT 1;
    CREATE INDEX open_changes ON changes (open_in) WHERE open_in NOT NULL
    """,
)


class Missing(TreadleError):
    def __init__(self) -> None:
        super().__init__(
            "The snapshot is missing: it was pruned, or made on another machine."
            " Nothing was changed."
        )


class Damaged(TreadleError):
    def __init__(self) -> None:
        super().__init__("A saved copy in undo's store is damaged.")


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.large = LargeFiles(folder / "files")
        self.sql = connect(folder / FILE_NAME, MIGRATIONS)
        self.sql.execute("PRAGMA journal_size_limit = 4000000")

    def close(self) -> None:
        self.sql.close()

    @contextmanager
    def writing(self) -> Iterator[None]:
        with suspending.postponed(), writing(self.sql):
            yield

    def lease(self, name: object) -> Lease:
        return Lease(self.folder / f"{name}.lock")

    def size(self) -> int:
        pages = pragma(self.sql, "page_count") - pragma(self.sql, "freelist_count")
        return pages * pragma(self.sql, "page_size") + self.large.size()

    def capture(self, path: str, keep: Keep = "copy", limit: float = LARGEST) -> Version:
        """What is at `path` now, with its content stored. A symbolic link is never followed.

        `limit` is the most that is copied of a large file.
        """
        try:
            status = os.lstat(path)
            mode = stat.S_IMODE(status.st_mode)
            if stat.S_ISDIR(status.st_mode):
                return Version("folder", mode)
            if stat.S_ISLNK(status.st_mode):
                return Version("link", 0, self.put(os.fsencode(os.readlink(path))))
            if not stat.S_ISREG(status.st_mode):
                return Version("pipe", mode) if stat.S_ISFIFO(status.st_mode) else ABSENT
            if status.st_size < LARGE_FROM:
                with _opened(path, mode) as file:
                    return Version("file", mode, self.put(file.readall()))
            if keep == "nothing":
                return Version("file", mode, digest_of(path))
            may_change = status.st_nlink > 1 and status.st_size <= limit  # By its other name.
            digest = self.large.keep(path, limit, by_link=keep == "link" and not may_change)
            return Version("file", mode, digest) if digest else LARGE
        except OSError as error:
            return ABSENT if error.errno in _NOTHING_THERE else UNREADABLE

    def put(self, data: bytes) -> str:
        """This also mends a damaged copy."""
        digest = sha256(data).hexdigest()
        with suppress(Damaged):
            if self.small(digest) == data:
                return digest
        self.sql.execute("REPLACE INTO contents VALUES (?, ?)", [digest, zlib.compress(data, 1)])
        return digest

    def small(self, digest: str) -> bytes | None:
        """A content that is in the database itself."""
        row = self.sql.execute("SELECT data FROM contents WHERE digest = ?", [digest]).fetchone()
        try:
            return None if row is None else zlib.decompress(row[0])
        except (zlib.error, TypeError):
            raise Damaged from None

    def bytes_of(self, version: Version) -> bytes | None:
        """Of a small file whose copy is whole."""
        with suppress(Damaged):
            return self.small(version.content) if version.kind == "file" else None
        return None

    def require(self, digest: str) -> None:
        """Raise unless the content can be restored."""
        if self.small(digest) is None:
            if not self.large.path(digest).exists():
                raise Missing
            if not self.large.is_intact(digest):
                raise Damaged


def _opened(path: str, mode: int) -> FileIO:
    """Even if its owner may not read it, as after `chmod 0`."""
    try:
        return FileIO(path)
    except PermissionError:
        if mode & stat.S_IRUSR:
            raise
    os.chmod(path, mode | stat.S_IRUSR)
    try:
        return FileIO(path)
    finally:
        os.chmod(path, mode)
