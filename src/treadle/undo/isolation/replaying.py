"""Making commits again on top of another, like a cherry-pick that touches no file or ref.

Lines merge as they do when the files are applied. Git would refuse edits to neighbouring lines, and
the commits would then not fit where their files did.
"""

import os
import tempfile
from pathlib import Path

from msgspec import Struct

from treadle.host.git import GitFailed, git, output
from treadle.undo.isolation.base import Version
from treadle.undo.isolation.conflicts import Merge

_KEPT_HEADERS = (b"author ", b"committer ", b"encoding ")


class _Entry(Struct, frozen=True):
    """A path in a tree. Its mode is 0 if it is absent."""

    mode: int
    blob: str


def replay(top: Path, commits: list[str], head: str) -> str:
    """Returns the last new commit. Raises `GitFailed` if one does not fit."""
    with tempfile.TemporaryDirectory() as scratch:
        index = os.path.join(scratch, "index")
        output(top, "read-tree", head, GIT_INDEX_FILE=index)
        for commit in commits:
            entries = _merged_entries(top, commit, head).items()
            lines = "".join(f"{each.mode:o} {each.blob}\t{name}\0" for name, each in entries)
            update = ("update-index", "-z", "--index-info")
            output(top, *update, stdin=os.fsencode(lines), GIT_INDEX_FILE=index)
            head = _commit_like(top, commit, output(top, "write-tree", GIT_INDEX_FILE=index), head)
    return head


def _merged_entries(top: Path, commit: str, head: str) -> dict[str, _Entry]:
    theirs, ours = _changes(top, f"{commit}^", commit), _changes(top, f"{commit}^", head)
    merged = {
        name: _merged(top, old, ours[name][1], new) if name in ours else new
        for name, (old, new) in theirs.items()
    }
    entries = {name: new for name, (_, new) in ours.items()} | merged
    present = {name for name, entry in entries.items() if entry.mode}
    if any(folder.as_posix() in present for name in present for folder in Path(name).parents):
        raise GitFailed("A file is in the way of a folder.")
    return merged


def _changes(top: Path, old: str, new: str) -> dict[str, tuple[_Entry, _Entry]]:
    fields = output(top, "diff-tree", "-r", "-z", "--no-renames", old, new).split("\0")[:-1]
    changes = {}
    for facts, name in zip(fields[::2], fields[1::2], strict=True):
        old_mode, new_mode, old_blob, new_blob, _ = facts.removeprefix(":").split()
        changes[name] = _Entry(int(old_mode, 8), old_blob), _Entry(int(new_mode, 8), new_blob)
    return changes


def _merged(top: Path, base: _Entry, ours: _Entry, theirs: _Entry) -> _Entry:
    if ours == theirs:
        return ours
    result = Merge(_version(top, base), _version(top, ours), _version(top, theirs)).result
    if result is None:
        raise GitFailed("Both changed the same lines.")
    return _Entry(result.mode, output(top, "hash-object", "-w", "--stdin", stdin=result.data))


def _version(top: Path, entry: _Entry) -> Version:
    return Version(entry.mode, _stored(top, "blob", entry.blob) if entry.mode else b"")


def _commit_like(top: Path, commit: str, tree: str, parent: str) -> str:
    headers, _, message = _stored(top, "commit", commit).partition(b"\n\n")
    kept = [line for line in headers.split(b"\n") if line.startswith(_KEPT_HEADERS)]
    lines = [f"tree {tree}\nparent {parent}".encode(), *kept, b"", message]
    return output(top, "hash-object", "-w", "-t", "commit", "--stdin", stdin=b"\n".join(lines))


def _stored(top: Path, kind: str, name: str) -> bytes:
    done = git(top, "cat-file", kind, name)
    if done.returncode:
        raise GitFailed(f"{name} is no {kind}.")
    return done.stdout
