"""A text file as it is on disk, and a change to it."""

import zlib
from pathlib import Path

from msgspec import Struct

from treadle.core.errors import ToolError
from treadle.core.text import well_formed
from treadle.host.files import Encoding, is_binary

SIZE_LIMIT = 64 << 20


def fingerprint(data: bytes) -> str:
    return f"{len(data)}:{zlib.crc32(data):x}"


class Document(Struct, frozen=True):
    path: Path
    data: bytes | None
    """None if there is no such file."""
    text: str
    """Without its BOM, and with its own line endings."""

    @classmethod
    def load(cls, path: Path) -> "Document":
        if not path.exists():
            return cls(path, None, "")
        if not path.is_file():
            raise ToolError(f"{path.name} is not a regular file.")
        if path.stat().st_size > SIZE_LIMIT:
            raise ToolError(f"{path.name} is over {SIZE_LIMIT >> 20} MB. Change it with bash.")
        data = path.read_bytes()
        try:
            if not is_binary(data):
                return cls(path, data, Encoding.of(data).decode(data))
        except UnicodeError:
            pass
        raise ToolError(f"{path.name} is a binary file. Change it with bash.")

    def encode(self, text: str) -> bytes:
        if self._is_legacy() and _unicode_count(text) > _unicode_count(self.text):
            raise ToolError(
                f"{self.path.name} is not UTF-8, so new text must be ASCII and must not retype a"
                " line that holds �. Edit around such characters, or convert the file with iconv."
            )
        return Encoding.of(self.data or b"").encode(text)

    def _is_legacy(self) -> bool:
        return (
            Encoding.of(self.data or b"").codec == "utf-8" and well_formed(self.text) != self.text
        )


class Change(Struct, frozen=True):
    document: Document
    text: str | None
    """None deletes the file."""


def newline_of(text: str) -> str:
    """The ending that most of its lines have."""
    return "\r\n" if text.count("\r\n") * 2 > text.count("\n") else "\n"


def _unicode_count(text: str) -> int:
    """The UTF-8 bytes beyond ASCII. Undecodable bytes, which are lone surrogates, do not count."""
    return len(text.encode(errors="ignore")) - len(text.encode("ascii", "ignore"))
