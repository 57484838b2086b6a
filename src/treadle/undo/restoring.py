"""Making changes to the disk: all is worked out first, and only then written.

- A file is written whole or not at all, and never through a link.
- A folder is removed only if it is empty.
- A file that somebody saves between the planning and the writing is left alone.
"""

import errno
import os
from collections.abc import Collection, Iterable
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

from msgspec import Struct

from treadle.host import files
from treadle.undo.merging import carry
from treadle.undo.store import Missing, Store
from treadle.undo.versions import ABSENT, Cause, Change, Version, chains

OVERLAP = "edited since, and the edits overlap"


class Plan(Struct):
    store: Store
    changes: list[Change] = []
    """From what is on the disk to what will be."""
    merged: set[str] = set()
    left: dict[str, str] = {}
    """Why each of these paths is left alone."""
    failed: bool = False
    """A write failed, so trying again may do more."""
    _planned: dict[str, Version] = {}
    _considered: set[str] = set()
    _names: dict[str, dict[str, list[str]]] = {}

    def add(self, wanted: Iterable[Change], spared: Collection[str] = ()) -> list[Change]:
        """Plan these on top of what is planned, and return what that takes."""
        added = []
        for path, chain in chains(wanted).items():
            self._considered.add(path)
            if (
                path not in spared
                and path not in self.left
                and (change := self._carry(path, chain))
            ):
                self._planned[path] = change.after
                added.append(change)
        self.changes += added
        return added

    def write(self) -> None:
        files.remove_staged(self._considered.difference(self.left))
        net = [chain[0] for chain in chains(self.changes).values()]
        clearing = [c for c in net if c.before != ABSENT and c.before.kind != c.after.kind]
        folders = [change for change in net if change.after.kind == "folder"]
        stuck: set[str] = set()
        for action, changes in (
            (_unlock, net),
            (self._clear, reversed(clearing)),
            (self._put, net),
            (_set_mode, reversed(folders)),  # Last, since it may forbid writing inside.
        ):
            for change in changes:
                try:
                    if change.path not in stuck:
                        action(change)
                except OSError as error:
                    stuck.add(change.path)
                    self._note_failure(change, error)
        self.changes = [change for change in net if change.path not in stuck]

    def _carry(self, path: str, chain: list[Change]) -> Change | None:
        if gap := next((change.gap for change in chain if change.gap), ""):
            chain = list(takewhile(lambda change: not change.gap, chain))
            self.left[path] = f"{'part of its change is ' if chain else ''}not covered: {gap}"
            if not chain:
                return None
        cause = max(change.cause for change in chain)
        current = self._planned.get(path) or self._current(path, exact_case=cause != Cause.TOOL)
        result: Version | None = current
        for change in chain:
            result = result and carry(self.store, change, result)
        if result is None:
            self.left[path] = OVERLAP
            return None
        if result.is_stored and not self.store.has(result.content):
            raise Missing
        if result not in (current, chain[-1].after) or len(chain) > 1:
            self.merged.add(path)
        return None if result == current else Change(path, current, result, cause)

    def _current(self, path: str, *, exact_case: bool) -> Version:
        if not _is_direct(path) or (exact_case and self._is_alias(path)):
            return ABSENT
        return self.store.capture(path)

    def _is_alias(self, path: str) -> bool:
        """Where case does not matter, a file that was renamed still answers to its old name."""
        folder, name = os.path.split(path)
        if folder not in self._names:
            self._names[folder] = _names_by_case(folder)
        names = self._names[folder].get(name.lower())
        is_renamed = names is not None and name not in names
        return is_renamed or (folder != path and self._is_alias(folder))

    def _confirm_unchanged(self, change: Change) -> None:
        now = self.store.capture(change.path)
        if now.kind != "folder" and now not in (change.before, change.after, ABSENT):
            raise OSError(errno.EAGAIN, "it was edited just now")

    def _clear(self, change: Change) -> None:
        self._confirm_unchanged(change)
        os.rmdir(change.path) if change.before.kind == "folder" else os.unlink(change.path)

    def _put(self, change: Change) -> None:
        path, version = Path(change.path), change.after
        if version == ABSENT:
            return
        if not _is_direct(change.path):
            raise OSError("a folder above it is now a link")
        self._confirm_unchanged(change)
        path.parent.mkdir(parents=True, exist_ok=True)
        if version.kind == "folder":
            path.mkdir(version.mode | 0o700, exist_ok=True)
        elif version.kind == "link":
            files.put_link(path, os.fsdecode(self.store.get(version.content)))
        else:
            self._put_file(path, change)

    def _put_file(self, path: Path, change: Change) -> None:
        old, new = change.before, change.after
        if old.kind == "file" and old.content == new.content:
            path.chmod(new.mode)
        elif change.cause == Cause.TOOL and old.mode == new.mode and _has_other_names(path):
            files.write(path, self.store.get(new.content))  # As the tool did, to all of them.
        else:  # A command may have made this name a hard link. Its other names must not change.
            files.put(path, self.store.get(new.content), new.mode)

    def _note_failure(self, change: Change, error: OSError) -> None:
        with suppress(OSError):
            if change.before.kind == "folder" != change.after.kind and os.listdir(change.path):
                if change.after != ABSENT:
                    self.left[change.path] = "a folder with other files is in the way"
                return
        self.left[change.path] = f"cannot write: {error.strerror or error}"
        self.failed = self.failed or bool(error.errno)


def _unlock(change: Change) -> None:
    if change.before.kind == "folder" and change.before.mode & 0o700 != 0o700:
        os.chmod(change.path, change.before.mode | 0o700)


def _set_mode(change: Change) -> None:
    os.chmod(change.path, change.after.mode)


def _names_by_case(folder: str) -> dict[str, list[str]]:
    names: dict[str, list[str]] = {}
    with suppress(OSError):
        for name in os.listdir(folder):
            names.setdefault(name.lower(), []).append(name)
    return names


def _has_other_names(path: Path) -> bool:
    return path.is_file() and path.stat().st_nlink > 1


def _is_direct(path: str) -> bool:
    folder = os.path.dirname(path)
    return os.path.realpath(folder) == folder
