"""ripgrep, which decides what counts as a project's files.

- Ignore files apply, with or without git. Dot files count, but `.git` does not.
- The user's own ripgrep configuration never applies.
- Links are not followed, so a name joined to a real folder is a real path.
"""

import os
import shutil
import subprocess
import sysconfig
from pathlib import Path

from treadle.core.errors import ToolError
from treadle.host.git import repository_root


def command(root: Path, *arguments: str) -> list[str]:
    """The command line of a search, to be run in `root`."""
    # Inside a repository this flag would also let in the ignore files of the folders above it.
    without_git = [] if repository_root(root) else ["--no-require-git"]
    return [_program(root), "--no-config", "--hidden", "--glob=!.git", *without_git, *arguments]


def list_files(root: Path, *, ignored: bool = False) -> list[str]:
    """Sorted names, relative to `root` and with forward slashes. `ignored` files can be let in."""
    flags = ["--files", "--null", "--path-separator=/", *(["--no-ignore"] if ignored else [])]
    listing = subprocess.run(
        command(root, *flags), cwd=root, stdin=subprocess.DEVNULL, capture_output=True, check=False
    )
    return sorted(os.fsdecode(listing.stdout).split("\0")[:-1])


def _program(root: Path) -> str:
    """It runs outside the sandbox, so one that the model could have written is passed over."""
    found = shutil.which("rg")
    if found and os.path.isabs(found) and not Path(found).is_relative_to(root):
        return found
    for scheme in (sysconfig.get_default_scheme(), sysconfig.get_preferred_scheme("user")):
        if bundled := shutil.which("rg", path=sysconfig.get_path("scripts", scheme)):
            return bundled
    raise ToolError("ripgrep (rg) is missing. Install it, or reinstall Treadle.")
