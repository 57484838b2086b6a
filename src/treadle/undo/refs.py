"""Undo never moves git's refs. It remembers them, so that it can say where a lost commit is.

The stash is a list of the user's work, not a place in history, so what a run took off it goes back.
"""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from treadle.host.git import git, listed, repository_root
from treadle.undo.store import Store
from treadle.undo.versions import ABSENT, Change, Version, links

_MOST = 10
_STASH = os.path.join(os.sep, ".git", "logs", "refs", "stash")
_HEAD, _HEAD_LOG, _REF_TABLES = (
    name.replace("/", os.sep) for name in ("/HEAD", "/logs/HEAD", "/reftable/tables.list")
)
_BRANCHES = re.compile(r"(?P<top>.*?)/\.git/(packed-refs|(?P<name>refs/heads/.+))")
_REBASES = tuple(os.path.join(os.sep, ".git", name) for name in ("rebase-merge", "rebase-apply"))


def read(root: Path) -> bytes:
    """HEAD, and every ref but the remotes'."""
    lines = listed(root, "show-ref", "--head").splitlines() if repository_root(root) else []
    return b"\n".join(line for line in lines if b" refs/remotes/" not in line)


def advice(root: Path, before: bytes) -> list[str]:
    old, new = _by_name(before), _by_name(read(root)) if before else {}
    moved = [
        f"  {name} was {commit[:12]}, and is now {new.get(name, 'gone')[:12]}"
        for name, commit in old.items()
        if new.get(name) != commit
    ]
    if not moved:
        return []
    way_back = "`git branch NAME COMMIT` gets a commit back"
    where = "if it is still in the repository" if new else "in any other clone that has it"
    return [f"Git's refs were left as they are. {way_back}, {where}:", *moved[:_MOST]]


def moved_heads(store: Store, changes: list[Change]) -> set[str]:
    """The git folders whose HEAD went to another commit, or may have."""
    moved = set()
    for change in changes:
        if change.path.endswith(_HEAD_LOG):
            before, after = (store.bytes_of(each) or b"" for each in (change.before, change.after))
            if after.startswith(before):
                added = [line.split()[:2] for line in after[len(before) :].splitlines()]
                has_moved = bool(added) and added[0][:1] != added[-1][1:]
            else:
                has_moved = _any_moved(store, changes)
            moved |= {change.path.removesuffix(_HEAD_LOG)} if has_moved else set()
        elif change.path.endswith(_REF_TABLES) and change.before != change.after:
            moved.add(change.path.removesuffix(_REF_TABLES))
    return moved


def keep_replaced_history(store: Store, root: Path, changes: list[Change]) -> Iterator[str]:
    """A line for each branch that lost commits. If none of them is left, they get a new one."""
    latest = {link.path: link.before for link in links(c for c in changes if "refs" in c.path)}
    for top, old in _branches(store, latest).items():
        new = _by_name(read(top)) if (top / ".git").is_dir() else {}
        for ref, commit in old.items():
            if new.get(ref, commit) == commit:
                continue
            name, place = ref.removeprefix("refs/heads/"), os.path.relpath(top / ".git", root)
            shared = listed(top, "merge-base", commit, new[ref]).decode().strip()
            if not shared:
                listed(top, "branch", "--", spare := f"{name}-{commit[:12]}", commit)
                if f"refs/heads/{spare}" in _by_name(read(top)):
                    yield f"In {place}, {name} has a new history. The old one is branch {spare}."
            elif shared != commit and top != repository_root(root):  # `advice` has that one.
                yield f"In {place}, {name} was {commit[:12]}, and is now {new[ref][:12]}."


def unfinished_rebases(root: Path, changes: list[Change]) -> Iterator[str]:
    """A line for each that the run began. Ending it would move HEAD."""
    for link in links(change for change in changes if change.path.endswith(_REBASES)):
        if link.before == ABSENT and os.path.isdir(link.path):
            place = os.path.relpath(os.path.dirname(link.path), root)
            yield f"In {place}, the run's rebase is still under way. `git rebase --abort` ends it."


def put_back_stashes(store: Store, changes: Iterable[Change]) -> list[str]:
    """Returns a line for each. Undo has just taken a popped one's changes out of the files."""
    lines = []
    for link in links(change for change in changes if change.path.endswith(_STASH)):
        if not os.path.exists(link.path):  # Undo has moved that repository, or removed it.
            continue
        top, left = Path(link.path.removesuffix(_STASH)), _stashes(store, link.after)
        present = listed(top, "stash", "list", "--format=%H").decode().split()
        for commit, title in _stashes(store, link.before).items():
            if commit not in left and commit not in present:
                stored = git(top, "stash", "store", "--message", title, commit)
                lines += [] if stored.returncode else [f"Put back your stash {commit[:12]}."]
    return lines


def _stashes(store: Store, log: Version) -> dict[str, str]:
    """Each one's commit and title, the oldest first."""
    text = os.fsdecode(store.bytes_of(log) or b"")
    return dict(re.findall(r"(?m)^\w+ (\w+) [^\t\n]*\t(.*)$", text))


def _any_moved(store: Store, changes: list[Change]) -> bool:
    """Whether a HEAD or a branch has a new value. For when HEAD's log has expired."""
    old = _branches(store, {change.path: change.before for change in reversed(changes)})
    new = _branches(store, {change.path: change.after for change in changes})
    heads = (c for c in changes if c.path.endswith(_HEAD) and not c.path.endswith(_HEAD_LOG))
    return any(head.before != head.after for head in heads) or any(
        new[top].items() - old[top].items() for top in new
    )


def _branches(store: Store, files: dict[str, Version]) -> dict[Path, dict[str, str]]:
    """The commit of each branch that these files name, by the top of its repository."""
    found: dict[Path, dict[str, str]] = {}
    for path in sorted(files):  # `packed-refs` first, since a ref's own file overrides it.
        if match := _BRANCHES.fullmatch(path.replace(os.sep, "/")):
            data = store.bytes_of(files[path]) or b""
            lines = b"%s %s" % (data.strip(), os.fsencode(match["name"])) if match["name"] else data
            branches = re.findall(r"(?m)^([0-9a-f]{40,64}) (refs/heads/\S+)$", os.fsdecode(lines))
            found.setdefault(Path(match["top"]), {}).update((ref, tip) for tip, ref in branches)
    return found


def _by_name(refs: bytes) -> dict[str, str]:
    lines = (line.decode(errors="replace").partition(" ") for line in refs.splitlines())
    return {name: commit for commit, _, name in lines}
