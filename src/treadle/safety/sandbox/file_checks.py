"""The first line of defence on Linux. It sees each change to a file before a command makes it.

- It notes what the sandbox is about to refuse, so a failure can be explained in any language.
- It refuses what git never does to a kept file, such as writing to it in place, and a config that
  would run a program. So the command fails at once, and the file is never armed, even briefly.
- Under Landlock it also refuses what the layout forbids inside a writable folder.

A second thread can change a path after it was checked, so the boundary is the review that follows.
"""

import errno
import os
from collections.abc import Callable, Collection
from pathlib import Path

from treadle.core.shell import FileOperation
from treadle.safety.protect.contents import NEVER_RUN
from treadle.safety.protect.paths import is_env_name
from treadle.safety.protect.repositories import CONFIGS
from treadle.safety.sandbox.command_log import CommandLog
from treadle.safety.sandbox.denials import Denial, DenialKind
from treadle.safety.sandbox.layout import Layout, folders_above

_KEPT = "kept"
_REMOVALS = ("remove", "rmdir")
_LFS_HOOKS = ("pre-push", "post-checkout", "post-commit", "post-merge")


class FileChecks:
    def __init__(
        self,
        layout: Layout,
        kept: Collection[Path],
        log: CommandLog,
        allows_config: Callable[[Path, Path], bool],
        on_env_file: Callable[[str], None],
        *,
        enforces: bool,
    ) -> None:
        """Unless it `enforces` the layout, the kernel does."""
        self.layout, self.log, self.enforces = layout, log, enforces
        self._allows_config, self._on_env_file = allows_config, on_env_file
        self._rights: dict[str, str] = {str(path): right for path, right in layout.rights.items()}
        self._rights["/dev/shm"] = "write"
        pointers = (path.with_name("commondir") for path in kept if path.match(".git/config"))
        for path in (*kept, *pointers):
            if layout.right_at(path) == "write":
                self._rights[str(path)] = _KEPT
        guarded = (path for path, right in self._rights.items() if right != "write")
        self._ways = folders_above(guarded)

    def __call__(self, operation: FileOperation) -> None:
        kind, path, source = operation.kind, operation.path, operation.source
        if kind == "link":
            if self._right_at(source) != "write":  # Its other name would be writable.
                raise OSError(errno.EXDEV, "")
        elif source:
            self._judge(FileOperation("write" if kind == "exchange" else "remove", source))
        self._judge(operation)
        if kind in ("rename", "exchange"):
            self._follow(source, path)
        if kind == "exchange":
            self._follow(path, source)
        if kind == "rmdir" and path in self._ways and _is_empty(path):  # All in it has gone.
            self._rights = {p: r for p, r in self._rights.items() if not p.startswith(f"{path}/")}
        if "/.env" in path and kind not in _REMOVALS and is_env_name(os.path.basename(path)):
            self._on_env_file(path)

    def judge_right(self, operation: FileOperation) -> None:
        """By the layout alone. Raises `OSError`."""
        right = self._right_at(operation.path)
        if right in ("write", _KEPT) or operation.path.startswith("/proc/"):
            return
        if operation.path.startswith("/dev/") and operation.kind == "write":
            return
        if right == "cache" and not self.enforces:
            return
        if _would_work_outside(operation.path):
            kind: DenialKind = "removal" if operation.kind in _REMOVALS else "write"
            self.log.note(Denial("secret" if right == "hidden" else kind, Path(operation.path)))
        if self.enforces:
            raise OSError(errno.EACCES, "")

    def _judge(self, operation: FileOperation) -> None:
        right = self._right_at(operation.path)
        if right == _KEPT and not self._is_gits_way(operation):
            self.log.note(Denial("write", Path(operation.path)))
            raise OSError(errno.EACCES, "")
        if right not in ("write", _KEPT):
            self.judge_right(operation)

    def _is_gits_way(self, operation: FileOperation) -> bool:
        kind, path = operation.kind, operation.path
        folder, name = os.path.split(path)
        if kind in (*_REMOVALS, "mkdir") or name.endswith(NEVER_RUN) or name == ".git":
            return True
        if "/.git/" not in path:  # Git replaces a tracked file. Husky rewrites its `_` in place.
            return kind != "write" or not os.path.lexists(path) or folder.endswith("/_")
        if name in CONFIGS:
            return kind == "rename" and self._allows_config(Path(path), Path(operation.source))
        return name in _LFS_HOOKS and not os.path.lexists(path)

    def _follow(self, source: str, path: str) -> None:
        """What is guarded stays so when a folder above it is renamed."""
        if source in self._ways:
            for inner, right in list(self._rights.items()):
                if inner.startswith(f"{source}/"):
                    self._rights[moved := path + inner.removeprefix(source)] = right
                    self._ways |= folders_above([moved])

    def _right_at(self, path: str) -> str:
        while path and path not in self._rights:
            path = path.rpartition("/")[0]
        return self._rights.get(path or "/", "read")


def _would_work_outside(path: str) -> bool:
    """Python's caches and git's refreshing of its index are left out: both are optional."""
    may_write = os.access(path, os.W_OK) or os.access(os.path.dirname(path), os.W_OK)
    return may_write and "/__pycache__" not in path and not path.endswith("/index.lock")


def _is_empty(folder: str) -> bool:
    return os.path.isdir(folder) and not os.listdir(folder)
