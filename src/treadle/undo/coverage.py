"""Which paths undo covers: all in the project but what a tool can make again.

Being ignored is not enough to be left out, since data and local settings are ignored too. A folder
must also have a tool's name or mark. A file that git tracks is always covered. So is a folder that
held files before a run gave it such a mark or rule, as `python -m venv src` does.
"""

import os
import re
import time
from collections.abc import Set
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from msgspec import Struct

from treadle.host.git import listed
from treadle.undo import repositories
from treadle.undo.ignoring import CACHES, FILE_NAME, Ignoring, Rules, with_folders
from treadle.undo.open_changes import status_of

_BUILT_FOLDER = re.compile(
    r"""_?build|cmake-build-.*|dist|target|obj|zig-out|\.zig-cache|dist-newstyle|\.stack-work
    |\.build|DerivedData|Pods|vendor|bower_components|\.pnpm-store|\.gradle|\.dart_tool|\.terraform
    |\.next|\.nuxt|\.svelte-kit|\.angular|\.turbo|\.vite|\.parcel-cache|\.cache|\.nox|\.hypothesis
    |.*\.egg-info|\.eggs|coverage|htmlcov|\.nyc_output""",
    re.VERBOSE,
)
_BUILT_FILES = (".o", ".pyc", ".class", ".tsbuildinfo", ".eslintcache", ".DS_Store")
_CACHE_TAG = "CACHEDIR.TAG"
_MARKS = (_CACHE_TAG, "pyvenv.cfg")
_ANY_NAME = "any other name"
_DECIDING = (FILE_NAME, *_MARKS)


class _Folder(Struct, frozen=True):
    rules: Rules
    is_ignored: bool = False
    is_built: bool = False
    tracked: Set[str] = frozenset()
    """What git tracks in a built folder that no rule ignores."""


