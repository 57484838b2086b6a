"""What undo may do inside `.git` and its kin.

- It puts back what was lost: a whole repository, objects and refs, a mode, or a garbled file.
- It takes back all that is neither history nor a hook, such as staging and settings (`git_state`).
- It never moves a ref that exists, so commits stay, whoever made them.
- It removes a repository or a worktree's record only whole, and only if nobody has added to it.
- Somebody may use git between two calls, so each link of a path's chain is judged by itself.
"""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from hashlib import sha1, sha256
from pathlib import Path

from msgspec.structs import replace

from treadle.undo import git_state, refs
from treadle.undo.store import Store
from treadle.undo.versions import ABSENT, Chains, Change, Version, links

REPOSITORY_NAMES = (".git", ".hg", ".svn", ".jj")
_FOLDER = re.compile(r"[/\\]\.(?:git|hg|svn|jj)(?=[/\\]|$)")
_WORKTREE = re.compile(r"[/\\]worktrees[/\\][^/\\]+")
_SCRATCH = re.compile(r"(\.lock|/packed-refs\.new|/objects/(.*/)?(tmp_|\.tmp-)[^/]*)$")
_OBJECT = re.compile(r"(^|/)objects/([0-9a-f]{2}|pack)/[^/]+$")
_REF = re.compile(r"(^|/)(HEAD$|packed-refs$|refs/|logs/|reftable/)")
_CONTROL = re.compile(r"(?!(.*/)?refs/)(.*/)?(hooks(/|$)|(config|config\.worktree|commondir)$)")
_REFS, _INDEX = f"{os.sep}refs{os.sep}", f"{os.sep}index"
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


def grouped(changes: list[Change]) -> dict[str, list[Change]]:
    """By `folder_of`. A worktree's record that comes or goes by itself is a group of its own."""
    groups: dict[str, list[Change]] = {}
    seen = {change.path for change in changes}
    for change in changes:
        folder = folder_of(change.path)
        worktree = folder and folder not in seen and _WORKTREE.match(change.path, len(folder))
        if worktree and change.path[: worktree.end()] in seen:
            folder = change.path[: worktree.end()]
        groups.setdefault(folder, []).append(change)
    return groups


def undoable(changes: list[Change], store: Store) -> list[Change]:
    """Without the ordinary work of git, such as a commit."""
    groups = grouped(changes)
    kept = groups.pop("", [])
    for folder, group in groups.items():
        kept += _undoable_in(folder, group, store)
    return kept


def would_remove_others_work(
    folder: str, wanted: Chains, current: Callable[[str], Version]
) -> bool:
    """The index does not count, since `git status` rewrites it."""

    def is_as_left(path: str) -> bool:
        chain = wanted.get(path, [])
        return len(chain) == 1 and current(path) in (chain[0].before, chain[0].after)

    others = (path for path in _paths_in(folder) if not path.endswith(_INDEX))
    return _is_removed(folder, wanted) and not all(map(is_as_left, others))


def mergeable(
    folder: str, wanted: Chains, current: Callable[[str], Version], store: Store
) -> list[str]:
    """The paths to leave to `git_state`: none while the repository comes or goes as a whole."""

    def is_sound(path: str) -> bool:
        versions = (wanted[path][0].before, wanted[path][-1].after, current(path))
        return not any(_is_garbled(_name_in(folder, path), each, store) for each in versions)

    if folder in wanted or os.path.join(folder, "HEAD") in wanted:
        return []
    return [path for path in wanted if git_state.name_of(path) and is_sound(path)]


def allowed(
    folder: str, wanted: Chains, current: Callable[[str], Version], store: Store
) -> list[Change]:
    """What may be done of these chains. They stop where somebody else wrote."""
    is_removed = _is_removed(folder, wanted)
    ends = (chain[-1 if is_removed else 0] for chain in wanted.values())
    steps = (replace(end, before=current(end.path)) for end in ends)
    due = [step for step in steps if step.before != step.after and not step.gap]
    if is_removed:
        return due
    packed_in = cache(_packed_in)

    def may_write(step: Change) -> bool:
        if step.before == ABSENT:
            git_folder = folder + step.path.removeprefix(folder).partition(_REFS)[0]
            return _REFS not in step.path or step.path not in packed_in(git_folder)
        name = _name_in(folder, step.path)
        is_ref = step.before.is_stored and _REF.search(name)
        would_move = is_ref and step.before.content != step.after.content
        is_as_left = step.before == wanted[step.path][0].before
        return is_as_left and (not would_move or _is_garbled(name, step.before, store))

    return [step for step in due if step.after != ABSENT and may_write(step)]


