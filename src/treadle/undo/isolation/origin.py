"""What a copy remembers besides its files: where it came from, and what has come home."""

import os
from pathlib import Path

import msgspec
from msgspec import Struct

from treadle.undo.isolation.base import store

FILE_NAME = "origin.msgpack"


class Origin(Struct):
    """It is saved last, so a copy that has one is whole. Paths are bytes, as any name can be."""

    top: bytes
    """The folder that was copied: the project, or the repository that it is in."""
    inner: bytes
    """The project, relative to that."""
    commit: str
    """Where the commits begin that have not come home. Empty if there was none."""
    is_new_repository: bool = False
    """It is a repository, though it had no commit."""
    written: set[bytes] = set()
    """What file tools wrote. It counts as work even where it is ignored."""
    settled: frozenset[str] = frozenset()
    """The keys of the tips that the project has had."""
    conflicts: dict[bytes, set[bytes]] = {}
    """By path, the fingerprints of those that were reported."""
    merging: set[bytes] = set()
    """The paths whose markers the agent is to remove."""
    overruled: set[bytes] = set()
    """The paths where the copy's side of a conflict did not win, though its commits may hold it."""

    @staticmethod
    def load(folder: Path) -> "Origin":
        return msgspec.msgpack.decode((folder / FILE_NAME).read_bytes(), type=Origin)

    def save(self, folder: Path) -> None:
        store(folder / FILE_NAME, self)

    @property
    def has_repository(self) -> bool:
        return bool(self.commit) or self.is_new_repository

    @property
    def written_paths(self) -> list[Path]:
        return [Path(os.fsdecode(path)) for path in self.written]
