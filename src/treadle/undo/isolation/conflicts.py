"""Merging a path that both the project and the copy may have changed.

Edits that overlap are a conflict, and each gets a fingerprint. If later only one side's edits there
are new, somebody has merged them on that side, and it wins. So a conflict ends when it is settled
in either place, and not when other lines of the file change. That is only a guess at what the user
wants, so a choice overrides it.
"""

import re
from collections.abc import Iterator, Set
from hashlib import sha256
from typing import Literal, TypeVar

from msgspec import Struct

from treadle.host.diffs import changed_spans, split_lines
from treadle.host.files import Encoding, is_binary
from treadle.undo.isolation.base import ABSENT, Version

Side = Literal["project", "copy"]
Choice = Side | Literal["markers"]
MARKERS = ("<<<<<<< project", "=======", ">>>>>>> copy")
T = TypeVar("T")


class _Edit(Struct, frozen=True, order=True):
    """Lines `start` to `end` of the base became `lines`."""

    start: int
    end: int
    lines: tuple[str, ...]
    side: Side


class Merge:
    """`result` is None while a conflict is left. `choice` settles those that it can."""

    def __init__(
        self,
        base: Version,
        project: Version,
        copy: Version,
        reported: Set[bytes] = frozenset(),
        choice: Choice | None = None,
    ) -> None:
        self.project = project
        self._reported, self._choice = reported, choice
        self.conflicts: set[bytes] = set()
        """The fingerprints of the edits that are left in conflict."""
        self.losers: set[Side] = set()
        """The sides whose edits gave way to newer ones, with no choice made."""
        result = _changed_one(base, project, copy) or self._by_lines(base, project, copy)
        self.is_by_lines = result is not None
        result = result or self._as_a_whole(project, copy)
        self.result = None if self.conflicts else result

    def _by_lines(self, base: Version, project: Version, copy: Version) -> Version | None:
        """None unless both are text."""
        if not (project.is_file and copy.is_file and (base.is_file or base == ABSENT)):
            return None
        flipped = base.mode ^ copy.mode if base.is_file else 0
        mode = project.mode & ~flipped | copy.mode & flipped
        contents = (base.data, project.data, copy.data)
        if (data := _changed_one(*contents)) is not None:
            return Version(mode, data)
        encoding = _changed_one(*map(Encoding.of, contents))
        if encoding is None or any(map(is_binary, contents)):
            return None
        try:
            texts = [split_lines(Encoding.of(data).decode(data)) for data in contents]
            return Version(mode, encoding.encode(self._merged(*texts)))
        except UnicodeError:
            return None

    def _merged(self, base: list[str], project: list[str], copy: list[str]) -> str:
        ending = "\r\n" if project and project[0].endswith("\r\n") else "\n"
        merged, position = [], 0
        for group in _overlapping([*_edits(base, project, "project"), *_edits(base, copy, "copy")]):
            start, end = group[0].start, max(edit.end for edit in group)
            ours = [edit for edit in group if edit.side == "project"]
            theirs = [edit for edit in group if edit.side == "copy"]
            old = base[start:end]
            sides = (_edited(base, start, end, ours), _edited(base, start, end, theirs))
            if (lines := _changed_one(old, *sides)) is None:
                winner = self._settle({*map(_fingerprint, ours)}, {*map(_fingerprint, theirs)})
                lines = _marked(*sides, ending) if winner == "markers" else sides[winner == "copy"]
            merged += [*base[position:start], *lines]
            position = end
        *whole, last = merged + base[position:] or [""]
        return "".join(line if line.endswith("\n") else line + ending for line in whole) + last

    def _as_a_whole(self, project: Version, copy: Version) -> Version:
        ours, theirs = {_fingerprint(("project", project))}, {_fingerprint(("copy", copy))}
        winner = self._settle(ours, theirs)
        if winner == "markers":
            self.conflicts |= ours | theirs
        return copy if winner == "copy" else project

    def _settle(self, ours: set[bytes], theirs: set[bytes]) -> Choice | None:
        if self._choice:
            return self._choice
        ours_are_old, theirs_are_old = ours <= self._reported, theirs <= self._reported
        if ours_are_old == theirs_are_old:
            self.conflicts |= ours | theirs
            return None
        self.losers.add("project" if ours_are_old else "copy")
        return "copy" if ours_are_old else "project"


def has_markers(version: Version) -> bool:
    text = Encoding.of(version.data).decode(version.data)
    return any(line.rstrip() in (MARKERS[0], MARKERS[2]) for line in split_lines(text))


def without_markers(version: Version, side: Side) -> Version:
    encoding = Encoding.of(version.data)
    first, middle, last = (rf"^{marker}\r?\n" for marker in MARKERS)
    pattern = f"(?ms){first}(?P<project>.*?){middle}(?P<copy>.*?){last}"
    text = re.sub(pattern, lambda found: found[side], encoding.decode(version.data))
    return Version(version.mode, encoding.encode(text))


def _changed_one(base: T, ours: T, theirs: T) -> T | None:
    """None if both changed, differently."""
    return theirs if ours in (base, theirs) else ours if theirs == base else None


def _edits(base: list[str], other: list[str], side: Side) -> Iterator[_Edit]:
    return (_Edit(a, b, tuple(other[c:d]), side) for a, b, c, d in changed_spans(base, other))


def _overlapping(edits: list[_Edit]) -> list[list[_Edit]]:
    """Two insertions at one place overlap too."""
    groups: list[list[_Edit]] = []
    last = (-1, -1)
    for edit in sorted(edits):
        if edit.start < last[1] or (edit.start, edit.end) == last:
            groups[-1].append(edit)
        else:
            groups.append([edit])
        last = (edit.start, max(edit.end, last[1]))
    return groups


def _edited(base: list[str], start: int, end: int, edits: list[_Edit]) -> list[str]:
    lines: list[str] = []
    for edit in edits:
        lines += [*base[start : edit.start], *edit.lines]
        start = edit.end
    return lines + base[start:end]


def _marked(ours: list[str], theirs: list[str], ending: str) -> list[str]:
    first, middle, last = (marker + ending for marker in MARKERS)
    return [first, *ours, middle, *theirs, last]


def _fingerprint(value: object) -> bytes:
    return sha256(ascii(value).encode()).digest()
