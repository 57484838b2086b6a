"""AWS's binary event stream, cut into frames of JSON: `{"<event's name>": <payload>}`.

A message is its length and its headers' length (4 bytes each), a CRC of those, the headers, the
payload, and a CRC of everything before. A failure of any name comes out under "error".
"""

import struct
from functools import lru_cache
from zlib import crc32

import msgspec

from treadle.core.errors import ProviderError
from treadle.wire.framing import check_size

_PRELUDE = struct.Struct(">III")
_CRC_SIZE = 4
_VALUE_SIZES = {0: 0, 1: 0, 2: 1, 3: 2, 4: 4, 5: 8, 8: 8, 9: 16}  # Other types state their size.


class EventStream:
    def __init__(self) -> None:
        self._rest = bytearray()

    def feed(self, data: bytes) -> list[bytes]:
        rest, frames = self._rest, []
        rest += data
        while len(rest) >= _PRELUDE.size:
            size, headers_size, crc = _PRELUDE.unpack_from(rest)
            body_start, body_end = _PRELUDE.size + headers_size, size - _CRC_SIZE
            _require(crc == crc32(rest[:8]) and body_start <= body_end)
            check_size(size)
            if len(rest) < size:
                break
            _require(int.from_bytes(rest[body_end:size]) == crc32(rest[:body_end]))
            opening, closing = _wrapping(bytes(rest[_PRELUDE.size : body_start]))
            frames.append(opening + (rest[body_start:body_end] or b"{}") + closing)
            del rest[:size]
        return frames


def _require(sound: bool) -> None:
    if not sound:
        raise ProviderError("transient", "The reply is damaged, or is not an AWS event stream.")


@lru_cache(maxsize=16)
def _wrapping(raw: bytes) -> tuple[bytes, bytes]:
    """The JSON to put around a payload that came with these headers."""
    headers, quoted = _headers(raw), msgspec.json.encode
    if headers.get(":message-type", "event") == "event":
        return b"{%b:" % quoted(headers.get(":event-type", "")), b"}"
    name = headers.get(":exception-type") or headers.get(":error-code")
    fields = quoted(name), quoted(headers.get(":error-message"))
    return b'{"error":{"type":%b,"message":%b,"error":' % fields, b"}}"


def _headers(raw: bytes) -> dict[str, str]:
    headers, at = {}, 0
    while at < len(raw):
        type_at = at + 1 + raw[at]
        _require(type_at < len(raw))
        name, start = raw[at + 1 : type_at], type_at + 1
        size = _VALUE_SIZES.get(raw[type_at])
        if size is None:
            size, start = int.from_bytes(raw[start : start + 2]), start + 2
        at = start + size
        headers[name.decode(errors="replace")] = raw[start:at].decode(errors="replace")
    return headers
