"""A project as it was last seen, kept up to date in the store.

A snapshot outlives its session, so only a project's first one reads every file. It belongs to one
process at a time; a second process in the same project gets another, sharing the same contents.
"""

import os
import stat
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from threading import Event

from msgspec import Struct
from msgspec.structs import replace

from treadle.host.sqlite import Lease
from treadle.undo.ignoring import Ignoring
from treadle.undo.store import LARGEST, Store
from treadle.undo.versions import ABSENT, CROWDED, LARGE, MOVED_IN, Change, Version
from treadle.undo.walking import Entry, Index, Sighting, Walker, identity, stamp

_BATCH_PATHS, _BATCH_BYTES = 2000, 16 << 20  # Other processes wait for one batch at most.
_LOOK_AGAIN = 0


class Scope(Struct, frozen=True):
    """What a snapshot covers."""

    root: Path
    home: Path
    max_file: float
    max_total: float
    kept: tuple[Path, ...] = ()


class Snapshot:
    def __init__(self, store: Store, number: int, lease: Lease, scope: Scope, stop: Event) -> None:
        self.id, self.lease = number, lease
        self._store, self._scope = store, scope
        self._index: Index = {}
        self._size = 0
        query = "SELECT path, version, stamp, identity, size FROM paths WHERE snapshot = ?"
        for name, version, *numbers in store.sql.execute(query, [number]):
            self._remember(os.fsdecode(name), Entry(Version.decode(version), *numbers))
        ignoring = Ignoring(scope.root, scope.home, scope.kept)
        self.walker = Walker(scope.root, ignoring, self._index, stop)

    @classmethod
    def claim(cls, store: Store, scope: Scope, stop: Event) -> "Snapshot":
        """One that no process is using, and that holds no unfinished step."""
        root, now = os.fsencode(scope.root), time.time()
        with store.writing():
            query = "SELECT id FROM snapshots WHERE root = ? AND run IS NULL ORDER BY used DESC"
            for (number,) in store.sql.execute(query, [root]).fetchall():
                if (lease := store.lease(number)).take():
                    store.sql.execute("UPDATE snapshots SET used = ? WHERE id = ?", [now, number])
                    break
            else:
                insert = "INSERT INTO snapshots (root, used) VALUES (?, ?)"
                number = store.sql.execute(insert, [root, now]).lastrowid
                (lease := store.lease(number)).take()
        return cls(store, number, lease, scope, stop)

    def close(self) -> None:
        self.walker.close()
        self.lease.release()

    def version(self, path: str) -> Version:
        """What the path held. All that is inside an unknown folder is unknown."""
        folder = os.path.dirname(path)
        if entry := self._index.get(folder, {}).get(path):
            return entry.version
        outer = self.version(folder) if len(folder) > len(str(self._scope.root)) else ABSENT
        return outer if outer.kind == "unknown" else ABSENT

    def left_out(self) -> Iterator[tuple[str, Entry]]:
        for entries in self._index.values():
            yield from (
                (p, entry) for p, entry in entries.items() if entry.version.kind == "unknown"
            )

    def reconsider(self) -> None:
        """Have the next sweep try what did not fit before, since the limits may have changed."""
        for path, entry in list(self.left_out()):
            if entry.version in (LARGE, CROWDED):
                self._remember(path, Entry(entry.version, _LOOK_AGAIN, entry.identity, entry.size))

    def sweep(self, record: Callable[[list[Change]], None] | None = None) -> None:
        """Catch up with the disk. `record` is called in the transaction that absorbs a change."""
        sightings = sorted(self.walker.sightings(), key=_order)
        moved = _moved_in(sightings)
        for batch in _batches(sightings):
            self.walker.check_stop()
            with self._store.writing():
                changes = [self._absorb(each, moved, recording=bool(record)) for each in batch]
                if record:
                    record([change for change in changes if change])

    def save(self, path: str, entry: Entry | None) -> None:
        key = (self.id, os.fsencode(path))
        if entry:
            row = (*key, entry.version.encode(), entry.stamp, entry.identity, entry.size)
            self._store.sql.execute("REPLACE INTO paths VALUES (?, ?, ?, ?, ?, ?)", row)
        else:
            self._store.sql.execute("DELETE FROM paths WHERE snapshot = ? AND path = ?", key)
        self._remember(path, entry)

    def look(self, sighting: Sighting, limit: float) -> Entry | None:
        if (status := sighting.status) is None:
            return None
        # A second write within one tick of the file system's clock would leave the stamp as it is.
        tick = 20_000_000 if status.st_ctime_ns % 10**9 else 2 * 10**9
        is_fresh = time.time_ns() - max(status.st_ctime_ns, status.st_mtime_ns) < tick
        version = sighting.left_out or self._store.capture(sighting.path, limit)
        mark = _LOOK_AGAIN if is_fresh and version.is_stored else stamp(status)
        return None if version == ABSENT else Entry(version, mark, identity(status), status.st_size)

    def _absorb(self, sighting: Sighting, moved: set[str], *, recording: bool) -> Change | None:
        known, status = sighting.known, sighting.status
        limit, room = self._scope.max_file, self._scope.max_total - self._size
        if known and known.version.is_stored:
            if recording:  # The change that takes a file past the limit can still be undone.
                limit = LARGEST if known.size <= limit else known.size
        elif status and stat.S_ISREG(status.st_mode) and room < status.st_size <= limit:
            sighting = replace(sighting, left_out=sighting.left_out or CROWDED)
        entry = self.look(sighting, limit)
        change = self._change(sighting, entry, moved) if recording else None
        self.save(sighting.path, entry)
        return change

    def _change(self, sighting: Sighting, entry: Entry | None, moved: set[str]) -> Change | None:
        path, known = sighting.path, sighting.known
        before, after = self.version(path), entry.version if entry else ABSENT
        if before.kind == "unknown" and entry and (known is None or known.stamp == entry.stamp):
            return None  # Only the ignore rules have changed.
        if before == after and before.kind != "unknown":
            return None
        if (
            before == ABSENT
            and moved
            and not moved.isdisjoint((path, *map(str, Path(path).parents)))
        ):
            before = MOVED_IN
        return Change(path, before, after)

    def _remember(self, path: str, entry: Entry | None) -> None:
        entries = self._index.setdefault(os.path.dirname(path), {})
        if (old := entries.pop(path, None)) and old.version.is_stored:
            self._size -= old.size
        if entry:
            entries[path] = entry
            self._size += entry.size if entry.version.is_stored else 0


def _order(sighting: Sighting) -> tuple[bool, int]:
    """Small files first, so that most fit. A folder comes after all that is inside it."""
    status = sighting.status
    if status and not stat.S_ISDIR(status.st_mode):
        return False, status.st_size
    return True, -len(sighting.path)


def _moved_in(sightings: list[Sighting]) -> set[str]:
    """The new names of what was not covered. To delete them would destroy the only copy."""
    gone = (sighting.known for sighting in sightings if sighting.status is None)
    lost = {known.identity for known in gone if known and known.version.kind == "unknown"}
    return {s.path for s in sightings if lost and s.status and identity(s.status) in lost}


def _batches(sightings: list[Sighting]) -> Iterator[list[Sighting]]:
    batch: list[Sighting] = []
    size = 0
    for sighting in sightings:
        batch.append(sighting)
        size += sighting.status.st_size if sighting.status else 0
        if len(batch) == _BATCH_PATHS or size > _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
