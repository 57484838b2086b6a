"""What undo may do inside `.git` and its kin.

- It puts back what was lost: a whole repository, objects and refs, a mode, or a garbled file.
- It takes back staging, settings and a merge that was begun or given up (`git_state`).
- It never moves a ref that exists, so commits stay, whoever made them.
- It removes a repository only whole, and only if nobody has added to it.
"""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from hashlib import sha1, sha256
from pathlib import Path

from msgspec.structs import replace

from treadle.undo import git_state, refs
from treadle.undo.store import Store
from treadle.undo.versions import ABSENT, Change, Version, chains

REPOSITORY_NAMES = (".git", ".hg", ".svn", ".jj")
_FOLDER = re.compile(r"[/\\]\.(?:git|hg|svn|jj)(?=[/\\]|$)")
_SCRATCH = re.compile(r"(\.lock|/packed-refs\.new|/objects/(.*/)?(tmp_|\.tmp-)[^/]*)$")
_OBJECT = re.compile(r"(^|/)objects/([0-9a-f]{2}|pack)/[^/]+$")
_REF = re.compile(r"(^|/)(HEAD$|packed-refs$|refs/|logs/|reftable/)")
_CONTROL = re.compile(r"(?!(.*/)?refs/)(.*/)?(hooks(/|$)|(config|config\.worktree|commondir)$)")
_REFS, _HEAD_LOG, _REF_TABLES = (
    name.replace("/", os.sep) for name in ("/refs/", "/logs/HEAD", "/reftable/tables.list")
)
_WELL_FORMED = {
    r"HEAD|refs/.*": rb"([0-9a-f]{40,64}|ref: refs/\S+)\s*",
    r"packed-refs": rb"(#.*\n|[0-9a-f]{40,64} refs/\S+\n|\^[0-9a-f]{40,64}\n)+",
}
# The rest is the state of a merge, a rebase or a fetch, which git removes when it is done.
_LASTING = re.compile(
    r"(index|config|packed-refs|shallow|objects|refs)$|objects/(?!info/)"
    r"|(refs/(?!bisect/|rewritten/)|logs/|lfs/|hooks/|info/|modules/|worktrees/)"
)


def folder_of(path: str) -> str:
    """The `.git` that the path is, or is in. Empty if there is none."""
    match = _FOLDER.search(path)
    return path[: match.end()] if match else ""


def is_scratch(path: str) -> bool:
    return _SCRATCH.search(path) is not None


def undoable(changes: list[Change], store: Store) -> list[Change]:
    """Without the ordinary work of git, such as a commit."""
    groups: dict[str, list[Change]] = {}
    for change in changes:
        groups.setdefault(folder_of(change.path), []).append(change)
    kept = groups.pop("", [])
    for folder, group in groups.items():
        kept += _undoable_in(folder, group, store)
    return kept


def mergeable(
    folder: str, wanted: Mapping[str, list[Change]], current: Callable[[str], Version], store: Store
) -> list[str]:
    """The paths to leave to `git_state`: none while the repository comes or goes as a whole."""

    def is_sound(path: str) -> bool:
        versions = (wanted[path][0].before, wanted[path][-1].after, current(path))
        return not any(_is_garbled(_name_in(folder, path), each, store) for each in versions)

    if folder in wanted or os.path.join(folder, "HEAD") in wanted:
        return []
    return [path for path in wanted if git_state.name_of(path) and is_sound(path)]


def allowed(
    folder: str, wanted: Mapping[str, list[Change]], current: Callable[[str], Version], store: Store
) -> list[Change] | None:
    """What may be done of these chains. None if they would remove somebody's later work."""
    steps = {
        path: Change(path, current(path), chain[-1].after, chain[-1].cause)
        for path, chain in wanted.items()
    }
    due = [step for step in steps.values() if step.before != step.after and not step.gap]
    if folder in steps and steps[folder].after.kind != "folder":
        others = (path for path in _paths_in(folder) if not path.endswith(f"{os.sep}index"))
        is_untouched = all(path in wanted and _is_as_left(steps[path], wanted) for path in others)
        return due if is_untouched else None
    packed_in = cache(_packed_in)

    def may_write(step: Change) -> bool:
        if step.before == ABSENT:
            git_folder = folder + step.path.removeprefix(folder).partition(_REFS)[0]
            return _REFS not in step.path or step.path not in packed_in(git_folder)
        name = _name_in(folder, step.path)
        is_ref = _REF.search(name) and not _is_garbled(name, step.before, store)
        would_move = is_ref and step.before.content != step.after.content
        return _is_as_left(step, wanted) and not would_move

    return [step for step in due if step.after != ABSENT and may_write(step)]


