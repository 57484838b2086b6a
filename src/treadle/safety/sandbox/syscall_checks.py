"""The system calls, besides changes to files, that the sandbox sees one command make on Linux.

Under both back ends it notes where the command tries to connect, to explain a failure, and where
it listens. Under Landlock it also does what mounts and a private network do for bubblewrap:

- It refuses to open a secret that lies in a writable folder, which Landlock cannot leave out.
- It refuses to change the times, owner or attributes of a file that is not writable.
- It connects a command to the sandbox's own servers. Landlock can only open a port at every
  address, so the connection is made here, and takes the place of the command's socket.
"""

import errno
import fcntl
import os
import re
import socket
import stat
import struct
import sys
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import cached_property
from ipaddress import IPv4Address, IPv6Address, ip_address
from pathlib import Path

from treadle.core.shell import FileOperation
from treadle.safety.sandbox import file_calls, listening, notifications, seccomp
from treadle.safety.sandbox.denials import Denial
from treadle.safety.sandbox.file_checks import FileChecks
from treadle.safety.sandbox.layout import Layout, folders_above

assert sys.platform == "linux"

# Each call's number on x86-64 and on ARM64, then which arguments hold its folder, name and flags.
_Call = tuple[tuple[int, int | None], int | None, int | None, int | None]
_CONNECT, _LISTEN = (42, 203), (50, 201)
_OPENS: dict[str, _Call] = {
    "open": ((2, None), None, 0, None),
    "openat": ((257, 56), 0, 1, None),
    "openat2": ((437, 437), 0, 1, None),
}
_ATTRIBUTES: dict[str, _Call] = {
    "chown": ((92, None), None, 0, None),
    "fchown": ((93, 55), 0, None, None),
    "lchown": ((94, None), None, 0, None),
    "fchownat": ((260, 54), 0, 1, 4),
    "utime": ((132, None), None, 0, None),
    "utimes": ((235, None), None, 0, None),
    "futimesat": ((261, None), 0, 1, None),
    "utimensat": ((280, 88), 0, 1, 3),
    "setxattr": ((188, 5), None, 0, None),
    "lsetxattr": ((189, 6), None, 0, None),
    "fsetxattr": ((190, 7), 0, None, None),
    "setxattrat": ((463, 463), 0, 1, 2),
    "removexattr": ((197, 14), None, 0, None),
    "lremovexattr": ((198, 15), None, 0, None),
    "fremovexattr": ((199, 16), 0, None, None),
    "removexattrat": ((466, 466), 0, 1, 2),
    "file_setattr": ((469, 469), 0, 1, 4),
}
_COLUMN = seccomp.ARCHITECTURES.get(os.uname().machine, (0, 0))[0]
_BY_NUMBER = {call[0][_COLUMN]: (name, call) for name, call in (_OPENS | _ATTRIBUTES).items()}
_NO_FOLLOW, _MAX_LINKS, _DNS = 0x100, 40, 53
_ADD_DESCRIPTOR, _IN_ITS_PLACE = 0x40182103, 1
_CONNECT_SECONDS = 2
_DESCRIPTOR = re.compile(r"/proc/\d+/(cwd|fd/\d+)")
# The C library tries these unbidden, and does without them.
_OPTIONAL_SOCKETS = ("/nscd/", "/systemd/", "/dev/log", "/sss/")


def calls_to_check(layout: Layout, *, enforces: bool) -> tuple[int, ...]:
    """Every opening is checked only where a secret needs it, since each one costs some time."""
    calls = [*_ATTRIBUTES.values()] if enforces else []
    ways = folders_above(filter(os.path.lexists, map(str, layout.having("hidden"))))
    if enforces and not ways.isdisjoint(map(str, layout.having("write"))):
        calls += _OPENS.values()
    pairs = (_CONNECT, _LISTEN, *(call[0] for call in calls))
    return tuple(number for pair in pairs if (number := pair[_COLUMN]) is not None)


