"""Git's diff of the files as they are now. The user's index is read, and never written."""

import os
import shutil
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from treadle.core.errors import UsageError
from treadle.core.secrets import redact
from treadle.core.text import one_line, well_formed
from treadle.host.git import listed, output, repository_root

# No program of the user's runs, and their settings do not change the format.
_DIFF = (
    *("-c", "core.quotePath=false", "diff", "--relative", "--no-color", "--no-ext-diff"),
    *("--no-textconv", "--ignore-submodules=dirty", "--submodule=short"),
    *("--src-prefix=a/", "--dst-prefix=b/"),
)


def diff_against(root: Path, base: str, hides: Callable[[Path], bool]) -> str:
    """What changed in `root` since it parted from `base`, untracked files included.

    Paths are relative to `root`, and those that it `hides` are only named. Raises `UsageError`.
    """
    start = _parting_point(root, base)
    with tempfile.TemporaryDirectory() as scratch:
        index = Path(scratch, "index")
        run = partial(output, root, GIT_INDEX_FILE=str(index))
        own_index = listed(root, "rev-parse", "--git-path", "index").rstrip(b"\n")
        with suppress(FileNotFoundError):
            shutil.copy2(root / os.fsdecode(own_index), index)
        untracked = _names(run("ls-files", "-z", "--others", "--exclude-standard"))
        repositories = [name for name in untracked if name.endswith("/")]
        if new := [name for name in untracked if name[-1] != "/" and not hides(root / name)]:
            source = ("--pathspec-from-file=-", "--pathspec-file-nul")
            names = os.fsencode("\0".join(new))
            run("--literal-pathspecs", "add", "--intent-to-add", *source, stdin=names)
        changed = _names(run(*_DIFF, "--name-only", "--no-renames", "-z", start, "--"))
        hidden = [name for name in changed if hides(root / name)]
        excluded = (f":(exclude,literal){name}" for name in hidden)
        text = run(*_DIFF, start, "--", ".", *excluded)
    secret = sorted({*hidden, *untracked} - {*new, *repositories})
    notes = [f"{name} differs, but is secret" for name in secret]
    notes += [f"{name} is a new repository" for name in repositories]
    lines = [*(one_line(note, 400) for note in notes), text]
    return redact(well_formed("".join(f"{line}\n" for line in lines if line)))


def status_of(root: Path) -> str:
    """The whole repository's, so also what is only staged, or is outside `root`."""
    options = ("--porcelain", "--untracked-files=normal", "--ignore-submodules=dirty")
    return redact(well_formed(output(root, "-c", "core.quotePath=false", "status", *options)))


def names_commit(root: Path, name: str) -> bool:
    return bool(_commit(root, name))


def _parting_point(root: Path, base: str) -> str:
    """What `base` has gained since would otherwise show as removed here."""
    if not repository_root(root):
        raise UsageError(f"{root} is not in a git repository, so there is no {base} to compare to.")
    if commit := _commit(root, base):
        return listed(root, "merge-base", commit, "HEAD").decode().strip() or commit
    if base != "HEAD":
        raise UsageError(f"There is no branch or commit {base!r}.")
    return listed(root, "hash-object", "-t", "tree", "--stdin").decode().strip()  # The empty tree.


def _commit(root: Path, name: str) -> str:
    query = ("rev-parse", "-q", "--verify", "--end-of-options", f"{name}^{{commit}}")
    return "" if "\0" in name else listed(root, *query).decode().strip()


def _names(listing: str) -> list[str]:
    return listing.split("\0")[:-1]
