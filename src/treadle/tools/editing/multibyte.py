"""Keeping an edit from splitting a character in a file that is not UTF-8.

The second byte of a Shift-JIS, GBK, Big5 or Korean character can be that of an ASCII letter or a
backslash. The encoding is never guessed: a place is off limits if it is inside a character in any
of these that can decode the whole file.
"""

from collections.abc import Iterable, Iterator
from functools import cached_property

from treadle.tools.editing.document import is_legacy

Span = tuple[int, int]
_CODECS = ("cp932", "gb18030", "big5hkscs", "cp949")


def whole_characters(text: str, spans: Iterable[Span]) -> Iterator[Span]:
    characters = _Characters(text)
    return (span for span in spans if not any(map(characters.is_split_at, span)))


class _Characters:
    def __init__(self, text: str) -> None:
        self._text = text

    def is_split_at(self, offset: int) -> bool:
        """Judged from the last byte below `0`, which is never part of a longer character."""
        text, start = self._text, offset
        if text[max(offset - 1, 0) : offset].isascii() or not self._codecs:
            return False
        while start and text[start - 1] >= "0":
            start -= 1
        return not all(_decodes(text[start:offset], codec) for codec in self._codecs)

    @cached_property
    def _codecs(self) -> list[str]:
        text = self._text
        return [codec for codec in _CODECS if _decodes(text, codec)] if is_legacy(text) else []


def _decodes(text: str, codec: str) -> bool:
    try:
        text.encode(errors="surrogateescape").decode(codec)
    except UnicodeError:
        return False
    return True
