"""Keeping an edit from splitting a character in a file that is not UTF-8.

The second byte of a Shift-JIS, GBK, Big5 or Korean character can be that of an ASCII letter or a
backslash. The encoding is never guessed: a place is off limits if it is inside a character in any
of these that can decode the whole file.
"""

import codecs
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache, partial

from treadle.tools.editing.document import is_legacy

Span = tuple[int, int]
_CODECS = ("cp932", "gb18030", "big5hkscs", "cp949")


def whole_characters(text: str, spans: Iterable[Span]) -> Iterator[Span]:
    splits = cache(partial(_splits, text))
    for span in spans:
        if all(text[end - 1 : end].isascii() or end not in splits() for end in span):
            yield span


def _splits(text: str) -> set[int]:
    """The offsets that may be inside a character."""
    found: set[int] = set()
    for codec in _CODECS if is_legacy(text) else ():
        with suppress(UnicodeError):
            found |= set(_splits_in(text, codec))
    return found


def _splits_in(text: str, codec: str) -> Iterator[int]:
    """Raises `UnicodeError` if the text is not in `codec`. No character has a byte below `0`."""
    decoder = codecs.getincrementaldecoder(codec)()
    for run in re.finditer(r"[^\0-\x7f][^\0-/]*", text):
        for offset, character in enumerate(run[0], run.start() + 1):
            decoder.decode(character.encode(errors="surrogateescape"), final=offset == run.end())
            if decoder.getstate()[0]:
                yield offset
