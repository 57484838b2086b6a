"""Telling the agent's changes from everyone else's.

- A change is the agent's if it happens during one of its steps: a file tool's to the paths that it
  declared, and a command's or a job's to any path.
- What a step needs for its undoing is stored before it starts. If its process dies, the next one
  to come to the project finishes the record.
"""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event

from msgspec import Struct
from msgspec.structs import replace

from treadle.host.files import remove_staged
from treadle.undo import refs
from treadle.undo.log import Log, Step
from treadle.undo.pruning import prune
from treadle.undo.snapshot import Scope, Snapshot
from treadle.undo.store import Store
from treadle.undo.versions import CROWDED, LARGE, LATE, Cause, Change

QUICK_SECONDS = 0.5  # A person is very unlikely to save a file during so short a command.
BEAT_SECONDS = 2
_GRACE_SECONDS = 5 * BEAT_SECONDS


class _Open(Struct, frozen=True):
    paths: set[str]
    cause: Cause
    started: float

    @property
    def cause_by_now(self) -> Cause:
        is_slow = self.cause == Cause.COMMAND and time.monotonic() - self.started > QUICK_SECONDS
        return Cause.UNCERTAIN if is_slow else self.cause


class Tracker:
    def __init__(self, store: Store, scope: Scope, cap: float, stop: Event) -> None:
        self._store, self._log = store, Log(store)
        self._scope, self._cap, self._stop = scope, cap, stop
        self._snapshot: Snapshot | None = None
        self._swept = False
        self._open: dict[Step, _Open] = {}
        self._written: set[str] = set()
        self._run_with_refs = ""

    def prepare(self) -> list[str]:
        """Take the first snapshot, and return the paths that the limits leave out of it."""
        with self._using() as snapshot:
            if not self._swept:
                snapshot.reconsider()
                snapshot.sweep()
                prune(self._store, self._cap, keep="")
                self._swept = True
            return [
                path for path, entry in snapshot.left_out() if entry.version in (LARGE, CROWDED)
            ]

    def begin(self, step: Step, writes: Sequence[str], cause: Cause) -> None:
        """Anything but a file tool may change more than its `writes`, so the project is swept."""
        with self._using() as snapshot:
            sweeps, started = cause != Cause.TOOL, time.monotonic()
            if sweeps or self._sweeping:
                self._sweep(snapshot)
            self._written.update(writes)
            paths = {place for path in writes for place in _with_missing_folders(path)}
            if sweeps:
                paths |= self._kept_covered(snapshot)
            heads = self._refs(step.run) if sweeps else b""
            self._open[step] = _Open(paths, cause, started)
            self.beat()
            with self._store.writing():
                self._log.start(step, heads)
                versions = {path: self._store.capture(path) for path in paths}
                self._log.add(step, (Change(p, v, v) for p, v in versions.items()), snapshot.id)
                self._mark(snapshot)

    def finish(self, step: Step) -> None:
        if step not in self._open:
            return
        with self._using() as snapshot:
            if self._sweeping:
                self._sweep(snapshot)
            cause = self._open.pop(step).cause_by_now
            with self._store.writing():
                self._log.add(step, self._close(step.run, snapshot.id, step.number, cause))
                self._mark(snapshot)
            prune(self._store, self._cap, step.run)

    def beat(self) -> None:
        """Note that the process still lives, which bounds what a crash can be blamed for."""
        if snapshot := self._snapshot:
            with suppress(OSError):
                os.utime(snapshot.lease.path)

    def recover(self) -> set[str]:
        """Finish the steps of dead processes. Returns the runs that live ones are in."""
        query = "SELECT id, run FROM snapshots WHERE root = ? AND run NOT NULL"
        live = set()
        for number, run in self._store.sql.execute(
            query, [os.fsencode(self._scope.root)]
        ).fetchall():
            if (lease := self._store.lease(number)).take():
                snapshot = Snapshot(self._store, number, lease, self._scope, self._stop)
                try:
                    self._recover(snapshot)
                finally:
                    snapshot.close()
            else:
                live.add(run)
        return live

    def close(self) -> None:
        if self._snapshot:
            self._snapshot.close()
        self._snapshot, self._swept, self._open = None, False, {}

    @contextmanager
    def _using(self) -> Iterator[Snapshot]:
        try:
            if self._snapshot is None:
                self.recover()
                self._snapshot = Snapshot.claim(self._store, self._scope, self._stop)
            yield self._snapshot
        except BaseException:
            self.close()  # Memory may now be ahead of the store, so go on as after a crash.
            raise

    @property
    def _sweeping(self) -> bool:
        return any(each.cause != Cause.TOOL for each in self._open.values())

    def _sweep(self, snapshot: Snapshot) -> None:
        def record(changes: list[Change]) -> None:
            cause = max(each.cause_by_now for each in self._open.values())
            others = (replace(c, cause=cause) for c in changes if c.path not in held)
            self._log.add(next(reversed(self._open)), others)

        held = {path for each in self._open.values() for path in each.paths}
        snapshot.sweep(record if self._sweeping else None)

    def _kept_covered(self, snapshot: Snapshot) -> set[str]:
        """What file tools once wrote stays covered, though a sweep would not see it."""
        being_written = (each.paths for each in self._open.values() if each.cause == Cause.TOOL)
        return {
            path
            for path in self._written.difference(*being_written)
            if not (
                snapshot.version(path).is_stored and Path(path).is_relative_to(self._scope.root)
            )
        }

    def _refs(self, run: str) -> bytes:
        is_first, self._run_with_refs = self._run_with_refs != run, run
        return refs.read(self._scope.root) if is_first else b""

    def _mark(self, snapshot: Snapshot) -> None:
        step = next(reversed(self._open), None)
        self._store.sql.execute(
            "UPDATE snapshots SET run = ?, step = ?, sweeping = ? WHERE id = ?",
            [step and step.run, step and step.number, self._sweeping, snapshot.id],
        )

    def _close(self, run: str, snapshot: int, step: int | None, cause: Cause) -> list[Change]:
        opened = self._log.take_open(run, snapshot, step)
        changes = (Change(path, old, self._store.capture(path), cause) for path, old in opened)
        return [change for change in changes if change.before != change.after]

    def _recover(self, snapshot: Snapshot) -> None:
        query = "SELECT run, step, sweeping FROM snapshots WHERE id = ? AND run NOT NULL"
        if not (row := self._store.sql.execute(query, [snapshot.id]).fetchone()):
            return
        step, deadline = Step(*row[:2]), snapshot.lease.path.stat().st_mtime + _GRACE_SECONDS

        def record(changes: list[Change]) -> None:
            self._log.add(step, [_after_crash(change, deadline) for change in changes])

        if row[2]:
            snapshot.sweep(record)
        with self._store.writing():
            query = "SELECT path FROM changes WHERE run = ? AND open_in = ?"
            rows = self._store.sql.execute(query, [step.run, snapshot.id])
            remove_staged(os.fsdecode(path) for (path,) in rows)
            record(self._close(step.run, snapshot.id, None, Cause.UNCERTAIN))
            self._store.sql.execute("UPDATE snapshots SET run = NULL WHERE id = ?", [snapshot.id])


def _with_missing_folders(path: str) -> Iterator[str]:
    yield path
    if not os.path.lexists(folder := os.path.dirname(path)) and folder != path:
        yield from _with_missing_folders(folder)


def _after_crash(change: Change, deadline: float) -> Change:
    with suppress(OSError):
        if change.after.is_stored and os.lstat(change.path).st_ctime > deadline:
            change = replace(change, after=LATE)
    return replace(change, cause=Cause.UNCERTAIN)
