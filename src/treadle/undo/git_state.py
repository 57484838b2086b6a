"""The files in `.git` that undo merges: all but history, hooks and git's own notes.

Git rewrites the index, `packed-refs` and the refs' logs whole, for any reason, so they are compared
by entry. Of the last two, only what was lost goes back.
"""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec.structs import replace

from treadle.host.git import git
from treadle.undo import merging
from treadle.undo.store import Store
from treadle.undo.versions import ABSENT, Change, Version

_STATE = re.compile(
    r"""/\.git/
    ( worktrees/[^/]+/
    # A submodule's name may have slashes, so only well-known files are told from it.
    | modules/((?!/refs/).)+/(?=(index|config(\.worktree)?|packed-refs|logs/refs/.*
        |info/(attributes|exclude|sparse-checkout)|(sequencer|rebase-merge|rebase-apply)(/.*)?
        |(MERGE|CHERRY_PICK|REVERT|REBASE)_HEAD|MERGE_(MSG|MODE|RR)|SQUASH_MSG|AUTO_MERGE)$)
    )?
    (?! (objects|refs|reftable|lfs|hooks|modules|worktrees|fsmonitor[^/]*)(/|$)
      | (HEAD|shallow|commondir|gitdir|logs|info|info/refs|sharedindex\..*)$
      | ((ORIG|FETCH)_HEAD|\w+_EDITMSG|gc\.(log|pid))$
    )
    (?P<name>.+)""",
    re.VERBOSE,
)
_SETTINGS = ("info/attributes", "info/exclude", "description")
_BRANCH_SECTION = re.compile(rb'(?m)^(\[branch ".*\n)([^\[\n].*\n)*')
_PACKED_REF = re.compile(rb"(?m)^(\w+ (\S+)\n(?:\^\w+\n)?)")
_FLAGS = {"--skip-worktree": b"Ss", "--assume-unchanged": b"hs"}
"""The tags that `ls-files -v` gives a path which has each."""


def name_of(path: str) -> str:
    """Empty if it is not one of these files."""
    match = _STATE.search(path.replace(os.sep, "/"))
    return match["name"] if match else ""


def is_history(name: str) -> bool:
    return name == "packed-refs" or name.startswith("logs/")


def is_work(store: Store, change: Change, *, head_has_moved: bool) -> bool:
    """Whether to take it back. Commits and branches stay, and so does what belongs with them."""
    name = name_of(change.path)
    if not name or change.gap:
        return False
    before, after = (store.bytes_of(each) or b"" for each in (change.before, change.after))
    if name == "config":
        old_part = _BRANCH_SECTION.sub(lambda branch: branch[0] * (branch[1] in before), after)
        return bool(before) and before != old_part
    if name.startswith("logs/"):
        return not after.startswith(before) and bool(_logged(before).keys() - _logged(after).keys())
    if name == "packed-refs":
        return bool(packed_refs(before).keys() - packed_refs(after).keys())
    if name == "index" and not head_has_moved:
        return _staged(store, change.path, change.before) != _staged(
            store, change.path, change.after
        )
    return name in _SETTINGS or not head_has_moved


def carry(store: Store, change: Change, current: Version, *, is_undo: bool) -> Version | None:
    """What `current` becomes with the change made to it. None if the two overlap."""
    name, before, after = name_of(change.path), change.before, change.after
    if name == "config" and is_undo and after.kind == "file":
        change = replace(change, after=_with_new_branches(store, change))
    if name.startswith("logs/") and (current.kind != "file" or after.kind != "file"):
        return after if current == before and after != ABSENT else current
    if (name != "index" and not is_history(name)) or current.kind != "file":
        return merging.carry(store, change, current)
    merge = {"index": _restage, "packed-refs": _with_lost_refs}.get(name, _with_lost_entries)
    data = merge(store, change, current)
    mode = after.mode if after.kind == "file" and current.mode == before.mode else current.mode
    return None if data is None else Version("file", mode, store.put(data))


def _with_new_branches(store: Store, change: Change) -> Version:
    """The old settings. A branch that the run made stays, so what it tracks does too."""
    new, old = (store.bytes_of(each) or b"" for each in (change.before, change.after))
    kept = b"".join(each[0] for each in _BRANCH_SECTION.finditer(new) if each[1] not in old)
    return replace(change.after, content=store.put(old + kept)) if old and kept else change.after


