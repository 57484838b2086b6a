"""Wrapping typed text between words. prompt_toolkit wraps anywhere, so rows are padded out."""

import re
from collections.abc import Callable

from prompt_toolkit.formatted_text import StyleAndTextTuples, fragment_list_to_text
from prompt_toolkit.layout.processors import Processor, Transformation, TransformationInput
from prompt_toolkit.layout.utils import explode_text_fragments
from prompt_toolkit.utils import get_cwidth

LONGEST_LINE = 5000


class WordWrap(Processor):
    def __init__(self, margin: Callable[[], int]) -> None:
        self._margin = margin

    def apply_transformation(self, transformation_input: TransformationInput) -> Transformation:
        fragments = transformation_input.fragments
        text = fragment_list_to_text(fragments)
        room = max(1, transformation_input.width - self._margin())
        if len(text) > LONGEST_LINE or not (padding := _padding(text, room)):
            return Transformation(fragments)
        padded: StyleAndTextTuples = list(explode_text_fragments(fragments))
        for start, spaces in reversed(padding):
            padded.insert(start, ("", " " * spaces))
        return Transformation(
            padded, lambda place: place + sum(spaces for at, spaces in padding if at <= place)
        )


def _padding(text: str, room: int) -> list[tuple[int, int]]:
    """Where each word that must move down begins, and how many spaces get it there."""
    padding, column = [], 0
    for word in re.finditer(r"[^ ]+ ?| ", text):
        size = get_cwidth(word[0])
        if room - column < size <= room:
            padding.append((word.start(), room - column))
            column = 0
        column = (column + size) % room
    return padding
