"""Markdown within one line: emphasis, code and links. HTML is only text."""

from __future__ import annotations

import re
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from treadle.tui.lines import GLUE, Line, clean

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

MARKUP = r"[*`~\[\\]|(?<![^\W_])_"
LONGEST_LINE = 20_000
_STYLES = {"strong": "bold", "em": "italic", "s": "strike", "a": "accent underline"}


@lru_cache(maxsize=512)  # An open table is rendered again for each frame.
def inline(text: str) -> Line:
    if len(text) > LONGEST_LINE or not re.search(MARKUP, text):
        return [("", text)]
    line: Line = []
    styles: list[str] = []
    target = ""
    for token in _parser().parseInline(text)[0].children or ():
        if token.nesting > 0:
            styles.append(_STYLES[token.tag])
            target = str(token.attrs.get("href", target))
        elif token.nesting < 0:
            styles.pop()
            if token.tag == "a" and not (line and line[-1][1] == target):
                line.append(("muted", f" ({target})"))  # Where a link leads is never hidden.
        elif token.type == "code_inline":  # Unbroken, so that it is copied as one line.
            line.append((" ".join([*styles, "type"]), token.content.replace(" ", GLUE)))
        elif token.content:
            line.append((" ".join(styles), clean(token.content)))
    return line


@cache
def _parser() -> MarkdownIt:
    from markdown_it import MarkdownIt

    rules = ["escape", "backticks", "emphasis", "strikethrough", "link", "autolink"]
    return MarkdownIt("zero").enable(rules)
