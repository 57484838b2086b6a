"""Which paths git would ignore, whether or not there is a repository.

As in git, the nearest ignore file that mentions a path decides, and no tracked file is ignored.
"""

from __future__ import annotations

import os
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from treadle.core.errors import UsageError
from treadle.host.files import read_document
from treadle.host.git import listed, repository_root
from treadle.undo.repositories import REPOSITORY_NAMES

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

FILE_NAME = ".gitignore"
CACHES = {
    *("node_modules", ".venv", "venv", "__pycache__", ".tox"),
    *(".mypy_cache", ".pytest_cache", ".ruff_cache"),
}
"""Folders that can be made again, and are ignored even where no rule says so."""


class Rules:
    """The ignore files that apply in a folder: the nearest one, and those outside it."""

    def __init__(self, outer: Rules | None = None, folder: str = "", lines: Iterable[str] = ()):
        self._outer = outer
        self._start = len(os.path.join(folder, ""))
        self._lines = list(lines)
        self._inner: dict[tuple[str, str], Rules] = {}
        self._verdicts: dict[str, bool | None] = {}

    def within(self, folder: str, file_name: str = FILE_NAME) -> Rules:
        """These and the folder's own. It is the same object for as long as the file is the same."""
        try:
            text = read_document(Path(folder, file_name))
        except UsageError:
            return self
        if (folder, text) not in self._inner:
            lines = [line for line in text.split("\n") if line.strip() and line[0] != "#"]
            self._inner[folder, text] = Rules(self, folder, lines) if lines else self
        return self._inner[folder, text]

    def verdict(self, path: str) -> bool | None:
        """A folder's path ends in a separator. None if no rule mentions it."""
        if self._outer is None:
            return None
        if path not in self._verdicts:
            self._verdicts[path] = self._spec.check_file(path[self._start :]).include
        verdict = self._verdicts[path]
        return self._outer.verdict(path) if verdict is None else verdict

    @cached_property
    def _spec(self) -> GitIgnoreSpec:
        from pathspec import GitIgnoreSpec
        from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

        patterns = []
        for line in self._lines:
            with suppress(Exception):  # Git skips a line that makes no sense, and says nothing.
                patterns.append(GitIgnoreSpecPattern(line))
        return GitIgnoreSpec(patterns, backend="simple")


class Ignoring:
    def __init__(self, root: Path, home: Path, kept: Iterable[Path] = ()) -> None:
        """Treadle's `home` is always left out, and the `kept` paths never are."""
        self._root, self._home, self._kept = root, str(home), kept
        self._top = repository_root(root)
        self.outermost = self._above()

    def ignores(self, rules: Rules, entry: os.DirEntry[str]) -> bool:
        if entry.name in REPOSITORY_NAMES or entry.path == self._home:
            return True
        is_folder = entry.is_dir(follow_symlinks=False)
        verdict = rules.verdict(entry.path + os.sep if is_folder else entry.path)
        if verdict is None:
            verdict = is_folder and entry.name in CACHES
        return verdict and entry.path not in self._exceptions

    def _above(self) -> Rules:
        """The rules of the repository, down to the project. None apply if they ignore all of it."""
        if self._top is None:
            return Rules()
        rules = Rules().within(str(self._top), ".git/info/exclude")
        for folder in reversed(self._root.parents):
            if folder.is_relative_to(self._top):
                rules = rules.within(str(folder))
        return Rules() if rules.verdict(os.path.join(self._root, "")) else rules

    @cached_property
    def _exceptions(self) -> set[str]:
        usual = [f"--exclude={name}/" for name in CACHES]
        ignored = self._tracked_files("--cached", "--ignored", "--exclude-standard", *usual)
        return with_folders([*self._kept, *ignored])

    def _tracked_files(self, *options: str) -> list[Path]:
        """In the last commit too, since `git rm --cached` does not make a file a tool's."""
        if self._top is None:
            return []
        query = ("--literal-pathspecs", "ls-files", "-z")
        names = listed(self._root, *query, "--with-tree=HEAD", *options)
        names = names or listed(self._root, *query, *options)  # There may be no commit yet.
        return [self._root / os.fsdecode(name) for name in names.split(b"\0")[:-1]]


def with_folders(paths: Iterable[Path]) -> set[str]:
    return {str(place) for path in paths for place in (path, *path.parents)}