class Coverage(Ignoring):
    def __init__(self, root: Path, home: Path) -> None:
        super().__init__(root, home)
        self._top_folder, self._inside = str(root), os.path.join(root, "")
        self._holds_home = self._home.startswith(self._inside)
        self._folders: dict[str, _Folder] = {}
        self._index_time = 0
        self._tracked: dict[str, Set[str]] = {}
        self._run_started = time.time()
        self._earlier_rules: dict[str, Rules] = {}
        """For each folder whose ignore file the run may have changed."""
        self._never_built: set[str] = set()

    def begin_run(self) -> None:
        self._run_started = time.time()
        self._earlier_rules = {self._top_folder: self.outermost.within(self._top_folder)}

    def refresh(self) -> None:
        """Between calls, since the rules and the tracked files may have changed."""
        self._folders = {}
        with suppress(OSError):
            index = (self._top or self._root) / ".git" / "index"
            if (changed := index.stat().st_mtime_ns) != self._index_time:
                self._index_time, self._tracked = changed, {}
                vars(self).pop("_exceptions", None)

    def reconsider(self, path: str) -> None:
        """A call is about to write this. What was found to be built stays so until it ends."""
        folder, name = os.path.split(path)
        if name in _DECIDING and not self._folder(folder).is_built:
            if name == FILE_NAME:
                self._earlier_rules.setdefault(folder, self._folder(folder).rules)
            elif self._holds_older_file(folder):
                self._never_built.add(folder)
            self._folders = {
                key: each for key, each in list(self._folders.items()) if each.is_built
            }

    def will_be_built(self, path: str) -> str | None:
        """The folder that writing this marks as a tool's. Call `reconsider` first."""
        folder, name = os.path.split(path)
        is_mark = name in _MARKS and folder.startswith(self._inside)
        is_ordinary = is_mark and not repositories.folder_of(path) and not os.path.lexists(path)
        return folder if is_ordinary and folder not in self._never_built else None

    def covers(self, path: str, *, is_folder: bool = False) -> bool:
        if not path.startswith(self._inside):
            repository = repositories.folder_of(path)
            is_own = bool(repository) and repository == self._git_folder
            return path == self._top_folder or (is_own and not repositories.is_scratch(path))
        if self._holds_home and f"{path}{os.sep}".startswith(self._home + os.sep):
            return False
        if repositories.folder_of(path):
            return self._covers_in_repository(path)
        folder = self._folder(path if is_folder else path.rpartition(os.sep)[0])
        if folder.is_built or (path.endswith(_BUILT_FILES) and self.is_ignored(path)):
            return path in self._exceptions or path in folder.tracked
        return True

    def is_ignored(self, path: str) -> bool:
        if not path.startswith(self._inside) or repositories.folder_of(path):
            return False
        folder = self._folder(os.path.dirname(path))
        name = path + os.sep if os.path.isdir(path) else path
        return (
            bool(folder.is_ignored or folder.rules.verdict(name)) and path not in self._exceptions
        )

    def ignores(self, rules: Rules, entry: os.DirEntry[str]) -> bool:
        """A sweep meets a cache's tag only in a folder that was covered before it came."""
        is_folder = entry.is_dir(follow_symlinks=False)
        return not self.covers(entry.path, is_folder=is_folder) and entry.name != _CACHE_TAG

    @cached_property
    def _git_folder(self) -> str:
        """That of a subfolder or a linked worktree is outside it, yet commands may write there."""
        name = os.fsdecode(listed(self._root, "rev-parse", "--git-common-dir")).removesuffix("\n")
        return repositories.folder_of(os.path.realpath(self._root / name)) if name else ""

    def _covers_in_repository(self, path: str) -> bool:
        holder = os.path.dirname(repositories.folder_of(path))
        return not repositories.is_scratch(path) and not self._folder(holder).is_built

    def _folder(self, path: str) -> _Folder:
        if (folder := self._folders.get(path)) is None:
            folder = self._folders[path] = self._judge(path)
        return folder

    def _judge(self, path: str) -> _Folder:
        if len(path) <= len(self._top_folder):
            return _Folder(self.outermost.within(self._top_folder))
        above, name = os.path.split(path)
        if (outer := self._folder(above)).is_built:
            return outer
        verdict = outer.rules.verdict(path + os.sep)
        is_ignored = outer.is_ignored or bool(verdict)
        is_cache = name in CACHES and verdict is not False
        is_cargos = name == "target" and os.path.exists(os.path.join(above, "Cargo.toml"))
        is_built = path not in self._never_built and (
            is_cache
            or any(os.path.exists(os.path.join(path, mark)) for mark in _MARKS)
            or (is_cargos and not self._holds_older_file(path))  # Its mark is yet to come.
        )
        has_built_name = not is_built and verdict and _BUILT_FOLDER.fullmatch(name)
        # A rule such as `data/*` does not say that `data/target` is a build's.
        if has_built_name and not outer.rules.verdict(os.path.join(above, _ANY_NAME, "")):
            if self._is_newly_ignored(path) and self._holds_older_file(path):
                self._never_built.add(path)
            is_built = path not in self._never_built
        if is_built:
            tracked = frozenset() if is_ignored or is_cache else self._tracked_in(path)
            return _Folder(outer.rules, is_ignored, True, tracked)
        # As in git, the rules around a nested repository do not reach into it.
        is_repository = os.path.exists(os.path.join(path, ".git"))
        return _Folder((Rules() if is_repository else outer.rules).within(path), is_ignored)

    def _is_newly_ignored(self, path: str) -> bool:
        return any(
            self._folder(folder).rules.verdict(path + os.sep) and not rules.verdict(path + os.sep)
            for folder, rules in list(self._earlier_rules.items())
            if path.startswith(folder + os.sep)
        )

    def _holds_older_file(self, folder: str) -> bool:
        files = (os.path.join(place, name) for place, _, names in os.walk(folder) for name in names)
        return any((now := status_of(file)) and now.st_ctime < self._run_started for file in files)

    def _tracked_in(self, folder: str) -> Set[str]:
        if folder not in self._tracked:
            self._tracked[folder] = with_folders(self._tracked_files("--", folder))
        return self._tracked[folder]
