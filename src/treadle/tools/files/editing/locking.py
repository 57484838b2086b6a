"""Taking turns with other sessions and processes that edit the same files.

A write replaces its file, so the lock is on the file's folder. It leaves nothing on disk. A file
with hard links is written in place, perhaps from another folder, so it is locked too.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import ExitStack, asynccontextmanager, suppress
from pathlib import Path

from treadle.core.errors import ToolError
from treadle.host.system import try_lock

PATIENCE_SECONDS = 30
_POLL_SECONDS = 0.005


@asynccontextmanager
async def locked(paths: Sequence[Path]) -> AsyncIterator[None]:
    """A holder may be suspended, so this gives up after a while."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    with ExitStack() as held:
        for place in (*sorted({path.parent for path in paths}), *_linked(paths)):
            while not try_lock(str(place), held):
                if time.monotonic() > deadline:
                    raise ToolError(f"Another process has locked {place}. Nothing was changed.")
                await asyncio.sleep(_POLL_SECONDS)
        yield


def _linked(paths: Sequence[Path]) -> list[Path]:
    """One name for each, in an order that every process shares."""
    by_inode = {}
    for path in paths:
        with suppress(OSError):
            if path.is_file() and (status := path.stat()).st_nlink > 1:
                by_inode[status.st_dev, status.st_ino] = path
    return [path for _, path in sorted(by_inode.items())]
