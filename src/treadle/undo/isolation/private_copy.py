"""The life of a copy: making it, sharing it between processes, and removing it.

A copy that holds anything is removed only on request. One that a killed process left open is
closed when the project's next copy is made.
"""

import os
import shutil
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from treadle.core.errors import UsageError
from treadle.host.git import GitFailed, listed, repository_root
from treadle.host.sqlite import BUSY_SECONDS, Lease
from treadle.undo.coverage import Coverage
from treadle.undo.isolation import aside, migration, origin
from treadle.undo.isolation.base import INDEX, Base, Version
from treadle.undo.isolation.carrying import Applied, Carrier
from treadle.undo.isolation.conflicts import Choice
from treadle.undo.isolation.copying import copy_project
from treadle.undo.isolation.link_dependencies import Relocation
from treadle.undo.isolation.origin import Origin
from treadle.undo.isolation.repository import Repository, Tip, head_of
from treadle.undo.isolation.work import Change, Work, find_work

UNAPPLIED = "changes that are not applied"
_USERS = "users.lock"
_DISPOSABLE, _KEPT = "disposable", "kept"
"""Empty files that mark a copy's folder. It is "kept" while it is closed, and holds something."""


class Closed(Struct):
    held: str = ""
    """What the copy was kept for."""
    packages: list[str] = []
    """Those that went with it, and that the project lacks."""


class PrivateCopy:
    def __init__(self, folder: Path, home: Path, links: list[str]) -> None:
        self._folder, self._home, self._links = folder, home, links
        self._lease = Lease(folder / _USERS)

    @property
    def top(self) -> Path:
        return Path(os.fsdecode(self._origin.top))

    @property
    def copy(self) -> Path:
        return self._folder / "files" / (self.top.name or "root")

    @property
    def root(self) -> Path:
        return self.copy / os.fsdecode(self._origin.inner)

    @property
    def project(self) -> Path:
        return self.top / os.fsdecode(self._origin.inner)

    def open(self, project: Path, max_size: float) -> None:
        self._lease.take(shared=True, seconds=BUSY_SECONDS)
        if (self._folder / origin.FILE_NAME).exists():
            self._origin = Origin.load(self._folder)
            (self._folder / _KEPT).unlink(missing_ok=True)
            return
        self._origin = _origin_for(project, self._home)
        close_abandoned(self._folder.parent, project, self._home, self._links)
        try:
            self._fill(max_size)
        except BaseException:
            self._remove()
            self._lease.release()
            raise

    def close(self) -> Closed:
        """Remove the copy, unless it is in use or something would be lost."""
        try:
            if not self._lease.take():
                return Closed()
            packages = []
            if self.copy.is_dir() and not (self._folder / _DISPOSABLE).exists():
                if held := self._holds(work := self.work()):
                    (self._folder / _KEPT).touch()
                    return Closed(held)
                packages = self.own_packages(work)
            self._remove()
            return Closed(packages=packages)
        finally:
            self._lease.release()

    def close_if_abandoned(self, project: Path | None) -> None:
        """Another project's work is not looked at, since its settings are not known."""
        if not (self._folder / origin.FILE_NAME).exists():  # It is half made.
            if self._lease.take() and not (self._folder / origin.FILE_NAME).exists():
                _remove_tree(self._folder)
            self._lease.release()
            return
        self._origin = Origin.load(self._folder)
        was_left_open = self.project == project and not (self._folder / _KEPT).exists()
        if was_left_open or (self._folder / _DISPOSABLE).exists():
            self.close()

    def set_disposable(self, disposable: bool) -> None:
        """Such a copy goes when it is closed, whatever it holds."""
        mark = self._folder / _DISPOSABLE
        mark.touch() if disposable else mark.unlink(missing_ok=True)

    def note_written(self, paths: list[str]) -> None:
        if not self._origin.written.issuperset(names := list(map(os.fsencode, paths))):
            with self._locked():
                self._origin.written.update(names)
                self._origin.save(self._folder)

    def work(self) -> Work:
        with self._base() as base:
            return self._work(base)

    def own_packages(self, work: Work) -> list[str]:
        """Those that are installed only in the copy."""
        move = Relocation(self.top, self.copy)
        return [name for folder in work.regenerable for name in move.installed(folder)]

    def versions(self) -> Iterator[tuple[str, Version, Version]]:
        """Each changed path's name, and what it held before and holds now."""
        with self._base() as base:
            for change in self._work(base).changes:
                yield change.name, base.get(change.name), Version.at(self.copy / change.name)

    def work_to_apply(self) -> Work:
        """With renames followed, which may change the copy."""
        with self._carrier() as carrier:
            work = self._work(carrier.base)
            is_changed = carrier.follow_renames(work.changes)
            is_changed |= carrier.expose_blocked_folders(work.changes)
            return self._work(carrier.base) if is_changed else work

    def conflicts(self, *, even_if_edited: bool = False) -> list[str]:
        names = [change.name for change in self.work_to_apply().changes]
        with self._carrier() as carrier:
            return [n for n in names if carrier.is_conflict(n, even_if_edited=even_if_edited)]

    def resolve(self, choice: Choice, *, by_agent: bool, even_if_edited: bool) -> list[str]:
        """Returns the names of the paths that it settled."""
        names = self.conflicts(even_if_edited=even_if_edited)
        with self._carrier() as carrier:
            return [name for name in names if carrier.resolve(name, choice, by_agent=by_agent)]

    def apply(self, changes: list[Change], applied: Applied) -> None:
        with self._carrier() as carrier:
            carrier.apply(changes, applied)

    def set_aside(self, names: list[str]) -> Path:
        """Move these paths out of the copy. Returns the folder that now holds them."""
        folder = aside.new_folder(self._home)
        for name in names:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(self.copy / name, folder / name)
        return folder

    def bring_commits(self, *, as_commits: bool) -> list[str]:
        """Returns what to tell the user."""
        with self._locked():
            if not (tips := self._new_tips()):
                return []
            start, overruled = self._origin.commit, set(map(os.fsdecode, self._origin.overruled))
            news = self._repository.bring_home(start, tips, overruled, as_commits=as_commits)
            self._origin.overruled.clear()
            self._origin.settled |= {tip.key for tip in tips}
            self._origin.commit = head_of(self.copy) or self._origin.commit
            self._origin.save(self._folder)
            return news

    @property
    def _repository(self) -> Repository:
        return Repository(self.top, self.copy, f"treadle-{self._folder.name}")

    def _fill(self, max_size: float) -> None:
        shutil.rmtree(self.copy, ignore_errors=True)
        (self._folder / INDEX).unlink(missing_ok=True)
        self.copy.mkdir(parents=True)
        base, repository, commit = Base(self._folder), self._repository, self._origin.commit
        with ThreadPoolExecutor(1) as beside:
            made = beside.submit(repository.create, commit) if self._origin.has_repository else None
            redirected = copy_project(self.top, self.copy, base, self._home, self._links, max_size)
            base.save()
        if made:
            self._origin.settled = frozenset(made.result())
            repository.overlook(redirected)
        self._origin.save(self._folder)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """Another process may have the copy open, as `treadle apply` does."""
        if not self.copy.is_dir():
            raise UsageError(f"The isolated copy in {self.copy} is gone.")
        if not (lease := Lease(self._folder / "base.lock")).take(seconds=BUSY_SECONDS):
            raise UsageError(f"Another process is busy with the copy in {self.copy}.")
        try:
            self._origin = Origin.load(self._folder)
            yield
        finally:
            lease.release()

    @contextmanager
    def _base(self) -> Iterator[Base]:
        with self._locked():
            base = Base(self._folder)
            if not (self._folder / INDEX).exists():
                migration.migrate(self._folder, self.copy, base)
            yield base

    @contextmanager
    def _carrier(self) -> Iterator[Carrier]:
        with self._base() as base:
            yield Carrier(self.top, self.copy, self._home, base, self._origin)
            base.save()
            self._origin.save(self._folder)

    def _work(self, base: Base) -> Work:
        return find_work(self.copy, base, self._origin, self._home, self._links)

    def _new_tips(self) -> list[Tip]:
        if not (self._origin.has_repository and (self.copy / ".git").exists()):
            return []
        return self._repository.new_tips(self._origin.settled | {self._origin.commit})

    def _holds(self, work: Work) -> str:
        try:
            if work.changes or self._new_tips():
                return UNAPPLIED
        except GitFailed:
            return "a state that git cannot read"
        if work.ignored:
            return "ignored files, which are never applied"
        for file in self._folder.parent.glob(f"*/{origin.FILE_NAME}"):
            with suppress(FileNotFoundError, msgspec.DecodeError):
                if Origin.load(file.parent).top == bytes(self.copy):
                    return "the files that another agent's work applies to"
        return ""

    def _remove(self) -> None:
        (self._folder / origin.FILE_NAME).unlink(missing_ok=True)
        is_worktree = self._repository.is_worktree
        _remove_tree(self._folder)
        if is_worktree and self.top.is_dir():
            listed(self.top, "worktree", "remove", "--force", str(self.copy))


