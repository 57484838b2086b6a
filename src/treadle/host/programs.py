"""Finding the user's own copy of a program that is to run outside the sandbox."""

import os
import shutil
from pathlib import Path


def find_outside(project: Path, name: str) -> str | None:
    """PATH may lead into the project, where a confined command could have planted one."""
    folders = (folder for folder in os.get_exec_path() if os.path.isabs(folder))
    outside = [folder for folder in folders if not Path(folder).resolve().is_relative_to(project)]
    return shutil.which(name, path=os.pathsep.join([*outside, os.defpath]))
