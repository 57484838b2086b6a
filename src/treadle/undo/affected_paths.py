"""Which paths a command's system call is about to change."""

import os
import stat
import time
from collections.abc import Iterator

from treadle.core.shell import FileOperation
from treadle.undo import repositories
from treadle.undo.coverage import Coverage
from treadle.undo.open_changes import status_of


class AffectedPaths:
    def __init__(self, root: str, coverage: Coverage) -> None:
        self.written: set[str] = set()
        """What file tools wrote. It stays covered wherever it is."""
        self._root, self._coverage = root, coverage
        self._crossed: set[str] = set()
        """The uncovered names of what moved across the border of what is covered."""
        self._names: dict[int, list[str]] | None = None
        self._run_started = 0.0

    def begin_run(self) -> None:
        self._run_started, self._crossed = time.time(), set()
        self._coverage.begin_run()

    def begin_step(self) -> None:
        self._names = None

    def concerns(self, operation: FileOperation) -> bool:
        """Quick, since a package manager comes here for every file."""
        source = operation.source
        return self._covers(operation.path) or (bool(source) and self._covers(source))

    def by(self, operation: FileOperation) -> list[str]:
        kind, path, source = operation.kind, operation.path, operation.source
        if kind in ("link", "rename", "exchange"):
            self._note_name(source, path)
        if kind in ("rename", "exchange"):
            if self._covers(path):
                self._coverage.reconsider(path)
            back = self._moved(path, source) if kind == "exchange" else ()
            return list(dict.fromkeys([*self._moved(source, path), *back]))
        is_folder = kind in ("mkdir", "rmdir") or (kind == "mode" and os.path.isdir(path))
        if not self._covers(path, is_folder=is_folder):
            return []
        self._coverage.reconsider(path)
        return self.names_of(path) if kind in ("write", "mode") else [path]

    def names_of(self, path: str) -> list[str]:
        """With its hard links in the project, which a write changes too."""
        status = status_of(path)
        is_linked = status and status.st_nlink > 1 and stat.S_ISREG(status.st_mode)
        if not status or not is_linked or repositories.folder_of(path):
            return [path]
        if self._names is None:
            self._names = {}
            for entry in self._files(self._root):
                self._names.setdefault(entry.inode(), []).append(entry.path)
        others = ((name, status_of(name)) for name in self._names.get(status.st_ino, ()))
        return list(
            {path, *(name for name, now in others if now and os.path.samestat(now, status))}
        )

    def _covers(self, path: str, *, is_folder: bool = False) -> bool:
        is_extra = path in self.written or path in self._crossed
        return is_extra or self._coverage.covers(path, is_folder=is_folder)

    def _note_name(self, source: str, path: str) -> None:
        if self._names is not None and (status := status_of(source)):
            self._names.setdefault(status.st_ino, []).append(path)
            if stat.S_ISDIR(status.st_mode):
                self._names = None

    def _moved(self, source: str, target: str, *, is_old: bool | None = None) -> Iterator[str]:
        """Both names of all that moves. What is older than the run must go back, from anywhere."""
        status = status_of(source)
        is_folder = status is not None and stat.S_ISDIR(status.st_mode)
        if is_old is None:
            is_old = status is not None and status.st_ctime < self._run_started
        arrives = self._covers(target, is_folder=is_folder)
        leaves = self._covers(source, is_folder=is_folder)
        if is_old and arrives != leaves and target.startswith(self._root + os.sep):
            self._crossed.add(source if arrives else target)
            arrives = leaves = True
        yield from [source] * leaves + [target] * arrives
        for entry in _entries(source) if is_folder and (leaves or arrives) else ():
            yield from self._moved(entry.path, os.path.join(target, entry.name), is_old=is_old)

    def _files(self, folder: str) -> Iterator[os.DirEntry[str]]:
        for entry in _entries(folder):
            if not entry.is_dir(follow_symlinks=False):
                yield entry
            elif entry.name != ".git" and self._covers(entry.path, is_folder=True):
                yield from self._files(entry.path)


def _entries(folder: str) -> list[os.DirEntry[str]]:
    try:
        return list(os.scandir(folder))
    except OSError:
        return []
