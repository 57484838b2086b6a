"""The paths that are being changed. Each one's old version is stored, and its new one is awaited.

How it works:

- A path is opened before a tool or a command changes it. That is stored at once, for a crash.
- It is closed as soon as the change is seen to be over: the file differs, and nobody has it open
  for writing. So what the user saves a moment later is not taken for part of a slow command.
- A path that is written again and again waits twice as long each time, so a log is not stored once
  for each line.
"""

import os
import stat
import sys
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress

from msgspec import Struct

from treadle.undo.large_files import LARGE_FROM
from treadle.undo.log import Log, Step
from treadle.undo.store import Keep, Store
from treadle.undo.versions import ABSENT, LARGE, Cause, Change, Version

_BATCH = 500  # Other processes wait for one batch at most.
_FIRST_PATIENCE = 0.02
_EMPTY_SECONDS = 0.05  # A new file has its name an instant before it counts as open.
_FAILED_SECONDS = 1.0  # A call that has had no effect by then has failed, or only read.
_EARLY_TRIES = 3  # How many of the next system calls look whether a change is over.
_BURST = 20  # After so many paths in a row, they wait to be closed together.

_Look = tuple[int, int, int, int] | None


class TooLarge(Exception):
    def __init__(self, path: str) -> None:
        self.path = path


class _Open(Struct):
    row: int
    before: Version
    cause: Cause
    first_look: _Look
    look: _Look = None
    """What it looked like when it was last about to change."""
    since: float = 0
    steps: set[Step] = set()
    """The calls that touched it, and have not ended."""
    is_declared: bool = False
    """A tool named it. Nothing says when that writes, so it stays open while the tool runs."""


