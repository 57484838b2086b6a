"""Finding a copy's work: how it differs from its base."""

import os
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from treadle.undo.coverage import Coverage
from treadle.undo.ignoring import Ignoring
from treadle.undo.isolation.base import ABSENT, Base, Version
from treadle.undo.isolation.copying import is_lent, walk
from treadle.undo.isolation.origin import Origin


class Change(Struct, frozen=True):
    name: str
    """Relative to the copy, and to the folder that was copied."""
    before: int
    after: int
    """Each is a kind of file, as `Version.kind` gives it."""


class Work(Struct):
    changes: list[Change] = []
    """By name, so a folder comes before what it holds."""
    ignored: list[str] = []
    """What commands made that is ignored. It is not applied, but may be work all the same."""
    regenerable: list[str] = []
    """Dependencies, caches and build output."""


def find_work(copy: Path, base: Base, origin: Origin, home: Path, links: list[str]) -> Work:
    work, gone = Work(), set(base.entries)
    ignoring, coverage = Ignoring(copy, home, origin.written_paths), Coverage(copy, home)
    for name, entry, is_ignored in walk(copy, ignoring, base.entries):
        gone.discard(name)
        if not is_ignored:
            with suppress(FileNotFoundError):  # The agent may be at work.
                work.changes += _changes(name, entry, base)
        elif is_lent(name, links) or coverage.ignores(coverage.outermost, entry):
            work.regenerable.append(name)
        elif not (name == ".git" and origin.has_repository):
            work.ignored.append(name)
    work.changes += [Change(name, base.kind(name), ABSENT.kind) for name in gone]
    work.changes.sort(key=lambda change: change.name)
    return work


def _changes(name: str, entry: os.DirEntry[str], base: Base) -> list[Change]:
    if base.is_untouched(name, entry.stat(follow_symlinks=False)):
        return []
    before, after = base.get(name), Version.at(Path(entry))
    return [] if before == after else [Change(name, before.kind, after.kind)]