def _undoable_in(folder: str, changes: list[Change], store: Store) -> list[Change]:
    head, first = os.path.join(folder, "HEAD"), {c.path: c.before for c in reversed(changes)}
    # The run made it, or it is a worktree's pointer. One that came and went may be half recorded.
    if (folder in first and first[folder].kind != "folder") or first.get(head) == ABSENT:
        return changes
    if any(change.path in (folder, head) and change.after == ABSENT for change in changes):
        return _destruction(folder, changes, store)
    whole = [replace(chain[0], after=chain[-1].after) for chain in chains(changes).values()]
    moved = _moved_heads(whole, store)
    packed = {  # Git removes a ref's own file when it packs the ref.
        (path, ABSENT)
        for change in whole
        if git_state.name_of(change.path) == "packed-refs"
        for path in _as_files(change.path, store.bytes_of(change.after) or b"")
    }
    return [
        change
        for change in whole
        if (
            _is_loss(_name_in(folder, change.path), change, store)
            and (change.path, change.after) not in packed
        )
        or git_state.is_work(store, change, head_has_moved=_git_folder(change.path) in moved)
    ]


def _destruction(folder: str, changes: list[Change], store: Store) -> list[Change]:
    """Its history comes back as it was when it went, since only that is sure to be whole."""
    first = {change.path: change for change in reversed(changes)}
    last = {change.path: change.after for change in changes}
    gone = {change.path: change for change in changes if change.after == ABSENT}
    moved = _moved_heads([replace(first[path], after=gone[path].before) for path in gone], store)
    for path in gone:
        # A config or hook that the run wrote was never reviewed, and would run outside.
        is_control = _CONTROL.match(_name_in(folder, path))
        is_state = git_state.name_of(path) not in ("", "packed-refs")
        if is_control or (is_state and _git_folder(path) not in moved):
            gone[path] = first[path]
    return [replace(change, after=last[path]) for path, change in gone.items()]


def _moved_heads(changes: list[Change], store: Store) -> set[str]:
    """The git folders whose HEAD went to another commit, as the last line of its log says."""
    moved = set()
    for change in changes:
        if change.path.endswith(_HEAD_LOG):
            logs = (store.bytes_of(version) or b"\n" for version in (change.before, change.after))
            before, after = (log.splitlines()[-1].split()[1:2] for log in logs)
            moved |= {change.path.removesuffix(_HEAD_LOG)} if before != after else set()
        elif change.path.endswith(_REF_TABLES) and change.before != change.after:  # It may have.
            moved.add(change.path.removesuffix(_REF_TABLES))
    return moved


def _git_folder(path: str) -> str:
    """Of a file of `git_state`: the repository's, or a submodule's or a worktree's."""
    return path[: -len(git_state.name_of(path)) - 1]


def _is_loss(name: str, change: Change, store: Store) -> bool:
    before, after = change.before, change.after
    if after == ABSENT:
        is_file_or_top = before.is_stored or (before.kind == "folder" and "/" not in name)
        return is_file_or_top and _LASTING.match(name) is not None
    if (before.kind, before.content) == (after.kind, after.content):
        return before.mode != after.mode
    if not before.is_stored:
        return False
    if name.endswith("logs/refs/stash"):
        return bool(refs.stashes(store, before).keys() - refs.stashes(store, after).keys())
    return bool(_OBJECT.search(name)) or name == "info/exclude" or _is_garbled(name, after, store)


def _is_garbled(name: str, version: Version, store: Store) -> bool:
    """Git would not have written this. A `sed -i` over every file in the project would."""
    if name == "index" and (data := store.bytes_of(version)) is not None:
        sums = (sha1(data[:-20]).digest(), sha256(data[:-32]).digest(), bytes(20))
        return not data.endswith(sums)  # Zeros, with `index.skipHash`.
    for names, form in _WELL_FORMED.items():
        if re.fullmatch(names, name) and (data := store.bytes_of(version)) is not None:
            return not re.fullmatch(form, data)
    return False


def _is_as_left(step: Change, wanted: Mapping[str, list[Change]]) -> bool:
    return step.before in (wanted[step.path][0].before, step.after)


def _name_in(folder: str, path: str) -> str:
    return path[len(folder) + 1 :].replace(os.sep, "/")


def _paths_in(folder: str) -> Iterator[str]:
    for place, _, names in os.walk(folder):
        yield from (os.path.join(place, name) for name in names)


def _packed_in(git_folder: str) -> set[str]:
    with suppress(OSError):
        file = Path(git_folder, "packed-refs")
        return _as_files(str(file), file.read_bytes())
    return set()


def _as_files(packed_refs: str, data: bytes) -> set[str]:
    """Where each of its refs would be as a file, which would override it."""
    folder = Path(packed_refs).parent
    return {str(folder / os.fsdecode(name)) for name in git_state.packed_refs(data)}
