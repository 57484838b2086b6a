"""Reading and writing files without harming them.

- The encoding is what the BOM says, else UTF-8. Bytes that do not decode survive a round trip.
- A write leaves the file wholly old or wholly new, with its mode, owner and links.
"""

import codecs
import errno
import os
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from treadle.core.errors import UsageError
from treadle.host import system

TEMPORARY_SUFFIX = ".treadle-tmp"
DOCUMENT_LIMIT = 1 << 20
_NAME_KEPT = 40  # So that a temporary name is never too long.


class Encoding(Struct, frozen=True):
    bom: bytes
    codec: str
    errors: str

    @staticmethod
    def of(data: bytes) -> "Encoding":
        return next(encoding for encoding in _ENCODINGS if data.startswith(encoding.bom))

    def decode(self, data: bytes) -> str:
        return data[len(self.bom) :].decode(self.codec, self.errors)

    def encode(self, text: str) -> bytes:
        return self.bom + text.encode(self.codec, self.errors)


_ENCODINGS = (
    Encoding(codecs.BOM_UTF8, "utf-8", "surrogateescape"),
    Encoding(codecs.BOM_UTF32_LE, "utf-32-le", "surrogatepass"),
    Encoding(codecs.BOM_UTF32_BE, "utf-32-be", "surrogatepass"),
    Encoding(codecs.BOM_UTF16_LE, "utf-16-le", "surrogatepass"),
    Encoding(codecs.BOM_UTF16_BE, "utf-16-be", "surrogatepass"),
    Encoding(b"", "utf-8", "surrogateescape"),
)


def decode(data: bytes) -> str:
    return Encoding.of(data).decode(data)


def is_binary(data: bytes) -> bool:
    return Encoding.of(data).codec == "utf-8" and b"\0" in data[:8192]


def read_document(path: Path, limit: int = DOCUMENT_LIMIT) -> str:
    """A file that configures or instructs Treadle, as text with `\\n` line endings."""
    try:
        if not stat.S_ISREG(path.stat().st_mode):
            raise UsageError(f"{path} is not a regular file.")
        with path.open("rb") as file:
            data = file.read(limit + 1)
        if len(data) > limit:
            raise UsageError(f"{path} is larger than the limit of {limit >> 20} MB.")
        return decode(data).replace("\r\n", "\n").replace("\r", "\n")
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeError as error:
        raise UsageError(f"Cannot read {path}: {error}.") from None


def private_folder(path: Path) -> Path:
    """Create a folder, and any missing parents, for this user's eyes only."""
    if not path.is_dir():
        private_folder(path.parent)
        path.mkdir(mode=0o700, exist_ok=True)
    return path


def write(path: Path, data: bytes, *, mode: int = 0o666) -> None:
    """Write through links, all or nothing. `mode`, less the umask, is for a new file."""
    path = Path(os.path.realpath(path))
    try:
        status = path.stat()
    except FileNotFoundError:
        path.parent.mkdir(parents=True, exist_ok=True)
        status = None
    if status and not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path))
    if status and status.st_nlink > 1:
        _write_in_place(path, data, status)
        return
    _swap_in(_stage(path, data, mode, status), path)


def put(path: Path, data: bytes, mode: int) -> None:
    """Make `path` a file of its own with exactly this mode, all or nothing."""
    _swap_in(_stage(path, data, 0o600, path.lstat() if path.is_file() else None), path, mode)


def put_link(path: Path, target: str) -> None:
    (staged := _staged_name(path)).symlink_to(target)
    _swap_in(staged, path)


def remove_staged(paths: Iterable[str]) -> None:
    """Remove what writes to these paths left beside them when they were killed."""
    by_folder: dict[str, set[str]] = {}
    for folder, name in map(os.path.split, paths):
        by_folder.setdefault(folder, set()).add(f".{name[:_NAME_KEPT]}")
    for folder, starts in by_folder.items():
        with suppress(OSError):
            for name in os.listdir(folder):
                if name.endswith(TEMPORARY_SUFFIX) and name.rsplit(".", 2)[0] in starts:
                    os.unlink(os.path.join(folder, name))


def _staged_name(path: Path) -> Path:
    return path.with_name(f".{path.name[:_NAME_KEPT]}.{os.urandom(4).hex()}{TEMPORARY_SUFFIX}")


def _swap_in(staged: Path, path: Path, mode: int | None = None) -> None:
    try:
        if mode is not None:
            staged.chmod(mode)
        staged.replace(path)
    except OSError:
        staged.unlink()
        raise


def _stage(path: Path, data: bytes, mode: int, like: os.stat_result | None) -> Path:
    staged = _staged_name(path)
    mode = 0o600 if like else mode
    try:
        with open(staged, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            if like:
                system.copy_ownership(file.fileno(), str(path), like)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
    except BaseException:
        staged.unlink(missing_ok=True)
        raise
    return staged


def _write_in_place(path: Path, data: bytes, status: os.stat_result) -> None:
    """A rename would part hard links, so keep a copy beside the file until the write is whole."""
    old = path.read_bytes()
    recovery = _stage(path, old, 0o600, status)
    try:
        _overwrite(path, data)
    except OSError:
        _overwrite(path, old)
        recovery.unlink()
        raise
    recovery.unlink()


def _overwrite(path: Path, data: bytes) -> None:
    with path.open("r+b") as file:
        file.write(data)
        file.truncate()
        os.fsync(file.fileno())
