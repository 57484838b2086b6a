"""Finding the user's files of one kind."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path


def files_in(folders: Iterable[Path], suffix: str) -> list[Path]:
    """Of two files with one name, the later folder's. A leading `.` or `_` switches a file off."""
    found: dict[str, Path] = {}
    for folder in folders:
        with suppress(OSError):
            for name in sorted(os.listdir(folder)):
                if name.lower().endswith(suffix) and name[0] not in "._":
                    found[name.lower()] = folder / name
    return list(found.values())
