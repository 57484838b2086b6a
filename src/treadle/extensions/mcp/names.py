"""Names that every provider accepts: at most 64 of `A-Za-z0-9_-`.

A name depends only on the server's and the tool's own, so it is stable. One that has to be changed
gains a checksum of the original, so it stays unique.
"""

from binascii import crc32

PREFIX = "mcp__"
CACHE = "cache/mcp"
"""Where listings are kept, in Treadle's home."""
_LIMIT = 64
_SERVER_LIMIT = 24


def server_name(server: str) -> str:
    """It holds no further `__` and does not end in `_`, so two servers' tools cannot collide."""
    plain = "_".join(filter(None, _legal(server).split("_")))
    return PREFIX + _fitted(plain, server, _SERVER_LIMIT)


def tool_name(server: str, tool: str) -> str:
    start = f"{server_name(server)}__"
    return start + _fitted(_legal(tool), tool, _LIMIT - len(start))


def _legal(name: str) -> str:
    return "".join(c if c.isascii() and (c.isalnum() or c == "-") else "_" for c in name)


def _fitted(legal: str, original: str, room: int) -> str:
    if legal == original and 0 < len(legal) <= room:
        return legal
    return f"{legal[: room - 9]}-{crc32(original.encode(errors='replace')):08x}"
