"""Undo never moves git's refs. It remembers them, so that it can say where a lost commit is."""

from pathlib import Path

from treadle.host.git import listed, repository_root

_MOST = 10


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


def _by_name(refs: bytes) -> dict[str, str]:
    lines = (line.decode(errors="replace").partition(" ") for line in refs.splitlines())
    return {name: commit for commit, _, name in lines}
