"""Copying many files, and adding each one's bytes to a part of the base.

In a large project this also runs as a script, in several processes, since threads would wait for
each other. So it imports only the standard library. It makes bare system calls, since a file object
makes more of them than a small file needs.
"""

import os
import pickle
import stat
import sys
from collections.abc import Generator
from contextlib import closing

Copied = tuple[str, int, int, int, int]
"""A file's name and mode, its start and size in the part, and its copy's stamp."""
_BINARY = getattr(os, "O_BINARY", 0)
_NEW = os.O_WRONLY | os.O_CREAT | os.O_EXCL | _BINARY
_BATCH = 32 if sys.platform == "linux" else 1
_READ_AHEAD = 1 << 20


def stamp(status: os.stat_result) -> int:
    """Changes whenever the file does."""
    times = (status.st_mtime_ns, status.st_ctime_ns)
    return hash((status.st_mode, status.st_size, status.st_ino, *times))


def copy_files(top: str, copy: str, names: list[str], part: str, room: float) -> list[Copied]:
    """It stops at the first file that there is no `room` for, which is listed but not read."""
    copied: list[Copied] = []
    end = 0
    with open(part, "wb", 1 << 20) as contents, closing(_opened(top, names)) as readers:
        for name, reader in readers:
            status = os.fstat(reader)
            if end + status.st_size > room:
                return [*copied, (name, status.st_mode, end, status.st_size, 0)]
            data = _read(reader, status.st_size)
            stamped = stamp(_write(f"{copy}/{name}", data, status))
            copied.append((name, status.st_mode, end, len(data), stamped))
            end += contents.write(data)
    return copied


def _opened(top: str, names: list[str]) -> Generator[tuple[str, int], None, None]:
    """The disk is asked for a batch at once. One by one, uncached files take far longer."""
    for start in range(0, len(names), _BATCH):
        readers = {}
        try:
            for name in names[start : start + _BATCH]:
                try:
                    readers[name] = os.open(f"{top}/{name}", os.O_RDONLY | _BINARY)
                except FileNotFoundError:  # Somebody has removed it since it was listed.
                    continue
            if sys.platform == "linux":
                for reader in readers.values():
                    os.posix_fadvise(reader, 0, _READ_AHEAD, os.POSIX_FADV_WILLNEED)
            yield from readers.items()
        finally:
            for reader in readers.values():
                os.close(reader)


def _read(reader: int, size: int) -> bytes:
    data = os.read(reader, size)
    while len(data) < size and (more := os.read(reader, size)):
        data += more
    return data


def _write(path: str, data: bytes, like: os.stat_result) -> os.stat_result:
    writer = os.open(path, _NEW, stat.S_IMODE(like.st_mode))
    try:
        written = os.write(writer, data)
        while written < len(data):
            written += os.write(writer, data[written:])
        # With its old time, a write in this very tick of the clock still changes the stamp.
        made = writer if os.utime in os.supports_fd else path
        os.utime(made, ns=(like.st_atime_ns, like.st_mtime_ns))
        if (status := os.fstat(writer)).st_mode == like.st_mode:
            return status
        os.chmod(path, stat.S_IMODE(like.st_mode))  # The umask took some bits.
        return os.fstat(writer)
    finally:
        os.close(writer)


if __name__ == "__main__":
    try:
        pickle.dump(copy_files(*pickle.load(sys.stdin.buffer)), sys.stdout.buffer)
    except OSError as error:
        pickle.dump(error, sys.stdout.buffer)
