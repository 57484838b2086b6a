"""Carrying a copy's changes into the project, and the project's side of a conflict into the copy.

- A file is written whole or not at all, and never through a link.
- The base moves forward only for what arrived, so all else stays pending.
"""

import errno
import os
import shutil
import stat
from contextlib import suppress
from functools import cache
from pathlib import Path

from msgspec import Struct

from treadle.host import files
from treadle.undo.ignoring import Ignoring
from treadle.undo.isolation import aside
from treadle.undo.isolation.base import ABSENT, FOLDER, Base, Version, is_direct
from treadle.undo.isolation.conflicts import Choice, Merge, Side, has_markers, without_markers
from treadle.undo.isolation.copying import walk
from treadle.undo.isolation.origin import Origin
from treadle.undo.isolation.renames import NewFiles
from treadle.undo.isolation.work import Change

_OVERLAP = "edited since, and the edits overlap"
_WHOLE = "edited since, and a deleted or binary file can only take a side"
_MARKED = "it still has conflict markers"


class Applied(Struct):
    changes: set[Change] = set()
    merged: set[str] = set()
    left: dict[str, str] = {}
    """Why each of these paths was left alone."""
    beaten: dict[tuple[str, Side], Path | None] = {}
    """Where each version is kept that gave way to a newer edit on the other side."""


class Carrier(Struct):
    """It changes its base and origin, which the caller saves."""

    _top: Path
    _copy: Path
    _home: Path
    base: Base
    _origin: Origin

    def apply(self, changes: list[Change], applied: Applied) -> None:
        """What changes its kind is removed first, from the inside out."""
        for change in reversed(changes):
            if change.before not in (ABSENT.kind, change.after):
                self._carry(change, applied, clearing=True)
        for change in changes:
            if change.name not in applied.left and change.after != ABSENT.kind:
                self._carry(change, applied, clearing=False)

    def follow_renames(self, changes: list[Change]) -> bool:
        """Where one side renamed a file that the other edited, join the two in the copy.

        True if it changed the copy.
        """
        new_in_copy = NewFiles(self._copy, (c.name for c in changes if c.before == ABSENT.kind))
        new_in_project = cache(self._new_in_project)
        followed = False
        for change in (each for each in changes if each.before == stat.S_IFREG):
            with suppress(OSError):  # It stays a conflict.
                if change.after == ABSENT.kind:
                    followed |= self._edit_renamed(change.name, new_in_copy)
                elif change.after == stat.S_IFREG and not os.path.lexists(self._top / change.name):
                    followed |= self._rename_edited(change.name, new_in_project())
        return followed

    def expose_blocked_folders(self, changes: list[Change]) -> bool:
        """A folder with work in it becomes a conflict, if the project has a file in its place.

        True if there was one.
        """
        folders = {folder for c in changes if c.after for folder in Path(c.name).parents[:-1]}
        blocked = [
            folder.as_posix()
            for folder in folders
            if os.path.isfile(self._top / folder) and self.base.get(folder.as_posix()) == FOLDER
        ]
        for name in blocked:
            self.base.set(name, ABSENT)
        return bool(blocked)

    def is_conflict(self, name: str, *, even_if_edited: bool) -> bool:
        merge = self._merge(name, self._in_copy(name))
        return bool(merge.conflicts or (even_if_edited and merge.losers)) or self._is_marked(name)

    def resolve(self, name: str, choice: Choice, *, by_agent: bool) -> bool:
        """Merge the project's side into the copy. False if `choice` cannot settle the conflict."""
        key, merge = os.fsencode(name), self._merge(name, self._in_copy(name), choice)
        if (result := merge.result) is None:
            return False
        if choice != "markers" and self._is_marked(name):
            result = without_markers(result, choice)
        if self._in_copy(name) == FOLDER and result not in (FOLDER, ABSENT):
            shutil.rmtree(self._copy / name)
        _put(self._copy / name, self._in_copy(name), result)
        self._agree(name, merge.project)
        if by_agent:
            self._origin.merging.add(key)
        elif choice != "copy":
            self._origin.overruled.add(key)
        return True

    def _new_in_project(self) -> NewFiles:
        known = self.base.entries
        found = walk(self._top, Ignoring(self._top, self._home), known)
        names = (name for name, _, is_ignored in found if not (is_ignored or name in known))
        return NewFiles(self._top, names)

    def _rename_edited(self, name: str, new_in_project: NewFiles) -> bool:
        new = new_in_project.successor(name, old := self.base.get(name))
        if new is None or not _is_free(self._copy / new):
            return False
        _put(self._copy / new, ABSENT, self._in_copy(name))
        (self._copy / name).unlink()
        for folder in Path(new).parents[:-1]:  # Or an ignore rule of the copy's could hide it.
            self.base.set(folder.as_posix(), FOLDER)
        self._agree(new, old)
        self._agree(name, ABSENT)
        return True

    def _edit_renamed(self, name: str, new_in_copy: NewFiles) -> bool:
        old, edited = self.base.get(name), Version.at(self._top / name)
        if edited == old or not edited.is_file:
            return False
        new = new_in_copy.successor(name, old)
        if new is None or not _is_free(self._top / new):  # The edit must be sure to come back.
            return False
        if (merged := Merge(old, edited, self._in_copy(new)).result) is None:
            return False
        _put(self._copy / new, self._in_copy(new), merged)
        self._agree(name, edited)
        return True

    def _carry(self, change: Change, applied: Applied, *, clearing: bool) -> None:
        name, key = change.name, os.fsencode(change.name)
        try:
            if self._is_marked(name):
                applied.left[name] = _MARKED
                return
            # Where case does not matter, a file that was renamed still answers to its old name.
            wanted = self._in_copy(name) if change.after else ABSENT
            if clearing and wanted != Version.at(self._top / name):
                wanted = ABSENT
            merge = self._merge(name, wanted)
            if merge.result is None:
                applied.left[name] = _OVERLAP if merge.is_by_lines else _WHOLE
                self._origin.conflicts[key] = merge.conflicts
                return
            sides = {"project": merge.project, "copy": wanted}
            beaten = {(name, side): self._set_aside(name, sides[side]) for side in merge.losers}
            if _put(self._top / name, merge.project, merge.result):
                applied.changes.add(change)
                if merge.result == FOLDER:  # A private one stays private.
                    (self._top / name).chmod((self._copy / name).stat().st_mode | stat.S_IRWXU)
        except OSError as error:
            applied.left[name] = f"cannot write: {error.strerror or error}"
            return
        if merge.result != self._for_project(wanted) or key in self._origin.conflicts:
            applied.merged.add(name)
        applied.beaten |= beaten
        if "copy" in merge.losers:
            self._origin.overruled.add(key)
        self._agree(name, wanted)

    def _set_aside(self, name: str, version: Version) -> Path | None:
        if version in (ABSENT, FOLDER):
            return None
        _put(path := aside.new_folder(self._home) / Path(name).name, ABSENT, version)
        return path

    def _agree(self, name: str, version: Version) -> None:
        self.base.set(name, version)
        self._origin.conflicts.pop(os.fsencode(name), None)
        self._origin.merging.discard(os.fsencode(name))

    def _merge(self, name: str, copy: Version, choice: Choice | None = None) -> Merge:
        base, project = self._for_project(self.base.get(name)), Version.at(self._top / name)
        reported = self._origin.conflicts.get(os.fsencode(name), set())
        return Merge(base, project, self._for_project(copy), reported, choice)

    def _for_project(self, version: Version) -> Version:
        """A link that names the copy would lead nowhere once that is removed."""
        copy = bytes(self._copy)
        if version.kind == stat.S_IFLNK and (version.data + b"/").startswith(copy + b"/"):
            return Version(version.mode, bytes(self._top) + version.data.removeprefix(copy))
        return version

    def _in_copy(self, name: str) -> Version:
        return Version.at(self._copy / name)

    def _is_marked(self, name: str) -> bool:
        """Whether the agent has left markers that it was to remove."""
        return os.fsencode(name) in self._origin.merging and has_markers(self._in_copy(name))


