"""Finding the instruction files that apply to a folder."""

import os
from collections.abc import Iterator
from pathlib import Path

from treadle.host.git import repository_root

PERSONAL = "instructions.md"
_NAMES = ("agents.md", "claude.md", "codex.md", ".codex.md")  # The first that a folder has.


def project_docs(root: Path) -> Iterator[Path]:
    """From the repository's root down to the working directory."""
    top = repository_root(root) or root
    return _docs_in([top, *_descent(top, root)], top)


def deeper_docs(root: Path, path: Path) -> Iterator[Path]:
    """Those below the working directory, on the way down to `path`."""
    folder = path if path.is_dir() else path.parent
    return _docs_in(_descent(root, folder), repository_root(root) or root)


def _descent(top: Path, bottom: Path) -> list[Path]:
    return [folder for folder in (*reversed(bottom.parents), bottom) if top in folder.parents]


def _docs_in(folders: list[Path], project: Path) -> Iterator[Path]:
    for folder in folders:
        try:
            found = sorted(name for name in os.listdir(folder) if name.lower() in _NAMES)
        except OSError:
            continue
        for name in sorted(found, key=lambda name: _NAMES.index(name.lower())):
            # A cloned link must not send one of the user's own files to the model.
            path = Path(os.path.realpath(folder / name))
            if path.is_file() and path.is_relative_to(project) and ".git" not in path.parts:
                yield path
                break
