"""Cutting a byte stream into frames, however the network has cut it into pieces.

Only CR and LF end a line. Frames stay bytes until they are whole, so no character is ever split.
"""

from codecs import BOM_UTF8
from typing import Protocol

from treadle.core.errors import ProviderError

FRAME_LIMIT = 64 << 20


class Framing(Protocol):
    def feed(self, data: bytes) -> list[bytes]:
        """The frames that `data` completes. Empty `data` marks the end of the stream."""


class Lines:
    def __init__(self) -> None:
        self._rest = bytearray()
        self._after_cr = False
        self._begun = False

    def feed(self, data: bytes) -> list[bytes]:
        if not data:
            data, self._after_cr = b"\n", False
        if self._after_cr and data.startswith(b"\n"):
            data = data[1:]
        self._after_cr = data.endswith(b"\r")
        lines = data.splitlines()
        rest = lines.pop() if lines and not data.endswith((b"\n", b"\r")) else b""
        if lines and self._rest:
            lines[0] = bytes(self._rest) + lines[0]
            self._rest.clear()
        if lines and not self._begun:
            lines[0], self._begun = lines[0].removeprefix(BOM_UTF8), True
        self._rest += rest
        check_size(len(self._rest))
        return lines


class ServerSentEvents:
    """Yields each event's data. Every format repeats the event's name inside it."""

    def __init__(self) -> None:
        self._lines = Lines()
        self._data: list[bytes] = []
        self._size = 0

    def feed(self, data: bytes) -> list[bytes]:
        frames = []
        pending = self._data
        for line in self._lines.feed(data) if data else [*self._lines.feed(b""), b""]:
            if not line:
                if pending:
                    frames.append(b"\n".join(pending))
                    pending.clear()
            elif line.startswith(b"data:") and (value := line[5:].strip()):
                # Some servers leave the blank line out. In one JSON value, `}{` cannot occur.
                if pending and pending[-1].endswith(b"}") and value.startswith((b"{", b"[")):
                    frames.append(b"\n".join(pending))
                    pending.clear()
                pending.append(value)
        self._size = self._size + len(data) if pending and not frames else 0
        check_size(self._size)
        return frames


def check_size(size: int) -> None:
    if size > FRAME_LIMIT:
        raise ProviderError("bad_request", f"The server sent an event over {FRAME_LIMIT >> 20} MB.")