def in_stages(top: Path, changes: list[Change]) -> list[list[Change]]:
    """A path below a link is another file until a folder has taken the link's place."""
    later = {change for change in changes if not is_direct(top / change.name)}
    stages = [c for c in changes if c not in later], [c for c in changes if c in later]
    return [stage for stage in stages if stage]


def _is_free(path: Path) -> bool:
    """Whether a file can be made here without replacing anything."""
    nearest = next(place for place in (path, *path.parents) if os.path.lexists(place))
    return nearest != path and nearest.is_dir() and is_direct(path)


def _put(path: Path, old: Version, new: Version) -> bool:
    """False if nothing was done. A folder goes only if it is empty."""
    if old == new or (old == FOLDER and new == ABSENT and os.listdir(path)):
        return False
    if not is_direct(path):
        raise OSError(errno.ELOOP, "a folder above it is now a link")
    if old != ABSENT and old.kind != new.kind:
        path.rmdir() if old == FOLDER else path.unlink()
    if new != ABSENT:
        path.parent.mkdir(parents=True, exist_ok=True)
    if new == FOLDER:
        path.mkdir()
    elif new.is_file:
        files.put(path, new.data, stat.S_IMODE(new.mode))
    elif new != ABSENT:
        files.put_link(path, os.fsdecode(new.data))
    return True