class SyscallChecks:
    def __init__(self, file_checks: FileChecks, launchers: Callable[[], Collection[int]]) -> None:
        """`launchers` gives the processes below which every server is the sandbox's own."""
        self._files, self._launchers = file_checks, launchers
        self._own: set[int] = set()

    def __call__(self, syscall: notifications.Notification) -> int | None:
        try:
            if syscall.number == _CONNECT[_COLUMN]:
                return self._connect(syscall)
            if syscall.number == _LISTEN[_COLUMN]:
                inode = os.stat(f"/proc/{syscall.pid}/fd/{syscall.arguments[0]}").st_ino
                self._files.log.note_listener(syscall.pid, inode)
        except (OSError, OverflowError, ValueError, struct.error):
            return None  # The kernel's own rules decide.
        return self._judge_path(syscall) if syscall.number in _BY_NUMBER else None

    def _judge_path(self, syscall: notifications.Notification) -> int | None:
        name, (_, folder, text, flags) = _BY_NUMBER[syscall.number]
        if not self._files.enforces:
            return None
        arguments = syscall.arguments
        follows = name[0] != "l" and (flags is None or not arguments[flags] & _NO_FOLLOW)
        try:
            given = file_calls.path_at(syscall.pid, (folder, text), arguments)
            is_descriptor = _DESCRIPTOR.fullmatch(given) is not None
            path, is_secret = self._walk(syscall.pid, given, follows or is_descriptor)
            if is_secret and name in _OPENS:
                self._files.log.note(Denial("secret", Path(path)))
                return errno.EACCES
            if name in _ATTRIBUTES:
                self._files.judge_right(FileOperation("mode", path))
        except PermissionError:
            return errno.EACCES
        except (OSError, OverflowError):  # It leads nowhere, and the call will fail by itself.
            pass
        return None

    @cached_property
    def _marks(self) -> dict[tuple[int, int], bool]:
        """Whether all below is secret, by device and inode, which no link or renaming changes."""
        marks = {}
        for path, right in self._files.layout.rights.items():
            with suppress(OSError):
                marks[(status := os.lstat(path)).st_dev, status.st_ino] = right == "hidden"
        return marks

    def _walk(self, pid: int, whole: str, follows: bool) -> tuple[str, bool]:
        """Where a name leads for that process, for which `/proc/self` is its own folder."""
        waiting, links = whole.split("/")[::-1], 0
        trail = [("", False)]
        while waiting:
            part = waiting.pop()
            if part in ("", ".", ".."):
                del trail[max(1, len(trail) - (part == "..")) :]
                continue
            if trail[-1][0] == "/proc" and part in ("self", "thread-self"):
                part = str(pid)
            status = os.lstat(path := f"{trail[-1][0]}/{part}")
            if stat.S_ISLNK(status.st_mode) and (waiting or follows):
                if (links := links + 1) > _MAX_LINKS:
                    raise OSError(errno.ELOOP, "")
                waiting += (target := os.readlink(path)).split("/")[::-1]
                trail = trail[:1] if target.startswith("/") else trail
            else:
                trail.append((path, self._marks.get((status.st_dev, status.st_ino), trail[-1][1])))
        return trail[-1][0] or "/", trail[-1][1]

    def _connect(self, syscall: notifications.Notification) -> int | None:
        size = min(syscall.arguments[2] & 0xFFFF, 128)
        address = file_calls.read_memory(syscall.pid, syscall.arguments[1], size)
        (family,) = struct.unpack_from("H", address)
        if family == socket.AF_UNIX:
            self._note_socket(os.fsdecode(address[2:].partition(b"\0")[0]))
        if family not in (socket.AF_INET, socket.AF_INET6):
            return None
        (port,) = struct.unpack_from("!H", address, 2)
        host = ip_address(address[4:8] if family == socket.AF_INET else address[8:24])
        if not _is_this_machine(host) or port == _DNS:
            self._files.log.note(Denial("network"))
            return errno.ENETUNREACH if self._files.enforces else None
        if port in self._files.layout.ports:
            return None
        if self._files.enforces:
            inodes = {inode for inode, at in listening.tcp_listeners().items() if at == port}
            if inodes and self._are_own(inodes):
                return _hand_over(syscall, family, (str(host), port))
        self._files.log.note(Denial("port", port=port))
        return errno.ECONNREFUSED if self._files.enforces else None

    def _note_socket(self, name: str) -> None:
        if name.startswith("/") and not any(sign in name for sign in _OPTIONAL_SOCKETS):
            sockets, real = listening.unix_sockets().items(), os.path.realpath(name)
            inodes = {inode for inode, path in sockets if os.path.realpath(path) == real}
            if inodes and not self._are_own(inodes):
                self._files.log.note(Denial("socket", Path(name)))

    def _are_own(self, inodes: set[int]) -> bool:
        if not inodes <= self._own:
            self._own = listening.sockets_below(self._launchers())
        return inodes <= self._own


def _is_this_machine(host: IPv4Address | IPv6Address) -> bool:
    plain = (host.ipv4_mapped if isinstance(host, IPv6Address) else None) or host
    return plain.is_loopback or plain.is_unspecified


def _hand_over(syscall: notifications.Notification, family: int, address: tuple[str, int]) -> int:
    descriptor = file_calls.signed(syscall.arguments[0])
    with open(f"/proc/{syscall.pid}/fdinfo/{descriptor}") as about:
        flags = next(int(line.split()[1], 8) for line in about if line.startswith("flags:"))
    with socket.socket(family) as connection:
        connection.settimeout(_CONNECT_SECONDS)
        try:
            connection.connect(address)
        except OSError as error:
            return error.errno or errno.ETIMEDOUT
        connection.setblocking(not flags & os.O_NONBLOCK)
        request = (
            syscall.key,
            _IN_ITS_PLACE,
            connection.fileno(),
            descriptor,
            flags & os.O_CLOEXEC,
        )
        fcntl.ioctl(syscall.listener, _ADD_DESCRIPTOR, struct.pack("QIIII", *request))
    return 0
