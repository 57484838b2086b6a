"""A copy's own git repository, and the way home for its commits.

It reads the project's objects and settings, and starts with the same branches, tags and hooks. A
git worktree would share its refs and stash with the user, and could be pruned by anyone.
"""

import os
import shutil
from itertools import pairwise
from pathlib import Path

from msgspec import Struct

from treadle.core.text import count
from treadle.host.git import GitFailed, git, listed, output
from treadle.undo.isolation.replaying import replay

_HEADS, _TAGS, _REMOTES = "refs/heads/", "refs/tags/", "refs/remotes/"
_UNDER_WAY = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply")
_FETCH = (
    *("-c", "protocol.file.allow=always", "-c", "protocol.version=2", "fetch", "--quiet"),
    *("--no-tags", "--no-recurse-submodules", "--no-auto-gc", "--no-write-fetch-head"),
)


class Tip(Struct, frozen=True):
    target: str
    ref: str
    """The name that would suit it in the project."""

    @property
    def is_tag(self) -> bool:
        return self.ref.startswith(_TAGS)

    @property
    def key(self) -> str:
        """A tag is news even on an old commit. A branch is not."""
        return f"{self.target} {self.ref}" if self.is_tag else self.target


class Repository(Struct, frozen=True):
    top: Path
    copy: Path
    branch: str

    def create(self, commit: str) -> list[str]:
        """Returns the keys of its branches and tags. With no `commit`, its branch is empty."""
        shared = self.top / output(self.top, "rev-parse", "--git-common-dir")
        own = self.copy / ".git"
        object_format = output(self.top, "rev-parse", "--show-object-format")
        options = ("--quiet", "--template=", f"--object-format={object_format}")
        output(self.copy, "init", *options, GIT_DEFAULT_REF_FORMAT="files")
        (own / "objects/info/alternates").write_bytes(bytes(shared / "objects") + b"\n")
        for name in ("hooks", "info"):
            if (shared / name).is_dir():
                shutil.copytree(shared / name, own / name, ignore_dangling_symlinks=True)
        if (shared / "shallow").exists():
            shutil.copy(shared / "shallow", own)
        refs = _refs(self.top, _HEADS, _TAGS, _REMOTES)
        lines = "".join(f"{target} {name}\n" for name, target in refs.items())
        (own / "packed-refs").write_bytes(os.fsencode(lines))
        if commit:
            (own / _HEADS / self.branch).write_text(f"{commit}\n")
        (own / "HEAD").write_text(f"ref: {_HEADS}{self.branch}\n")
        output(self.copy, "config", "include.path", str(shared / "config"))
        with (own / "config").open("a") as config:
            config.write("[core]\n\tbare = false\n")  # The project may be a bare one's worktree.
        if commit:
            self._make_index()
        tips = (Tip(target, name) for name, target in refs.items())
        return [commit, *(tip.key for tip in tips if not tip.ref.startswith(_REMOTES))]

    def overlook(self, names: list[str]) -> None:
        """Have git take these paths for unchanged, so that no commit includes them."""
        if not names:
            return
        tracked = set(listed(self.copy, "ls-files", "-z").split(b"\0"))
        listing = b"\0".join(tracked.intersection(map(os.fsencode, names)))
        git(self.copy, "update-index", "--assume-unchanged", "-z", "--stdin", stdin=listing)

    @property
    def is_worktree(self) -> bool:
        """Earlier versions made these. All but its HEAD is the project's."""
        return (self.copy / ".git").is_file()

    def new_tips(self, settled: frozenset[str]) -> list[Tip]:
        """The commits and tags that only the copy holds."""
        refs = {} if self.is_worktree else _refs(self.copy, _HEADS, _TAGS)
        tips = [Tip(target, name) for name, target in refs.items()]
        if head := head_of(self.copy):
            unnamed = dict.fromkeys([head, *self._set_aside()]).keys() - refs.values()
            tips += [Tip(commit, _HEADS + self.branch) for commit in sorted(unnamed)]
        return [tip for tip in tips if tip.key not in settled and not self._is_home(tip)]

    def bring_home(
        self, start: str, tips: list[Tip], overruled: set[str], *, as_commits: bool
    ) -> list[str]:
        """Those made on the copy's own branch join the user's. Returns what to tell the user.

        They do not if they change a path that is `overruled`.
        """
        output(self.top, *_FETCH, str(self.copy), *(tip.target for tip in tips))
        head, branch = head_of(self.copy), output(self.copy, "branch", "--show-current")
        own = Tip(head, _HEADS + self.branch) if branch in ("", self.branch) else None
        news = []
        for tip in tips:
            try:
                joins = as_commits and tip == own
                if joins and overruled and overruled & self._paths(start, tip.target):
                    news.append(f"Its commits hold its side of a conflict. {self._keep(tip)}")
                else:
                    news.append(self._join(start, tip.target) if joins else self._keep(tip))
            except GitFailed:
                news.append(f"Its commits do not fit on your branch. {self._keep(tip)}")
        return news

    def _make_index(self) -> None:
        """The user's, with nothing staged. It knows what a sparse checkout leaves out."""
        theirs = self.top / output(self.top, "rev-parse", "--git-dir")
        for file in (*theirs.glob("index"), *theirs.glob("sharedindex.*")):
            shutil.copy2(file, self.copy / ".git")
        output(self.copy, "read-tree", "-i", "--reset", "HEAD")

    def _set_aside(self) -> list[str]:
        """Stashes, and commits that a checkout left behind on no branch."""
        log = output(self.copy, "reflog", "show", "--format=%H %gs", "HEAD", "--").splitlines()
        left = [
            earlier.split()[0]
            for later, earlier in pairwise(log)
            if f" checkout: moving from {earlier.split()[0]} " in later
        ]
        held = ("for-each-ref", "--count=1", "--contains")
        stashes = "" if self.is_worktree else output(self.copy, "stash", "list", "--format=%H")
        return [
            *(commit for commit in left if not output(self.copy, *held, commit)),
            *stashes.split(),
        ]

    def _is_home(self, tip: Tip) -> bool:
        if tip.is_tag:
            return _refs(self.top, tip.ref).get(tip.ref) == tip.target
        elsewhere = ("--not", "--branches", "--tags", "--remotes")
        no_lazy_fetch = {"GIT_ALLOW_PROTOCOL": "none"}
        found = git(self.top, "rev-list", "-1", tip.target, *elsewhere, env=no_lazy_fetch)
        return not (found.returncode or found.stdout)

    def _join(self, start: str, tip: str) -> str:
        """Only HEAD and the index change here. The files have arrived already."""
        own = self.top / output(self.top, "rev-parse", "--git-dir")
        if any((own / name).exists() for name in _UNDER_WAY):
            raise GitFailed
        if not (start and (old := head_of(self.top))):
            return self._begin_branch(tip)
        output(self.top, "merge-base", "--is-ancestor", start, tip)
        commits = self._commits(f"{start}..{tip}")
        new = tip if old == start else replay(self.top, commits, old)
        output(self.top, "read-tree", "-i", "-m", old, new)  # Refuses to lose what is staged.
        output(self.top, "update-ref", "-m", "treadle apply", "HEAD", new, old)
        way_back = f"Undo takes back only the files; `git reset {old[:12]}` takes back commits."
        return f"Your branch gained {count(len(commits), 'commit')}. {way_back}"

    def _begin_branch(self, tip: str) -> str:
        """In a repository that has no commit yet."""
        if head_of(self.top):
            raise GitFailed
        output(self.top, "read-tree", "-i", "-m", self._empty_tree(), tip)
        output(self.top, "update-ref", "-m", "treadle apply", "HEAD", tip, "")
        gained = count(len(self._commits(tip)), "commit")
        return f"Your branch gained {gained}. Undo takes back only the files."

    def _commits(self, span: str) -> list[str]:
        return output(self.top, "rev-list", "--reverse", "--first-parent", span).split()

    def _paths(self, start: str, tip: str) -> set[str]:
        """The files and folders that differ between two commits. With no `start`, all."""
        old = start or self._empty_tree()
        return set(output(self.top, "diff-tree", "-t", "-z", "--name-only", old, tip).split("\0"))

    def _empty_tree(self) -> str:
        return output(self.top, "hash-object", "-t", "tree", "--stdin")

    def _keep(self, tip: Tip) -> str:
        """No ref that exists is moved."""
        ref, short = tip.ref, tip.target[:7]
        if git(self.top, "update-ref", ref, tip.target, "").returncode:
            ref = f"{_TAGS if tip.is_tag else _HEADS}{self.branch}-{short}"
            output(self.top, "update-ref", ref, tip.target)
        if tip.is_tag:
            return f"You have its tag {ref.removeprefix(_TAGS)}."
        return f"Commit {short} is on the new branch {ref.removeprefix(_HEADS)}."


def head_of(folder: Path) -> str:
    """Empty where there is no commit."""
    return listed(folder, "rev-parse", "-q", "--verify", "HEAD").decode().strip()


def _refs(folder: Path, *kinds: str) -> dict[str, str]:
    lines = output(folder, "for-each-ref", "--format=%(refname) %(objectname)", *kinds).split("\n")
    return {name: target for name, _, target in (line.partition(" ") for line in lines if line)}
