"""Files that must not be changed without another: a moved file's new name, and a database."""

import os
from collections import Counter
from collections.abc import Collection, Iterator, Mapping

from treadle.undo.open_changes import is_open_for_writing, status_of
from treadle.undo.store import Store
from treadle.undo.versions import ABSENT, Change, Version

_JOURNALS = ("-wal", "-journal")
_BESIDE_DATABASE = (*_JOURNALS, "-shm")
_TELLING_LINE = 4  # Bytes. Shorter ones are in every file.


def moved_files(store: Store, lost: Collection[Version], changes: list[Change]) -> Iterator[str]:
    """The paths whose change would destroy what may be a `lost` file, moved and perhaps edited.

    That is a file with its bytes or half of its lines; or any large file, if the lost one was.
    """
    digests = {version.content for version in lost}
    contents = [store.bytes_of(version) for version in lost]
    owners = {line: place for place, data in enumerate(contents) for line in _lines(data)}
    sizes = Counter(owners.values())
    for change in changes if lost else ():
        if change.before.kind != "file" or change.before.content == change.after.content:
            continue
        data = store.bytes_of(change.before)
        known = _lines(data) - _lines(store.bytes_of(change.after))
        shared = Counter(owners[line] for line in known if line in owners)
        is_alike = any(2 * lines >= sizes[place] for place, lines in shared.items())
        is_same = change.before.content in digests and data != b""
        if is_alike or is_same or (data is None and None in contents):
            yield change.path


def torn_databases(changes: list[Change], left: Collection[str]) -> Iterator[tuple[str, str]]:
    """Each path with the reason. SQLite applies a journal to whatever file it lies beside."""
    planned = {change.path: change for change in changes}
    touched = (path for path in (*planned, *left) if path.endswith(_BESIDE_DATABASE))
    replaced = (change.path for change in changes if change.before.kind == "file")
    for database in {*replaced, *(path.rpartition("-")[0] for path in touched)}:
        if why := _why_torn(database, planned, left):
            family = (database + suffix for suffix in ("", *_BESIDE_DATABASE))
            yield from ((path, why) for path in family if path in planned)


def _why_torn(database: str, planned: Mapping[str, Change], left: Collection[str]) -> str:
    journals = [database + suffix for suffix in _JOURNALS]
    if database in left:
        return "its database is left alone"
    present = [path for path in journals if os.access(path, os.F_OK)]
    if not present or (database in planned and planned[database].before == ABSENT):
        return ""
    if is_open_for_writing(database, status_of(database)):
        return "a running program has this database open"
    if any(path not in planned and os.path.getsize(path) for path in present):
        return "its journal holds later writes"
    return ""


def _lines(data: bytes | None) -> set[bytes]:
    return {line for line in (data or b"").split(b"\n") if len(line.strip()) >= _TELLING_LINE}
