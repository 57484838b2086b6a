"""Keeping, for a while, what would otherwise be lost with a copy."""

import shutil
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from treadle.host.files import private_folder

DAYS = 30
_FOLDER = "set-aside"


def new_folder(home: Path) -> Path:
    """Those that have had their time are removed first."""
    parent, oldest = private_folder(home / _FOLDER), time.time() - DAYS * 24 * 3600
    for folder in parent.iterdir():
        with suppress(OSError):
            if folder.stat().st_mtime < oldest:
                shutil.rmtree(folder)
    return Path(tempfile.mkdtemp(prefix=time.strftime("%Y-%m-%d-"), dir=parent)).resolve()