def _is_removed(folder: str, wanted: Chains) -> bool:
    return folder in wanted and wanted[folder][-1].after.kind != "folder"


def _undoable_in(folder: str, changes: list[Change], store: Store) -> list[Change]:
    head, first = os.path.join(folder, "HEAD"), {c.path: c.before for c in reversed(changes)}
    # The run made it, or it is a worktree's pointer. One that came and went may be half recorded.
    is_new = (folder in first and first[folder].kind != "folder") or first.get(head) == ABSENT
    if is_new and not _has_another_writer(folder, changes):
        return changes
    if any(change.path in (folder, head) and change.after == ABSENT for change in changes):
        return _destruction(folder, changes, store)
    joined = links(changes)
    moved = refs.moved_heads(store, joined)
    packed = {  # Git removes a ref's own file when it packs the ref.
        (path, ABSENT)
        for change in joined
        if git_state.name_of(change.path) == "packed-refs"
        for path in _as_files(change.path, store.bytes_of(change.after) or b"")
    }

    def counts(change: Change) -> bool:
        if is_new and change.before == ABSENT:
            return change.path == folder  # Undo will say why it stays.
        name = _name_in(folder, change.path)
        if _is_loss(name, change, store) and (change.path, change.after) not in packed:
            return True
        git_folder = _git_folder(change.path)
        # A rebase detaches HEAD, though it may stay at its commit.
        is_rebase = git_state.name_of(change.path).startswith("rebase-")
        is_detaching = is_rebase and os.path.join(git_folder, "HEAD") in first
        return git_state.is_work(store, change, head_has_moved=git_folder in moved or is_detaching)

    return list(filter(counts, joined))


def _has_another_writer(folder: str, changes: list[Change]) -> bool:
    """Of a new repository, where all that a call finds was left by an earlier one."""
    return any(
        link.before != ABSENT and link.path != folder and not link.path.endswith(_INDEX)
        for link in links(changes)
    )


def _destruction(folder: str, changes: list[Change], store: Store) -> list[Change]:
    """Its history comes back as it was when it went, since only that is sure to be whole."""
    unbroken: Chains = {}
    # Each path's last removal, and the changes around it that nobody else's came between.
    gone: dict[str, tuple[Change, list[Change]]] = {}
    for change in changes:
        if change.path not in unbroken or unbroken[change.path][-1].after != change.before:
            unbroken[change.path] = []
        unbroken[change.path].append(change)
        if change.after == ABSENT:
            gone[change.path] = change, unbroken[change.path]
    until_gone = [replace(around[0], after=removal.before) for removal, around in gone.values()]
    moved, kept = refs.moved_heads(store, until_gone), []
    for path, (removal, around) in gone.items():
        # A config or hook that the run wrote was never reviewed, and would run outside.
        is_control, name = _CONTROL.match(_name_in(folder, path)), git_state.name_of(path)
        is_state = name and not git_state.is_history(name) and _git_folder(path) not in moved
        kept.append(
            replace(around[0] if is_control or is_state else removal, after=around[-1].after)
        )
    return kept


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
    # `git branch -m a a/b` leaves a folder in the place of a ref.
    return after.kind == "folder" or bool(_OBJECT.search(name)) or _is_garbled(name, after, store)


def _is_garbled(name: str, version: Version, store: Store) -> bool:
    """Git would not have written this. A `sed -i` over every file in the project would."""
    if name == "index" and (data := store.bytes_of(version)) is not None:
        sums = (sha1(data[:-20]).digest(), sha256(data[:-32]).digest(), bytes(20))
        return not data.endswith(sums)  # Zeros, with `index.skipHash`.
    for names, form in _WELL_FORMED.items():
        if re.fullmatch(names, name) and (data := store.bytes_of(version)) is not None:
            return not re.fullmatch(form, data)
    return False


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
