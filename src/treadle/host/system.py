"""The calls that differ between POSIX and Windows. No other module makes them."""

import asyncio
import os
import signal
import stat
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cache

_SYSTEM_FOLDERS = ("/usr/local/bin", "/opt/homebrew/bin", "/usr/bin", "/bin")


@cache
def program(name: str) -> str:
    """A program that Treadle runs outside the sandbox; just its name, if it is not installed.

    It is looked up once, in the system's folders first, because PATH may lead into the project (an
    active virtualenv does), where a confined command could plant one.
    """
    from shutil import which

    on_path = (folder for folder in os.get_exec_path() if os.path.isabs(folder))
    return which(name, path=os.pathsep.join([*_SYSTEM_FOLDERS, *on_path])) or name


if sys.platform == "win32":
    import subprocess

    def shell_argv(command: str) -> list[str]:
        return ["powershell", "-NoProfile", "-NonInteractive", "-Command", command]

    def signal_group(leader: int, *, force: bool) -> bool:
        taskkill = ["taskkill", "/T", "/F", "/PID", str(leader)]
        return subprocess.run(taskkill, capture_output=True, check=False).returncode == 0

    def group_is_alive(leader: int) -> bool:
        return False

    def on_termination(handler: Callable[[], object]) -> None:
        loop = asyncio.get_running_loop()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: loop.call_soon_threadsafe(handler))

    def has_input(descriptor: int, seconds: float) -> bool:
        return True  # Windows cannot wait on a pipe.

    def copy_ownership(descriptor: int, source: str, status: os.stat_result) -> None:
        pass

    def try_lock(path: str, held: ExitStack) -> bool:
        return True  # Windows has no lock on a folder.

else:

    def shell_argv(command: str) -> list[str]:
        found = (path for path in ("/bin/bash", "/usr/bin/bash") if os.path.exists(path))
        return [next(found, "sh"), "-c", command]

    def signal_group(leader: int, *, force: bool) -> bool:
        """Ask a process group to end, or make it. False if it was gone already."""
        return _signal(leader, signal.SIGKILL if force else signal.SIGTERM)

    def group_is_alive(leader: int) -> bool:
        return _signal(leader, 0)

    def _signal(leader: int, number: int) -> bool:
        try:
            os.killpg(leader, number)
        except (ProcessLookupError, PermissionError):
            return False
        return True

    def on_termination(handler: Callable[[], object]) -> None:
        """Call `handler` in the event loop on Ctrl-C, `kill` or a closed terminal."""
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup
                asyncio.get_running_loop().add_signal_handler(number, handler)

    def has_input(descriptor: int, seconds: float) -> bool:
        import select

        return bool(select.select([descriptor], [], [], seconds)[0])

    def copy_ownership(descriptor: int, source: str, status: os.stat_result) -> None:
        """Give a replacement file the owner, mode and attributes of the one it replaces."""
        with suppress(PermissionError):
            os.fchown(descriptor, status.st_uid, status.st_gid)
        os.fchmod(descriptor, stat.S_IMODE(status.st_mode))
        if sys.platform == "linux":
            with suppress(OSError):  # Not every file system has them.
                for name in os.listxattr(source):
                    os.setxattr(descriptor, name, os.getxattr(source, name))

    def try_lock(path: str, held: ExitStack) -> bool:
        """Lock a folder or file until `held` closes, if possible. False if another has it."""
        import fcntl

        with suppress(OSError), ExitStack() as opened:
            descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
            opened.callback(os.close, descriptor)
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return False
            held.push(opened.pop_all())
        return True
