"""The last run's changes as separate hunks, and taking back or rewriting one.

Hunks are cut from the bytes that undo has kept, not from a diff, which loses the encoding, the mode
and whatever is not text. A change that lines cannot describe is one hunk for its whole file.
"""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from treadle.core.errors import UsageError
from treadle.core.text import well_formed
from treadle.host.diffs import split_lines
from treadle.host.files import Encoding, decode, is_binary
from treadle.judging.last_run import last_changes
from treadle.tools.document import newline_of
from treadle.undo import repositories
from treadle.undo.report import diff, label
from treadle.undo.store import Store
from treadle.undo.versions import ABSENT, Change, Version, chains
from treadle.undo.writing import Writing

_HEADER = r"(?m)^@@ -(\d+),(\d+) \+(\d+),(\d+) @@\n"


class Hunk(Struct, frozen=True):
    change: Change
    name: str
    diff: str
    new: str | None
    """With its context. None if the file is gone, or is not text."""
    old: str | None = None
    """None if the hunk is the whole change."""
    start: int = 0
    """How many lines the run left above it."""

    @property
    def is_editable(self) -> bool:
        return self.new is not None and well_formed(self.new) == self.new


class Rewrite(Struct, frozen=True):
    hunk: Hunk
    text: str | None = None
    """What the user wrote in its place. With none, it is dropped."""

    def lines(self) -> list[str]:
        """An editor gives back LF whatever the file has, and may leave the last line open."""
        if self.text is None:
            return split_lines(self.hunk.old or "")
        text, new = self.text, self.hunk.new or ""
        if text and new.endswith("\n") and not text.endswith("\n"):
            text += "\n"
        if newline_of(new) == "\r\n":
            text = text.replace("\r\n", "\n").replace("\n", "\r\n")
        return split_lines(text)


def rewrite_file(store: Store, rewrites: list[Rewrite]) -> list[Rewrite]:
    """Carry out those of one change, in one write. Returns those whose lines have changed since."""
    first = rewrites[0]
    change = first.hunk.change
    now = store.capture(change.path, "nothing")
    if first.text is None and first.hunk.old is None:
        if now != change.after:
            return rewrites
        _write(store, change, now, change.before)
        return []
    if (found := _text(store, now)) is None:
        return rewrites
    encoding, lines, stale = found[0], split_lines(found[1]), []
    for rewrite in reversed(rewrites):  # So that the line numbers hold.
        if place := _place_of(rewrite.hunk, lines):
            lines[place] = rewrite.lines()
        else:
            stale.append(rewrite)
    _write(store, change, now, replace(now, content=store.put(encoding.encode("".join(lines)))))
    return stale


def _place_of(hunk: Hunk, lines: list[str]) -> slice | None:
    """The nearest that fits, since the user may have added lines above."""
    wanted = split_lines(hunk.new or "")
    if lines and not wanted:
        return None
    for distance in range(max(len(lines), hunk.start) + 1):
        for start in (hunk.start - distance, hunk.start + distance):
            if start >= 0 and lines[start : start + len(wanted)] == wanted:
                return slice(start, start + len(wanted))
    return None


def _write(store: Store, change: Change, now: Version, wanted: Version) -> None:
    if wanted.is_stored:
        store.require(wanted.content)
    writing = Writing(store, [replace(change, before=now, after=wanted)])
    if not writing.write():
        raise UsageError(writing.left.get(change.path, "a folder is in the way"))


def last_hunks(store: Store, facts: Mapping[str, object], root: Path) -> list[Hunk]:
    """Git's own files are left out: they change together or not at all."""
    by_path = chains(last_changes(store, facts))
    return [
        hunk
        for path, chain in by_path.items()
        for change in chain
        if _is_of_a_file(change) and not repositories.folder_of(path)
        for hunk in _hunks(store, root, change)
    ]


def _is_of_a_file(change: Change) -> bool:
    return all(side.is_stored or side == ABSENT for side in (change.before, change.after))


def _hunks(store: Store, root: Path, change: Change) -> Iterator[Hunk]:
    name, shown = label(root, change.path), diff(store, root, [change])
    before, after = _text(store, change.before), _text(store, change.after)
    heading, *pieces = re.split(_HEADER, shown)
    is_alike = before and after and before[0] == after[0]
    if not (before and after and is_alike and pieces and change.before.mode == change.after.mode):
        yield Hunk(change, name, shown, after[1] if after else None)
        return
    old_lines, new_lines = split_lines(before[1]), split_lines(after[1])
    for index in range(0, len(pieces), 5):
        old_first, old_count, new_first, new_count = map(int, pieces[index : index + 4])
        header = f"@@ -{old_first},{old_count} +{new_first},{new_count} @@\n"
        old_start, start = max(old_first - 1, 0), max(new_first - 1, 0)
        old = "".join(old_lines[old_start : old_start + old_count])
        new = "".join(new_lines[start : start + new_count])
        yield Hunk(change, name, heading + header + pieces[index + 4], new, old, start)


def _text(store: Store, version: Version) -> tuple[Encoding, str] | None:
    data = store.small(version.content) if version.kind == "file" else None
    with suppress(UnicodeError):
        if data is not None and not is_binary(data):
            return Encoding.of(data), decode(data)
    return None
