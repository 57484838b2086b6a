"""Linux's system calls that change files, and what a paused process means by one of them."""

import ctypes
import errno
import os
import struct
import sys
from contextlib import suppress
from functools import cache

from msgspec import Struct

from treadle.core.shell import FileOperation, OperationKind

assert sys.platform == "linux"

_Place = tuple[int | None, int | None]
"""Which arguments hold a path: a folder's descriptor, and a name. Either may be missing."""


class FileCall(Struct, frozen=True):
    numbers: tuple[int | None, int | None, int, int]
    """On x86-64 and ARM64, then for their 32-bit programs. None where it does not exist."""
    kind: OperationKind
    path: _Place
    source: _Place | None = None
    flags: int | None = None


CALLS = {
    "open": FileCall((2, None, 5, 5), "write", (None, 0), flags=1),
    "openat": FileCall((257, 56, 295, 322), "write", (0, 1), flags=2),
    "openat2": FileCall((437, 437, 437, 437), "write", (0, 1)),
    "creat": FileCall((85, None, 8, 8), "write", (None, 0)),
    "truncate": FileCall((76, 45, 92, 92), "write", (None, 0)),
    "truncate64": FileCall((None, None, 193, 193), "write", (None, 0)),
    "mknod": FileCall((133, None, 14, 14), "write", (None, 0)),
    "mknodat": FileCall((259, 33, 297, 324), "write", (0, 1)),
    "unlink": FileCall((87, None, 10, 10), "remove", (None, 0)),
    "unlinkat": FileCall((263, 35, 301, 328), "remove", (0, 1), flags=2),
    "rename": FileCall((82, None, 38, 38), "rename", (None, 1), (None, 0)),
    "renameat": FileCall((264, 38, 302, 329), "rename", (2, 3), (0, 1)),
    "renameat2": FileCall((316, 276, 353, 382), "rename", (2, 3), (0, 1), flags=4),
    "link": FileCall((86, None, 9, 9), "link", (None, 1), (None, 0)),
    "linkat": FileCall((265, 37, 303, 330), "link", (2, 3), (0, 1), flags=4),
    "symlink": FileCall((88, None, 83, 83), "symlink", (None, 1)),
    "symlinkat": FileCall((266, 36, 304, 331), "symlink", (1, 2)),
    "mkdir": FileCall((83, None, 39, 39), "mkdir", (None, 0)),
    "mkdirat": FileCall((258, 34, 296, 323), "mkdir", (0, 1)),
    "rmdir": FileCall((84, None, 40, 40), "rmdir", (None, 0)),
    "chmod": FileCall((90, None, 15, 15), "mode", (None, 0)),
    "fchmod": FileCall((91, 52, 94, 94), "mode", (0, None)),
    "fchmodat": FileCall((268, 53, 306, 333), "mode", (0, 1)),
    "fchmodat2": FileCall((452, 452, 452, 452), "mode", (0, 1)),
    # An access list sets the mode too, and `cp -a` does it that way.
    "setxattr": FileCall((188, 5, 226, 226), "mode", (None, 0)),
    "fsetxattr": FileCall((190, 7, 228, 228), "mode", (0, None)),
}
WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
_CURRENT_FOLDER, _EXCHANGE = -100, 2
_REMOVE_FOLDER, _FOLLOW_LINK, _EMPTY_PATH = 0x200, 0x400, 0x1000
_NEEDS_FREE_NAME = ("mkdir", "link", "symlink")
_NEEDS_TAKEN_NAME = ("remove", "rmdir", "mode")
# Names that mean something else to each process.
_OWN_NAMES = {
    "/proc/self/": "/",
    "/proc/thread-self/": "/",
    "/dev/fd/": "/fd/",
    "/dev/stdin": "/fd/0",
    "/dev/stdout": "/fd/1",
    "/dev/stderr": "/fd/2",
}
_LONGEST_PATH = 4096
_SPAN = struct.Struct("PN")
_Buffer = ctypes.c_char * _LONGEST_PATH
_read_process = ctypes.CDLL(None, use_errno=True).process_vm_readv


