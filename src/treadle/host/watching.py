"""Learning from the kernel which folders have changed. Only Linux is asked."""

import os
import struct
import sys
from collections.abc import Iterator

_EVENT = struct.Struct("iIII")
_CHANGES = 0xFCE  # Content, attributes, a close after writing, moves, creations and deletions.
_UNBOUNDED = 0x6800  # A moved folder, an unmount or an overflow: anything may have changed.
_WRITTEN, _MOVED_FROM, _MOVED_TO, _DELETED = 0x6, 0x40, 0x80, 0x200
_FOLDER_ONLY = 0x3000000
# ext4, XFS, Btrfs, tmpfs, overlay, ZFS and F2FS. Others may change without this kernel knowing.
_LOCAL = {0xEF53, 0x58465342, 0x9123683E, 0x01021994, 0x794C7630, 0x2FC12FC1, 0xF2F52010}


class Watcher:
    def __init__(self) -> None:
        self._descriptor = -1
        self._folders: dict[int, str] = {}
        if sys.platform == "linux":
            import ctypes

            self._libc = ctypes.CDLL(None)
            self._statfs = (ctypes.c_ulong * 32)()
            self._descriptor = self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)

    def watch(self, folder: str) -> bool:
        """Whether every later change to the folder's entries will be reported."""
        if sys.platform == "linux" and self._descriptor >= 0:
            name = os.fsencode(folder)
            if self._libc.statfs(name, self._statfs) == 0 and self._statfs[0] in _LOCAL:
                number = self._libc.inotify_add_watch(
                    self._descriptor, name, _CHANGES | _FOLDER_ONLY
                )
                self._folders[number] = folder
                return bool(number >= 0)
        return False

    def changed(self) -> set[str] | None:
        """The folders that have changed since the last call. None means any of them.

        So does a file that was written and has gone: it may have been a hard link to any other.
        """
        folders, unbounded = set(), False
        written: set[object] = set()  # Each by its place, or by its cookie while it moves.
        for number, mask, cookie, name in self._events():
            place = number, name
            folders.add(self._folders.get(number, ""))
            has_gone = bool(mask & (_DELETED | _MOVED_TO)) and place in written
            unbounded = unbounded or has_gone or bool(mask & _UNBOUNDED)
            source, target = (place, cookie) if mask & _MOVED_FROM else (cookie, place)
            if mask & _WRITTEN or (cookie and source in written):
                written.discard(source)
                written.add(target)
        has_left = any(isinstance(each, int) for each in written)
        return None if unbounded or has_left else folders

    def close(self) -> None:
        if self._descriptor >= 0:
            os.close(self._descriptor)

    def _read(self) -> bytes:
        try:
            return os.read(self._descriptor, 1 << 16) if self._descriptor >= 0 else b""
        except BlockingIOError:
            return b""

    def _events(self) -> Iterator[tuple[int, int, int, bytes]]:
        while data := self._read():
            end = 0
            while end < len(data):
                number, mask, cookie, length = _EVENT.unpack_from(data, end)
                end += _EVENT.size + length
                yield number, mask, cookie, data[end - length : end]
