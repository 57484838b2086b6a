"""A text file as it is on disk, and a change to it."""

import zlib
from pathlib import Path

from msgspec import Struct

from treadle.core.errors import ToolError
from treadle.core.text import well_formed
from treadle.host.files import Encoding, decode, is_binary

SIZE_LIMIT = 64 << 20


def fingerprint(data: bytes) -> str:
    return f"{len(data)}:{zlib.crc32(data):x}"


class Document(Struct, frozen=True):
    path: Path
    data: bytes | None
    """None if there is no such file."""
    text: str
    """Without its BOM, and with its own line endings, unless those are a bare CR: then LF."""
    ends_in_cr: bool = False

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
                text = decode(data)
                ends_in_cr = "\n" not in text and "\r" in text
                return cls(path, data, text.replace("\r", "\n") if ends_in_cr else text, ends_in_cr)
        except UnicodeError:
            pass
        raise ToolError(f"{path.name} is a binary file. Change it with bash.")

    def encode(self, text: str) -> bytes:
        encoding = Encoding.of(self.data or b"")
        keeps_bytes = encoding.codec == "utf-8" and is_legacy(self.text)
        if keeps_bytes and _unicode_count(text) > _unicode_count(self.text):
            raise ToolError(
                f"{self.path.name} is not UTF-8, so new text must be ASCII and must not retype a"
                " line that holds �. Edit around such characters, or convert the file with iconv."
            )
        if self.ends_in_cr:
            text = text.replace("\r\n", "\n").replace("\n", "\r")
        return encoding.encode(text)


class Change(Struct, frozen=True):
    document: Document
    text: str | None
    """None deletes the file."""
    places: int = 0
    """How many matches of `old_text` were replaced."""
    remark: str = ""
    """For the model."""

    @staticmethod
    def none(document: Document) -> "Change":
        return Change(document, None if document.data is None else document.text)


class Arrival(Change, frozen=True):
    """A file that is new at its path."""

    origin: Document | None = None
    """The file that moves here, whose encoding and mode it keeps."""
    executable: bool = False


def is_legacy(text: str) -> bool:
    """Whether it holds bytes that are not UTF-8."""
    return well_formed(text) != text


def newline_of(text: str) -> str:
    """The ending that most of its lines have."""
    return "\r\n" if text.count("\r\n") * 2 > text.count("\n") else "\n"


def _unicode_count(text: str) -> int:
    """The UTF-8 bytes beyond ASCII. Undecodable bytes, which are lone surrogates, do not count."""
    return len(text.encode(errors="ignore")) - len(text.encode("ascii", "ignore"))
