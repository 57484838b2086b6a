"""The body of a server that compresses although it was asked not to."""

import asyncio
import zlib
from collections.abc import AsyncIterator

_EITHER_HEADER = zlib.MAX_WBITS | 32  # gzip's or zlib's.
_PIECE = 1 << 18


async def inflated(body: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    """In pieces of a bounded size, so that the reader's limits hold however well it was packed."""
    member = zlib.decompressobj(_EITHER_HEADER)
    begun = False
    async for data in body:
        piece, begun = b"", True
        while data or (len(piece) == _PIECE and not member.eof):
            if member.eof:  # A stream may be compressed one event at a time.
                member = zlib.decompressobj(_EITHER_HEADER)
            if piece := member.decompress(data, _PIECE):
                yield piece
            data = member.unused_data if member.eof else member.unconsumed_tail
            await asyncio.sleep(0)
    if begun and not member.eof:
        raise EOFError("the compressed body stops short")
