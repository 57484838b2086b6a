"""Finding the secret and protected files in a tree, before and after each command.

A folder is listed again only if it has changed, so a survey costs one `stat` a folder.
"""

import os
import time
from collections import deque
from pathlib import Path

from msgspec import Struct

from treadle.policy.places import RUN_LATER, Places, is_env_name

FOLDER_LIMIT = 20_000
_SKIPPED = {"node_modules", "site-packages", "__pycache__"}
_CLOCK_TICK_NS = 20_000_000  # A change this soon after another may leave the same timestamp.


class Found(Struct):
    env_files: list[Path] = []
    denied: list[Path] = []
    protected: list[Path] = []
    complete: bool = True


class _Listing(Struct, frozen=True):
    stamp: int
    folders: list[str]
    notable: list[Path]


class Survey:
    def __init__(self, places: Places) -> None:
        self.size = FOLDER_LIMIT
        """How many folders the last survey visited."""
        self._places = places
        self._above = [folder / ".env" for folder in places.root.parents]
        self._listings: dict[str, _Listing] = {}

    def take(self) -> Found:
        places, found = self._places, Found()
        for path in (*filter(os.path.lexists, self._above), *self._walk(found)):
            if places.is_denied(path.as_posix()):
                found.denied.append(path)
            elif path.name.lower() in RUN_LATER:
                found.protected.append(path)
            elif places.is_secret_env(path):
                found.env_files.append(path.resolve())
        return found

    def _walk(self, found: Found) -> list[Path]:
        """Breadth first, so that the limit cuts off only the deepest folders."""
        tops = dict.fromkeys(map(str, [*self._places.roots, *self._places.copies]))
        listings: dict[str, _Listing] = {}
        waiting, notable = deque(tops), []
        while waiting and len(listings) < FOLDER_LIMIT:
            folder = waiting.popleft()
            if folder not in listings and (listing := self._listing(folder)):
                listings[folder] = listing
                waiting += listing.folders
                notable += listing.notable
        self._listings, self.size, found.complete = listings, len(listings), not waiting
        return notable

    def _listing(self, folder: str) -> _Listing | None:
        try:
            stamp = os.stat(folder).st_ctime_ns  # Unlike mtime, no program can set this back.
            if (known := self._listings.get(folder)) and known.stamp == stamp:
                return known
            settled = time.time_ns() - stamp > _CLOCK_TICK_NS
            return self._list(folder, stamp if settled else 0)
        except PermissionError:  # A command may have locked it, to hide what is in it.
            return self._listings.get(folder)
        except OSError:
            return None

    def _list(self, folder: str, stamp: int) -> _Listing:
        listing, home = _Listing(stamp, [], []), str(self._places.home)
        for entry in list(os.scandir(folder)):
            name = entry.name
            dotted = name[0] == "." and (name.lower() in RUN_LATER or is_env_name(name))
            if entry.path == home:
                continue
            if dotted or self._places.is_denied(entry.path):
                listing.notable.append(Path(entry.path))
            elif name not in _SKIPPED and entry.is_dir(follow_symlinks=False):
                listing.folders.append(entry.path)
        return listing