def close_abandoned(copies: Path, project: Path | None, home: Path, links: list[str]) -> None:
    """Those that are disposable, and those of `project` that a killed process left."""
    for files in copies.glob("*/files"):
        with suppress(OSError, UsageError, msgspec.DecodeError):
            PrivateCopy(files.parent, home, links).close_if_abandoned(project)


def _origin_for(project: Path, home: Path) -> Origin:
    """The whole repository is copied, unless the project is no part of what it tracks."""
    top = repository_root(project)
    if top and top != project:
        coverage = Coverage(top, home)
        is_left_out = coverage.is_ignored(str(project))
        if is_left_out or not coverage.covers(str(project), is_folder=True):
            top = None
    if top and (commit := head_of(top)):
        return Origin(bytes(top), bytes(project.relative_to(top)), commit)
    is_new_repository = top == project and bool(listed(project, "symbolic-ref", "HEAD"))
    return Origin(bytes(project), b".", "", is_new_repository)


def _remove_tree(folder: Path) -> None:
    """Some tools make their folders read-only."""
    shutil.rmtree(folder, ignore_errors=True)
    if folder.exists():
        for parent, names, _ in os.walk(folder):
            for inner in (Path(parent, name) for name in names):
                with suppress(OSError):
                    if not inner.is_symlink():
                        inner.chmod(0o700)
        shutil.rmtree(folder, ignore_errors=True)