class OpenChanges:
    def __init__(
        self, store: Store, slot: int, limit: float, is_ignored: Callable[[str], bool]
    ) -> None:
        self.paths: dict[str, _Open] = {}
        self.step = Step("", 0)
        """The latest, which gets the changes."""
        self._store, self._log, self._slot = store, Log(store), slot
        self._limit, self._is_ignored = limit, is_ignored
        self._patience: dict[str, float] = {}
        self._recent: dict[str, int] = {}
        self._burst = 0

    @property
    def has_recent(self) -> bool:
        return bool(self._recent)

    def open(
        self,
        paths: Sequence[str],
        step: Step | None,
        cause: Cause,
        keep: Keep,
        at_any_size: Collection[str] | None = None,
    ) -> None:
        """With no `step`, a job is writing. With `at_any_size`, others may raise `TooLarge`."""
        statuses = {path: status_of(path) for path in paths}
        large = self._keep_large(statuses, keep, at_any_size)
        for batch in _batches([path for path in paths if path not in self.paths]):
            with self._store.writing():
                for path in batch:
                    before = large.get(path) or version_now(self._store, path)
                    own = self._cause(path, cause, by_job=step is None)
                    row = self._log.open(self.step, self._slot, path, before, own)
                    self.paths[path] = _Open(row, before, own, _look(statuses[path]))
        for path, status in statuses.items():
            opened = self.paths[path]
            opened.cause = max(opened.cause, self._cause(path, cause, by_job=step is None))
            opened.look, opened.since = _look(status), time.monotonic()
            opened.steps |= {step} if step else set()
            opened.is_declared |= at_any_size is None and step is not None
        self._burst += len(paths)
        if self._burst <= _BURST:
            self._recent |= dict.fromkeys(paths, _EARLY_TRIES)

    def begin_step(self, step: Step) -> None:
        self.step, self._patience, self._burst = step, {}, 0

    def settle(self, *, only_recent: bool) -> None:
        """Close the paths whose change is over."""
        paths = list(self._recent if only_recent else self.paths)
        over = [path for path in paths if path in self.paths and self._is_over(path)]
        for path in over:
            self._patience[path] = 2 * self._patience.get(path, 0) or _FIRST_PATIENCE
        self.close(over)
        if not only_recent and not over:
            self._burst = 0
        self._recent = {p: n - 1 for p, n in self._recent.items() if n > 1 and p in self.paths}

    def release(self, step: Step | None, *, has_jobs: bool) -> None:
        """The call has ended. What a job may still write is closed as it is, and opened again."""
        for opened in self.paths.values():
            opened.steps -= {step}
        free = [path for path, opened in self.paths.items() if not opened.steps]
        going_on = [path for path in free if has_jobs and self._may_go_on(path)]
        for path in going_on:
            self.paths[path].cause = self._cause(path, self.paths[path].cause, by_job=True)
        # A job's database is not copied for each call, nor when it has not changed.
        waiting = {
            path
            for path in going_on
            if (step and self.paths[path].cause == Cause.OFFERED) or not self._has_changed(path)
        }
        self.close([path for path in free if path not in waiting])
        self.open([path for path in going_on if path not in waiting], None, Cause.COMMAND, "copy")

    def close_undeclared(self, paths: Sequence[str], *, only_offered: bool) -> None:
        """So that the change that comes next is a change of its own."""
        found = ((path, self.paths.get(path)) for path in paths)
        due = [(path, opened) for path, opened in found if opened and not opened.is_declared]
        self.close([path for path, each in due if each.cause == Cause.OFFERED or not only_offered])

    def close(self, paths: Sequence[str]) -> None:
        large = {p: version_now(self._store, p) for p in paths if _is_large(status_of(p))}
        for batch in _batches(paths):
            with self._store.writing():
                changes = []
                for path in batch:
                    opened = self.paths.pop(path)
                    after = large.get(path) or version_now(self._store, path)
                    self._log.remove(opened.row)
                    changes.append(Change(path, opened.before, after, opened.cause))
                self._log.add(self.step, [each for each in changes if each.before != each.after])

    def _keep_large(
        self,
        statuses: dict[str, os.stat_result | None],
        keep: Keep,
        at_any_size: Collection[str] | None,
    ) -> dict[str, Version]:
        """Outside any transaction, since it may take seconds."""
        versions = {}
        for path, status in statuses.items():
            if status and _is_large(status):
                is_shared = keep == "copy" and status.st_nlink > 1
                is_kept = not is_shared or self._store.large.part_from(status, self._limit)
                if path not in self.paths:
                    is_live = status.st_size <= self._limit and is_open_for_writing(path, status)
                    how: Keep = "copy" if is_live else keep  # A link would go on changing.
                    versions[path] = self._store.capture(path, how, self._limit)
                is_lost = not is_kept or versions.get(path) == LARGE
                if is_lost and at_any_size is not None and path not in at_any_size:
                    raise TooLarge(path)
        return versions

    def _cause(self, path: str, cause: Cause, *, by_job: bool) -> Cause:
        return Cause.OFFERED if by_job and self._is_ignored(path) else cause

    def _is_over(self, path: str) -> bool:
        opened = self.paths[path]
        age = time.monotonic() - opened.since
        if opened.is_declared or opened.cause == Cause.OFFERED or age < self._patience.get(path, 0):
            return False
        status = status_of(path)
        is_empty = status is not None and stat.S_ISREG(status.st_mode) and status.st_size == 0
        if _is_large(status) or (is_empty and opened.look is None and age < _EMPTY_SECONDS):
            return False
        has_ended = _look(status) != opened.look or age > _FAILED_SECONDS
        return has_ended and is_open_for_writing(path, status) is False

    def _may_go_on(self, path: str) -> bool:
        is_due = time.monotonic() - self.paths[path].since < _FAILED_SECONDS
        is_open = is_open_for_writing(path, status_of(path))
        return bool(is_open) or (is_due and _look(status_of(path)) == self.paths[path].look)

    def _has_changed(self, path: str) -> bool:
        return _look(status_of(path)) != self.paths[path].first_look


def status_of(path: str) -> os.stat_result | None:
    try:
        return os.lstat(path)
    except OSError:
        return None


def version_now(store: Store, path: str) -> Version:
    """A folder above it may have become a link, and what that leads to is not this path."""
    version, folder = store.capture(path, "nothing"), os.path.dirname(path)
    return version if version == ABSENT or os.path.realpath(folder) == folder else ABSENT


def is_open_for_writing(path: str, status: os.stat_result | None) -> bool | None:
    """By any process; None if that cannot be told. Only such a file is refused a read lease."""
    if status is None or not stat.S_ISREG(status.st_mode):
        return False
    if sys.platform == "linux":
        import fcntl
        import signal

        with suppress(OSError):
            descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW)
            try:
                # A writer that comes meanwhile signals us, and the usual signal would be fatal.
                fcntl.fcntl(descriptor, fcntl.F_SETSIG, signal.SIGURG)
                fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_RDLCK)
            except BlockingIOError:
                return True
            finally:
                os.close(descriptor)
            return False
    return None


def _is_large(status: os.stat_result | None) -> bool:
    return status is not None and status.st_size >= LARGE_FROM and stat.S_ISREG(status.st_mode)


def _look(status: os.stat_result | None) -> _Look:
    if status is None:
        return None
    if stat.S_ISDIR(status.st_mode):
        return status.st_ino, status.st_mode, 0, 0
    return status.st_ino, status.st_mode, status.st_size, status.st_mtime_ns


def _batches(paths: Sequence[str]) -> Iterator[Sequence[str]]:
    return (paths[start : start + _BATCH] for start in range(0, len(paths), _BATCH))
