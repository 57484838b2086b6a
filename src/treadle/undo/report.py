"""Saying what changed: as a list for the user, a note for the model, or a diff."""

import os
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Literal

from msgspec import Struct

from treadle.core.events import FileChange
from treadle.core.text import clip, count, well_formed
from treadle.host.diffs import unified
from treadle.host.files import decode, is_binary
from treadle.undo import repositories
from treadle.undo.restoring import Plan
from treadle.undo.store import Damaged, Store
from treadle.undo.versions import ABSENT, Cause, Change, Version, chains

UNCERTAIN = "Uncertain files changed during a slow call, so they may be your own work."
_NAMED = 3
_NOTE_LIMIT = 3000
_DIFF_LIMIT = 2 << 20
_Kind = Literal["created", "modified", "deleted"]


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
    inside = f"{root}{os.sep}"
    text = path[len(inside) :].replace(os.sep, "/") if path.startswith(inside) else path
    return text if text.isprintable() else well_formed(repr(os.fsencode(text))[1:])


def some_of(root: Path, paths: Collection[str]) -> str:
    names = ", ".join(label(root, path) for path in sorted(paths)[:_NAMED])
    rest = len(paths) - _NAMED
    return f"{names} and {count(rest, 'other')}" if rest > 0 else names


def listing(root: Path, changes: Iterable[Change]) -> tuple[FileChange, ...]:
    return tuple(by_path(root, changes).values())


def by_path(root: Path, changes: Iterable[Change]) -> dict[str, FileChange]:
    """By whole path. A folder is listed only if nothing inside it is, and a repository as one."""
    joined = chains(change for change in changes if not change.gap)
    folders = {path.rpartition(os.sep)[0] for path in joined}
    files: dict[str, FileChange] = {}
    for path, chain in joined.items():
        before, after = chain[0].before, chain[-1].after
        is_file = not {before.kind, after.kind} <= {"folder", "absent"}
        kind: _Kind = (
            "created" if before == ABSENT else "deleted" if after == ABSENT else "modified"
        )
        uncertain = Cause.UNCERTAIN in [change.cause for change in chain]
        repository = repositories.folder_of(path)
        if repository and repository != path:
            name = label(root, repository) + "/"
            files.setdefault(repository, FileChange(name, "modified", uncertain))
        elif is_file or repository or path not in folders:
            files[path] = FileChange(label(root, path) + "/" * (not is_file), kind, uncertain)
    return files


def diff(store: Store, root: Path, changes: Iterable[Change]) -> str:
    """Only these changes. Where somebody else's edit came between two, the file appears twice."""
    parts, in_repositories = [], []
    for path, chain in chains(changes).items():
        if repositories.folder_of(path):
            in_repositories += chain
        else:
            parts += [_diff(store, label(root, path), change) for change in chain]
    parts += [f"{file.path} was {file.kind}\n" for file in listing(root, in_repositories)]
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
    try:
        old, new = _text(store, before), _text(store, after)
        if old != new:
            return heading + unified(name, old, new)
    except Damaged:
        return f"{heading}{name} changed, but its saved copy is damaged\n"
    except ValueError:
        pass
    return f"{heading}Files a/{name} and b/{name} differ\n"


def _text(store: Store, version: Version) -> str | None:
    """Raises `ValueError` for what is not text, or too long to show."""
    if not version.is_stored:
        return None
    data = store.small(version.content)
    if data is None or is_binary(data) or len(data) > _DIFF_LIMIT:
        raise ValueError
    return decode(b"link to %s\n" % data if version.kind == "link" else data)
