"""Hearing of each change to a file before a command makes it. Undo and the sandbox both listen.

How it works:

- A launcher installs a seccomp filter that all its commands inherit. It lets every system call
  through except those that open for writing, remove, rename, link or change a mode.
- The kernel pauses such a call, and tells a thread here. That works out which paths it means
  (`file_calls`), and calls the observers of the command that the process belongs to.
- Then the call goes on, or fails with the error that an observer raised.

It needs Linux 5.19 and no privilege. It is not a boundary: another thread of the command could
change a path between the report and the call.
"""

import errno
import fcntl
import os
import select
import struct
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from threading import Thread

from msgspec import Struct

from treadle.core.shell import FileObserver
from treadle.safety.sandbox import file_calls, seccomp
from treadle.safety.sandbox.inside import kernel, process_tree
from treadle.safety.sandbox.seccomp import ALLOW, IF_EQUAL, LOAD, RETURN, step

assert sys.platform == "linux"


class Notification(Struct, gc=False):
    listener: int
    key: int
    pid: int
    number: int
    arguments: list[int]


Decide = Callable[[Notification, int], int | None]
"""Hears a call and its command first. Returns an error, 0 if it has made the call, or None."""


_32_BIT = {"x86_64": (2, 0x40000003), "aarch64": (3, 0x40000028)}
_IO_URING_SETUP, _IF_ANY_BIT = 425, 0x45
_NOTIFY, _NO_SUCH_CALL = step(RETURN, 0x7FC00000), step(RETURN, 0x00050000 | errno.ENOSYS)
_PRCTL, _SET_DUMPABLE, _PRETEND = (157, 167, 172, 172), 4, step(RETURN, 0x00050000)
_RECEIVE, _SEND, _SET_FLAGS = 0xC0502100, 0xC0182101, 0x40082104
_WAKE_ON_THIS_CORE = _CONTINUE = 1
_NOTIFICATION, _RESPONSE = struct.Struct("QIIiIQ6Q"), struct.Struct("QqiI")


def is_available(*, confined: bool) -> bool:
    """A filter would stop `sudo` from working in an unconfined command, unless root installs it."""
    return file_calls.can_read_memory() and _can_install(no_new_privileges=confined)


@cache
def program(also: tuple[int, ...] = ()) -> bytes:
    """The calls numbered in `also` are heard too, whatever their arguments."""
    machine, steps = os.uname().machine, [step(LOAD, seccomp.ARCHITECTURE)]
    kinds = {seccomp.ARCHITECTURES[machine]: also, _32_BIT[machine]: ()}
    for (column, architecture), extra in kinds.items():
        own = _steps(column, extra)
        steps += [step(IF_EQUAL, architecture, 0, len(own)), *own]
    return b"".join([*steps, ALLOW])


def _steps(column: int, also: tuple[int, ...]) -> list[bytes]:
    # Programs fall back from io_uring, whose operations no filter sees.
    steps = [step(LOAD, seccomp.NUMBER), step(IF_EQUAL, _IO_URING_SETUP, 0, 1), _NO_SUCH_CALL]
    # A program that hid its memory, as gpg-agent does, would hide its paths, and could not write.
    hiding = [step(LOAD, seccomp.ARGUMENTS), step(IF_EQUAL, _SET_DUMPABLE, 0, 1), _PRETEND, ALLOW]
    steps += [step(IF_EQUAL, _PRCTL[column], 0, len(hiding)), *hiding]
    for extra in also:
        steps += [step(IF_EQUAL, extra, 0, 1), _NOTIFY]
    for call in file_calls.CALLS.values():
        action = [_NOTIFY]
        if call.kind == "write" and call.flags is not None:
            flags = step(LOAD, seccomp.ARGUMENTS + 8 * call.flags)
            action = [flags, step(_IF_ANY_BIT, file_calls.WRITING, 0, 1), _NOTIFY, ALLOW]
        if (number := call.numbers[column]) is not None:
            steps += [step(IF_EQUAL, number, 0, len(action)), *action]
    return [*steps, ALLOW]


def listen(listener: int, observers: Mapping[int, Sequence[FileObserver]], decide: Decide) -> None:
    """Serve until the launcher and its commands have gone. `observers` are by command."""
    os.set_inheritable(listener, False)
    with suppress(OSError):  # From Linux 6.6. It halves the cost of each report.
        fcntl.ioctl(listener, _SET_FLAGS, _WAKE_ON_THIS_CORE)
    Thread(target=_serve, args=(listener, observers, decide), daemon=True).start()


@cache
def _can_install(*, no_new_privileges: bool) -> bool:
    """Tried on a thread of its own, since a filter cannot be taken off again."""
    results = []

    def attempt() -> None:
        with suppress(OSError, KeyError):
            os.close(kernel.notify(ALLOW, no_new_privileges=no_new_privileges))
            results.append(True)

    thread = Thread(target=attempt)
    thread.start()
    thread.join()
    return bool(results)


def _serve(listener: int, observers: Mapping[int, Sequence[FileObserver]], decide: Decide) -> None:
    """A package manager comes through here thousands of times a second, and waits each time."""
    machine = os.uname().machine
    kinds = (seccomp.ARCHITECTURES[machine], _32_BIT[machine])
    calls = {
        (kind, c.numbers[column]): c for column, kind in kinds for c in file_calls.CALLS.values()
    }
    _, native = kinds[0]
    poll = select.poll()
    poll.register(listener, select.POLLIN)
    try:
        while not poll.poll()[0][1] & select.POLLHUP:
            with suppress(OSError):  # The process was killed while it waited.
                received = fcntl.ioctl(listener, _RECEIVE, bytes(_NOTIFICATION.size))
                key, pid, _, number, kind, _, *arguments = _NOTIFICATION.unpack(received)
                command = process_tree.mark_of(pid) or 0
                if command not in observers:  # It has lost its mark, so it counts as the latest's.
                    command = max(list(observers), default=0)
                notification = Notification(listener, key, pid, number, arguments)
                error = decide(notification, command) if kind == native else None
                if error is None and (call := calls.get((kind, number))):
                    error = _report(pid, call, arguments, observers.get(command, ()))
                response = _RESPONSE.pack(key, 0, -(error or 0), _CONTINUE if error is None else 0)
                fcntl.ioctl(listener, _SEND, response)
    finally:
        os.close(listener)  # After a crash here, every write fails rather than go unheard.


def _report(
    pid: int, call: file_calls.FileCall, arguments: list[int], observers: Sequence[FileObserver]
) -> int | None:
    """The error with which to refuse the call, if any."""
    try:
        if operation := file_calls.operation_of(pid, call, arguments):
            for observer in observers:
                observer(operation)
    except OSError as refusal:
        return refusal.errno or errno.EPERM
    return None
