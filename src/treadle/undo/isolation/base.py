"""What each path of a copy held when it last agreed with the project.

Contents are appended to a few files, with no hashing or compression, so that they cost almost
nothing beside the copying itself. An index says where each one is.
"""

import os
import stat
from pathlib import Path

import msgspec
from msgspec import Struct

from treadle.undo.isolation.copier import Copied, stamp

INDEX = "base.msgpack"


class Version(Struct, frozen=True):
    """What a path holds. A link's data is its target, and only a file has permission bits."""

    mode: int
    data: bytes = b""

    @property
    def kind(self) -> int:
        return stat.S_IFMT(self.mode)

    @property
    def is_file(self) -> bool:
        return stat.S_ISREG(self.mode)

    @staticmethod
    def at(path: Path) -> "Version":
        """No link is followed, not even in place of a folder above."""
        try:
            mode = path.lstat().st_mode if is_direct(path) else 0
        except (FileNotFoundError, NotADirectoryError):
            return ABSENT
        if stat.S_ISLNK(mode):
            return Version(stat.S_IFLNK, os.fsencode(os.readlink(path)))
        if stat.S_ISREG(mode):
            return Version(mode, path.read_bytes())
        return Version(stat.S_IFMT(mode))


ABSENT = Version(0)
FOLDER = Version(stat.S_IFDIR)


class _Entry(Struct, array_like=True, gc=False):
    mode: int
    start: int
    size: int
    stamp: int = 0
    part: int = 0


class Base:
    """Paths are relative. Only what is saved lasts."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._index = folder, folder / INDEX
        self.entries: dict[str, _Entry] = {}
        if self._index.exists():
            stored = msgspec.msgpack.decode(self._index.read_bytes(), type=dict[bytes, _Entry])
            self.entries = {os.fsdecode(name): entry for name, entry in stored.items()}

    def part(self, number: int) -> Path:
        """Each copier fills one. What is set later goes to number 0."""
        return self._folder / f"base.{number}"

    def add_part(self, number: int, files: list[Copied]) -> None:
        for name, mode, start, size, stamped in files:
            self.entries[name] = _Entry(mode, start, size, stamped, number)

    def get(self, name: str) -> Version:
        if (entry := self.entries.get(name)) is None:
            return ABSENT
        if not entry.size:
            return Version(entry.mode)
        with self.part(entry.part).open("rb") as contents:
            contents.seek(entry.start)
            return Version(entry.mode, contents.read(entry.size))

    def kind(self, name: str) -> int:
        return stat.S_IFMT(self.entries[name].mode)

    def set(self, name: str, version: Version) -> None:
        if version == ABSENT:
            self.entries.pop(name, None)
        elif not version.data:
            self.entries[name] = _Entry(version.mode, 0, 0)
        else:
            with self.part(0).open("ab") as contents:
                self.entries[name] = _Entry(version.mode, contents.tell(), len(version.data))
                contents.write(version.data)

    def trust(self, name: str, status: os.stat_result) -> None:
        """For as long as the copy's file has this status, it counts as unchanged."""
        self.entries[name].stamp = stamp(status)

    def is_untouched(self, name: str, status: os.stat_result) -> bool:
        """If not, only its content can tell."""
        return name in self.entries and self.entries[name].stamp == stamp(status)

    def save(self) -> None:
        store(self._index, {os.fsencode(name): entry for name, entry in self.entries.items()})


def store(path: Path, value: object) -> None:
    """All or nothing. It does not sync, which would wait for a whole new copy to reach the disk."""
    (staged := path.with_suffix(".new")).write_bytes(msgspec.msgpack.encode(value))
    staged.replace(path)


def is_direct(path: Path) -> bool:
    return os.path.realpath(path.parent) == str(path.parent)
