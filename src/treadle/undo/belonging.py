"""Files that must not be changed without another: a moved file's new name, and a database."""

import os
from collections import Counter
from collections.abc import Collection, Iterator, Mapping

from treadle.undo.open_changes import is_open_for_writing, status_of
from treadle.undo.store import Store
from treadle.undo.versions import ABSENT, LARGE, Change

_JOURNALS = ("-wal", "-journal")
_BESIDE_DATABASE = (*_JOURNALS, "-shm")
_ARCHIVES = (".gz", ".tgz", ".bz2", ".xz", ".zst", ".zip", ".7z", ".tar")
_TELLING_LINE = 4  # Bytes. Shorter ones are in every file.


def moved_files(store: Store, unmade: list[Change], changes: list[Change]) -> Iterator[str]:
    """The paths whose change would destroy what may be a file that cannot go back.

    That is a file with its bytes or half of its lines; any large file, if that one was; or an
    archive, if that one was removed or emptied.
    """
    lost = [change for change in unmade if _brings_back_a_file(store, change)]
    homes = {change.after.content: change.path for change in lost}
    contents = [store.bytes_of(change.after) for change in lost]
    may_be_packed = any(not store.bytes_of(change.before) for change in lost)
    owners = {line: place for place, data in enumerate(contents) for line in _lines(data)}
    sizes = Counter(owners.values())
    for change in changes if lost else ():
        if change.before.kind != "file" or change.before.content == change.after.content:
            continue
        data = store.bytes_of(change.before)
        known = _lines(data) - _lines(store.bytes_of(change.after))
        shared = Counter(owners[line] for line in known if line in owners)
        alike = (lost[place] for place, lines in shared.items() if 2 * lines >= sizes[place])
        is_alike = any(other.path != change.path for other in alike)
        is_same = homes.get(change.before.content, change.path) != change.path and data != b""
        is_archive = may_be_packed and change.path.endswith(_ARCHIVES)
        if is_alike or is_same or is_archive or (data is None and None in contents):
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


def _brings_back_a_file(store: Store, change: Change) -> bool:
    """Rather than edit the one that is there."""
    before, after = change.before, change.after
    if after.kind != "file" and after != LARGE:
        return False
    if before.kind != "file" and before != LARGE:
        return True
    present, wanted = store.bytes_of(before), store.bytes_of(after)
    if present is None or wanted is None:
        return present != wanted
    return present != wanted and 2 * len(_lines(present) & _lines(wanted)) <= len(_lines(wanted))


def _why_torn(database: str, planned: Mapping[str, Change], left: Collection[str]) -> str:
    journals = [database + suffix for suffix in _JOURNALS]
    if database in left and any(database + suffix in planned for suffix in _BESIDE_DATABASE):
        return "its database is left alone"
    present = [path for path in journals if os.access(path, os.F_OK)]
    if not present or (database in planned and planned[database].before == ABSENT):
        return ""
    if is_open_for_writing(database, status_of(database)):
        return "a running program has this database open"
    if any((path in left or path not in planned) and os.path.getsize(path) for path in present):
        return "its journal holds later writes"
    return ""


def _lines(data: bytes | None) -> set[bytes]:
    return {line for line in (data or b"").split(b"\n") if len(line.strip()) >= _TELLING_LINE}
