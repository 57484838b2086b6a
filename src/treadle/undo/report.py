"""Saying what changed: as a list for the user, a note for the model, or a diff."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec import Struct

from treadle.core.events import FileChange
from treadle.core.text import clip, count, well_formed
from treadle.core.workspace import shown
from treadle.host.diffs import unified
from treadle.host.files import decode, is_binary
from treadle.undo.restoring import Plan
from treadle.undo.store import Store
from treadle.undo.versions import ABSENT, Change, Version, chains

UNCERTAIN = "Uncertain files changed during a slow command or a job, so they may be your own work."
_NOTE_LIMIT = 3000
_DIFF_LIMIT = 2 << 20


class Report(Struct, frozen=True):
    """What an undo, redo, move or apply did to the files."""

    title: str
    files: tuple[FileChange, ...] = ()
    merged: frozenset[str] = frozenset()
    """The files that also hold somebody else's edits."""
    left: dict[str, str] = {}
    """Why each of these files was left alone."""
    advice: tuple[str, ...] = ()

    @staticmethod
    def of(title: str, plan: Plan, root: Path, advice: Iterable[str] = ()) -> "Report":
        merged = frozenset(label(root, path) for path in plan.merged)
        left = {label(root, path): why for path, why in plan.left.items()}
        return Report(title, listing(root, plan.changes), merged, left, tuple(advice))

    @property
    def note(self) -> str:
        """For the model; empty if no file changed."""
        text = "\n".join([f"At the user's request: {self.title}", *self._lines()])
        return clip(text, _NOTE_LIMIT) if self.files else ""

    def __str__(self) -> str:
        idle = [] if self.files or not self.left else ["No file was changed."]
        return "\n".join([*(idle or [self.title]), *self._lines(), *self.advice])

    def _lines(self) -> Iterator[str]:
        for file in self.files:
            remarks = ["merged"] * (file.path in self.merged) + ["uncertain"] * file.uncertain
            yield f"  {file.kind:9}{file.path}" + (f" ({', '.join(remarks)})" if remarks else "")
        if self.left:
            yield f"Left alone, {count(len(self.left), 'path')}:"
            yield from (f"  {path} ({why})" for path, why in self.left.items())


def label(root: Path, path: str) -> str:
    """On one line, and safe to show or store."""
    text = shown(root, Path(path))
    return text if text.isprintable() else well_formed(repr(os.fsencode(text))[1:])


def listing(root: Path, changes: Iterable[Change]) -> tuple[FileChange, ...]:
    return tuple(by_path(root, changes).values())


def by_path(root: Path, changes: Iterable[Change]) -> dict[str, FileChange]:
    """By whole path. A folder is listed only if nothing inside it is."""
    joined = chains(change for change in changes if not change.gap)
    folders = {os.path.dirname(path) for path in joined}
    files = {}
    for path, chain in joined.items():
        before, after = chain[0].before, chain[-1].after
        is_file = before.is_stored or after.is_stored
        if is_file or path not in folders:
            files[path] = FileChange(
                label(root, path) + ("" if is_file else "/"),
                "created" if before == ABSENT else "deleted" if after == ABSENT else "modified",
                any(change.uncertain for change in chain),
            )
    return files


def diff(store: Store, root: Path, changes: Iterable[Change]) -> str:
    """Only these changes. Where somebody else's edit came between two, the file appears twice."""
    parts = (
        _diff(store, label(root, path), change)
        for path, chain in chains(changes).items()
        for change in chain
        if not change.is_litter
    )
    return "".join(parts)


def _diff(store: Store, name: str, change: Change) -> str:
    before, after = change.before, change.after
    if change.gap:
        return f"{name} changed, but is not covered: {change.gap}\n"
    heading = ""
    if before.kind == after.kind and before.mode != after.mode:
        heading = f"{name} changed mode from {before.mode:o} to {after.mode:o}\n"
    if before.content == after.content:
        return heading
    old, new = _content(store, before), _content(store, after)
    if not any(data and (is_binary(data) or len(data) > _DIFF_LIMIT) for data in (old, new)):
        try:
            texts = [None if data is None else decode(data) for data in (old, new)]
            if texts[0] != texts[1]:
                return heading + unified(name, *texts)
        except UnicodeError:
            pass
    return f"{heading}Files a/{name} and b/{name} differ\n"


def _content(store: Store, version: Version) -> bytes | None:
    if not version.is_stored:
        return None
    data = store.get(version.content)
    return b"link to %s\n" % data if version.kind == "link" else data