def _with_lost_entries(store: Store, change: Change, current: Version) -> bytes:
    """Of a ref's log, each in its old place."""
    logs = [store.bytes_of(each) or b"" for each in (change.before, change.after, current)]
    base, wanted, now = map(_logged, logs)
    merged = {entry: line for entry, line in wanted.items() if entry in now or entry not in base}
    merged |= {entry: line for entry, line in now.items() if entry not in merged}
    if name_of(change.path) == "logs/refs/stash":  # The ref names the last. See `refs`.
        while merged and next(reversed(merged)) not in now:
            merged.popitem()
    return b"".join(merged.values()) if merged.keys() - now.keys() else logs[-1]


def _logged(log: bytes) -> dict[bytes, bytes]:
    """Each line by all but its first commit, which git rewrites when the line above goes."""
    return {line.partition(b" ")[2]: line for line in log.splitlines(keepends=True)}


def _with_lost_refs(store: Store, change: Change, current: Version) -> bytes:
    """Refs are only added, so none moves."""
    base, wanted, now = (store.bytes_of(v) or b"" for v in (change.before, change.after, current))
    lost = packed_refs(wanted).keys() - packed_refs(base).keys() - packed_refs(now).keys()
    refs = packed_refs(wanted) | packed_refs(now)
    return b"".join(refs[name] for name in sorted({*lost, *packed_refs(now)})) if lost else now


def packed_refs(data: bytes) -> dict[bytes, bytes]:
    """Each ref's lines, by its name."""
    return {name: lines for lines, name in _PACKED_REF.findall(data)}


def _restage(store: Store, change: Change, current: Version) -> bytes | None:
    """A path that the user has staged since stays as they staged it."""
    base, wanted, now = (
        _staged(store, change.path, each) for each in (change.before, change.after, current)
    )
    if base is None or wanted is None or now is None:
        return None
    if now == base and (whole := store.bytes_of(change.after)):
        return whole  # With what no listing shows, such as `git add -N`.
    due = [p for p in base | wanted if now.get(p) == base.get(p) != wanted.get(p)]
    # Mode 0 removes a path at every stage. Each line opens with a tag and a space.
    removals = (b"0 %s\t%s\0" % (now[path][0].split()[2], path) for path in due if path in now)
    additions = (line[2:] + b"\0" for path in due for line in wanted.get(path, ()))
    updates = {"--index-info": b"".join([*removals, *additions])}
    for option, tags in _FLAGS.items():
        flagged = (path for path in due if path in wanted and wanted[path][0][:1] in tags)
        updates[f"{option} --stdin"] = b"".join(path + b"\0" for path in flagged)
    with _index(store, current) as index:
        for options, lines in updates.items():
            command = ("update-index", "-z", *options.split())
            if lines and _git(change.path, index, *command, stdin=lines) is None:
                return None
        return index.read_bytes()


def _staged(store: Store, path: str, version: Version) -> dict[bytes, list[bytes]] | None:
    """Each path's lines: one, or up to three in a conflict. None if git cannot read them."""
    with _index(store, version) as index:
        listing = _git(path, index, "ls-files", "--stage", "-v", "-z")
    entries: dict[bytes, list[bytes]] = {}
    for line in (listing or b"").split(b"\0")[:-1]:
        entries.setdefault(line.partition(b"\t")[2], []).append(line)
    return None if listing is None else entries


@contextmanager
def _index(store: Store, version: Version) -> Iterator[Path]:
    with TemporaryDirectory(dir=store.folder) as folder:
        index = Path(folder, "index")
        if version != ABSENT:
            index.write_bytes(store.bytes_of(version) or b"")
        yield index


def _git(path: str, index: Path, *arguments: str, stdin: bytes = b"") -> bytes | None:
    """With an empty working tree, so that no filter runs."""
    env = {
        "GIT_DIR": os.path.dirname(path),
        "GIT_INDEX_FILE": str(index),
        "GIT_WORK_TREE": str(index.parent),
        "GIT_ALLOW_PROTOCOL": "none",
    }
    try:
        done = git(index.parent, *arguments, env=env, stdin=stdin)
    except FileNotFoundError:
        return None
    return None if done.returncode else done.stdout
