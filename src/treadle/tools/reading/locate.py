"""Finding the file that was meant, when its name was typed as it looks."""

import os
import unicodedata
from pathlib import Path

from treadle.core.errors import ToolError
from treadle.core.text import did_you_mean, well_formed
from treadle.core.workspace import Workspace, resolve, shown


def locate(root: Path, name: str) -> Path:
    """The named path, or the one beside it whose name differs only in ways nobody can see."""
    path = resolve(root, name)
    if os.path.lexists(path):
        return path
    twins = [other for other in _neighbours(path) if _looks(other) == _looks(path.name)]
    return resolve(path.parent, twins[0]) if len(twins) == 1 else path


def missing(workspace: Workspace, path: Path) -> ToolError:
    near = (name for name in _neighbours(path) if not workspace.hides(path.parent / name))
    return ToolError(
        f"{shown(workspace.root, path)} does not exist.{did_you_mean(path.name, near)}"
    )


def _neighbours(path: Path) -> list[str]:
    try:
        return os.listdir(path.parent)
    except OSError:
        return []


def _looks(name: str) -> str:
    return unicodedata.normalize("NFKC", well_formed(name)).replace("’", "'")
