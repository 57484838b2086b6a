"""Thoughts are told from the answer alike, wherever the stream is split."""

from treadle.core.messages import Text
from treadle.wire.thoughts import TAGS, Splitter, parted

THOUGHTS = [
    b"<think>a</think>\n\nb `</think>`",
    b"<think>a `</think>` b</think>c",
    b"a <b\n</think>\n\nc",
    b" [THINK]a[/THINK]<think>",
]


def thoughts(data):
    text = data.decode(errors="replace")
    parted(Text(text), cut_off=len(text) % 2)
    for expected in (False, True):
        whole, split = (_answer(text, size, expected) for size in (len(text) + 1, 3))
        if text.startswith(tuple(TAGS)):
            assert whole == split
        elif "think" not in text.lower() and not any(each in text for each in "<[◁="):
            assert whole == split == text


def _answer(text, size, expected):
    splitter = Splitter(expects_unopened=expected)
    pieces = [
        splitter.feed(text[at : at + size], is_last=False) for at in range(0, len(text), size)
    ]
    return "".join(answer for _, answer in [*pieces, splitter.feed("", is_last=True)])
