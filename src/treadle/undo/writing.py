"""Carrying out a plan: first the removals, deepest first, and then the writes."""

import errno
import os
import stat
import sys
from collections import Counter
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from treadle.host import files
from treadle.undo.large_files import LARGE_FROM
from treadle.undo.open_changes import status_of
from treadle.undo.store import Store
from treadle.undo.versions import ABSENT, Cause, Change, Version

_NEW_FILE = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)


class Writing:
    def __init__(self, store: Store, changes: list[Change]) -> None:
        self.left: dict[str, str] = {}
        self.failed = False
        self._store, self._changes = store, changes
        self._folders: set[str] = set()
        self._token = os.urandom(4).hex()

    def write(self) -> list[Change]:
        """Returns the changes that were made."""
        changes = self._changes
        present = [change for change in changes if change.before != ABSENT]
        clearing = [change for change in present if change.before.kind != change.after.kind]
        folders = [change for change in changes if change.after.kind == "folder"]
        stuck: set[str] = set()
        for action, due in (
            (_unlock, present),
            (self._clear, reversed(clearing)),
            (self._put, changes),
            (_set_mode, reversed(folders)),  # Last, since it may forbid writing inside.
        ):
            for change in due:
                try:
                    if change.path not in stuck:
                        action(change)
                except OSError as error:
                    stuck.add(change.path)
                    self._note_failure(change, error)
        return [change for change in changes if change.path not in stuck]

    def _confirm_unchanged(self, change: Change) -> Version:
        """Also keeps a large file, for redo. It is about to lose its name, so a link will do."""
        if not os.path.lexists(change.path):
            return ABSENT
        is_going = change.before.content != change.after.content
        now = self._store.capture(change.path, "link" if is_going else "nothing", float("inf"))
        if now.kind != "folder" and now not in (change.before, change.after, ABSENT):
            raise OSError(errno.EAGAIN, "it was edited just now")
        return now

    def _clear(self, change: Change) -> None:
        self._confirm_unchanged(change)
        os.rmdir(change.path) if change.before.kind == "folder" else os.unlink(change.path)

    def _put(self, change: Change) -> None:
        path, version = change.path, change.after
        if version == ABSENT:
            return
        self._make_folder(path.rpartition(os.sep)[0])
        now = self._confirm_unchanged(change)
        if now == ABSENT and not version.is_stored:
            Path(path).unlink(missing_ok=True)  # A socket.
        if version.kind == "folder":
            Path(path).mkdir(version.mode | 0o700, exist_ok=True)
        elif version.kind == "pipe" and sys.platform != "win32":
            if now.kind != "pipe":
                os.mkfifo(path)
            os.chmod(path, version.mode)
        elif version.kind == "link":
            target = self._store.small(version.content) or b""
            files.put_link(Path(path), os.fsdecode(target))
        elif now != version:
            self._put_file(change, now)

    def _put_file(self, change: Change, now: Version) -> None:
        path, new = change.path, change.after
        is_in_place = now.kind == "file" and self._suits_every_name(change)
        if is_in_place and now.content == new.content:
            os.chmod(path, new.mode)
        elif (data := self._store.small(new.content)) is None or now == ABSENT:
            self._create(path, data, new)
        elif is_in_place and _is_small_and_linked(path) and os.access(path, os.W_OK):
            files.write(Path(path), data)
            os.chmod(path, new.mode)
        else:
            files.put(Path(path), data, new.mode)

    def _create(self, path: str, data: bytes | None, version: Version) -> None:
        """With no sync, since the store still has it. With no `data`, it is a large file."""
        folder, _, name = path.rpartition(os.sep)
        staged = f"{folder}{os.sep}.{name[:40]}.{self._token}{files.TEMPORARY_SUFFIX}"
        try:
            if data is None:
                self._restore_large(path, Path(staged), version)
            else:
                _write_new(staged, data)
            os.chmod(staged, version.mode)
            os.replace(staged, path)
        except OSError:
            Path(staged).unlink(missing_ok=True)
            raise

    def _restore_large(self, path: str, staged: Path, version: Version) -> None:
        large = self._store.large
        if not large.path(version.content).exists():  # Only its mode changes.
            large.keep(path, float("inf"), by_link=True)
        large.restore(version.content, staged)

    def _suits_every_name(self, change: Change) -> bool:
        """A command may have made this name a hard link, whose other names must not change."""
        status = os.lstat(change.path)
        if status.st_nlink == 1 or change.cause == Cause.TOOL:
            return True
        return self._names_by_outcome[status.st_ino, change.after] == status.st_nlink

    @cached_property
    def _names_by_outcome(self) -> Counter[tuple[int, Version]]:
        found = ((status_of(change.path), change.after) for change in self._changes)
        return Counter((status.st_ino, after) for status, after in found if status)

    def _make_folder(self, folder: str) -> None:
        if folder in self._folders or os.path.dirname(folder) == folder:
            return
        self._make_folder(os.path.dirname(folder))
        if (status := status_of(folder)) is None:
            os.mkdir(folder)
        elif not stat.S_ISDIR(status.st_mode):
            kind = "link" if stat.S_ISLNK(status.st_mode) else "file"
            raise OSError(f"a folder above it is now a {kind}")
        self._folders.add(folder)

    def _note_failure(self, change: Change, error: OSError) -> None:
        with suppress(OSError):
            if change.before.kind == "folder" != change.after.kind and os.listdir(change.path):
                if change.after != ABSENT:
                    self.left[change.path] = "a folder with other files is in the way"
                return
        self.left[change.path] = f"cannot write: {error.strerror or error}"
        self.failed = self.failed or bool(error.errno)


def _write_new(path: str, data: bytes) -> None:
    descriptor = os.open(path, _NEW_FILE, 0o600)
    try:
        while data := data[os.write(descriptor, data) :]:
            pass
    finally:
        os.close(descriptor)


def _is_small_and_linked(path: str) -> bool:
    """A large one's other name may be the store's."""
    status = os.lstat(path)
    return status.st_nlink > 1 and status.st_size < LARGE_FROM


def _unlock(change: Change) -> None:
    if change.before.kind == "folder" and change.before.mode & 0o700 != 0o700:
        os.chmod(change.path, change.before.mode | 0o700)


def _set_mode(change: Change) -> None:
    os.chmod(change.path, change.after.mode)
