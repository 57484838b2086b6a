"""Undo never moves git's refs. It remembers them, so that it can say where a lost commit is.

The stash is a list of the user's work, not a place in history, so what a run took off it goes back.
"""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from treadle.host.git import git, listed, repository_root
from treadle.undo.store import Store
from treadle.undo.versions import Change, Version, chains

_MOST = 10
_STASH = os.path.join(os.sep, ".git", "logs", "refs", "stash")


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


def put_back_stashes(store: Store, changes: Iterable[Change]) -> list[str]:
    """Returns a line for each. Undo has just taken a popped one's changes out of the files."""
    lines = []
    for path, chain in chains(each for each in changes if each.path.endswith(_STASH)).items():
        if not os.path.exists(path):  # Undo has moved that repository, or removed it.
            continue
        top = Path(path.removesuffix(_STASH))
        left = stashes(store, chain[-1].after)
        present = listed(top, "stash", "list", "--format=%H").decode().split()
        for commit, title in stashes(store, chain[0].before).items():
            if commit not in left and commit not in present:
                stored = git(top, "stash", "store", "--message", title, commit)
                lines += [] if stored.returncode else [f"Put back your stash {commit[:12]}."]
    return lines


def stashes(store: Store, log: Version) -> dict[str, str]:
    """Each one's commit and title, the oldest first."""
    text = os.fsdecode(store.bytes_of(log) or b"")
    return dict(re.findall(r"(?m)^\w+ (\w+) [^\t\n]*\t(.*)$", text))


def _by_name(refs: bytes) -> dict[str, str]:
    lines = (line.decode(errors="replace").partition(" ") for line in refs.splitlines())
    return {name: commit for commit, _, name in lines}