def operation_of(pid: int, call: FileCall, arguments: list[int]) -> FileOperation | None:
    """None if the call changes no file. Raises `OSError` if the process hides its memory."""
    kind, flags = call.kind, 0 if call.flags is None else arguments[call.flags]
    if call is CALLS["openat2"]:  # Its flags are in a struct, which the filter cannot read.
        flags = int.from_bytes(read_memory(pid, arguments[2], 8), sys.byteorder)
    if kind == "write" and (call.flags is not None or call is CALLS["openat2"]):
        if not flags & WRITING or flags & os.O_TMPFILE == os.O_TMPFILE:  # That has no name yet.
            return None
    elif kind == "remove" and flags & _REMOVE_FOLDER:
        kind = "rmdir"
    elif kind == "rename" and flags & _EXCHANGE:
        kind = "exchange"
    name = path_at(pid, call.path, arguments)
    exists = os.access(name, os.F_OK, follow_symlinks=False)
    if kind in (_NEEDS_FREE_NAME if exists else _NEEDS_TAKEN_NAME):
        return None
    source = call.source and path_at(pid, call.source, arguments)
    try:
        path = _resolve(name, follow=exists and kind in ("write", "mode"))
        follows = kind == "link" and bool(flags & (_FOLLOW_LINK | _EMPTY_PATH))
        operation = FileOperation(kind, path, _resolve(source, follow=follows) if source else "")
    except OSError:
        return None  # It leads nowhere, so the call will fail by itself.
    return operation if path.startswith("/") and path != os.devnull else None  # Not a pipe, say.


def path_at(pid: int, place: _Place, arguments: list[int]) -> str:
    """A path that leads, for this process, where those arguments lead for that one."""
    folder, text = place
    name = ""
    if text is not None and arguments[text]:
        name = os.fsdecode(read_memory(pid, arguments[text], _LONGEST_PATH).partition(b"\0")[0])
    if name.startswith(("/proc/", "/dev/")):
        for own, meant in _OWN_NAMES.items():
            if name.startswith(own):
                return f"/proc/{pid}{meant}{name[len(own) :]}"
    if name.startswith("/"):
        return name
    descriptor = _CURRENT_FOLDER if folder is None else signed(arguments[folder])
    start = f"/proc/{pid}/cwd" if descriptor == _CURRENT_FOLDER else f"/proc/{pid}/fd/{descriptor}"
    return f"{start}/{name}" if name else start


def read_memory(pid: int, address: int, size: int) -> bytes:
    """As much as is mapped there."""
    buffer = _Buffer()
    here, there = _SPAN.pack(ctypes.addressof(buffer), size), _SPAN.pack(address, size)
    if (length := _read_process(pid, here, 1, there, 1, None)) < 0:
        raise OSError(errno.EFAULT if ctypes.get_errno() == errno.EFAULT else errno.EACCES, "")
    return buffer.raw[:length]


@cache
def can_read_memory() -> bool:
    """A container may forbid the call, and Yama may forbid it on another process."""
    with suppress(OSError), open("/proc/sys/kernel/yama/ptrace_scope") as scope:
        if int(scope.read()) > 1:
            return False
    own = _Buffer()
    with suppress(OSError):
        return bool(read_memory(os.getpid(), ctypes.addressof(own), 1))
    return False


def signed(argument: int) -> int:
    return (argument + (1 << 31)) % (1 << 32) - (1 << 31)


def _resolve(path: str, *, follow: bool) -> str:
    if follow:
        with suppress(FileNotFoundError):
            return _real(path)
    folder, _, name = path.rstrip("/").rpartition("/")
    if name in ("", ".", ".."):
        return _real(path)
    path = f"{_real(folder or '/').rstrip('/')}/{name}"
    return os.path.realpath(path) if follow else path  # A link to what does not exist yet.


def _real(path: str) -> str:
    """Three system calls, where `realpath` makes one for each folder on the way."""
    descriptor = os.open(path, os.O_PATH)
    try:
        return os.readlink(f"/proc/self/fd/{descriptor}")
    finally:
        os.close(descriptor)
