"""The code block that counts, among the prose, quotations and examples of a reply."""

import re
from collections.abc import Sequence

from treadle.small.source import Excerpt

_SHELLS = ("sh", "bash", "shell", "console")
_MARKDOWN = (".md", ".mdx")
_MOST_ALIKE = 7
_AFTERTHOUGHT = 40
"""Characters after the block, by which it is plain that only talk follows."""


def code_in(reply: str, target: Excerpt, others: Sequence[Excerpt]) -> str | None:
    """The first block that is no mere quotation."""
    codes = [block[2] for block in _blocks(reply, target.source.name)]
    if "```" not in reply and _opens_as_code(reply, target):
        codes = [reply.strip("\n") + "\n"]
    fresh = [code for code in codes if not _is_quoted(code, [target, *others])]
    code = next(iter([*fresh, *codes]), None)
    return code and _without_heading(code, target)


def is_over(reply: str, target: Excerpt, others: Sequence[Excerpt]) -> bool:
    """Whether the rest of a reply can be spared: it has given its code, or is lost."""
    if target.source.name.endswith(_MARKDOWN):
        return False
    if _is_counting(reply, target):
        return True
    blocks = _blocks(reply[:-_AFTERTHOUGHT], target.source.name)
    return len(blocks) > 1 or any(not _is_quoted(each[2], [target, *others]) for each in blocks)


def _blocks(reply: str, name: str) -> list[re.Match[str]]:
    """Markdown may have others inside it. A command to run is not a program's code."""
    inside = ".*" if name.endswith(_MARKDOWN) else ".*?"
    blocks = list(re.finditer(rf"(?ms)^ *```+([^\n`]*)\n({inside})^ *```+ *$", reply))
    is_program = re.search(r"\.(py|[cm]?[jt]sx?|go|rs|rb|java|json)$", name)
    return [each for each in blocks if not (is_program and each[1] in _SHELLS)]


def _is_counting(reply: str, target: Excerpt) -> bool:
    """It keeps asserting the same of other numbers, and would never stop."""
    lines = reply.split("\n")[-_MOST_ALIKE - 1 : -1]
    shapes = [re.sub(r"-?[\d.]+", "", line) for line in lines if line not in target.text]
    return len(shapes) == _MOST_ALIKE and len(set(shapes)) == 1 and "assert" in shapes[0]


def _opens_as_code(reply: str, target: Excerpt) -> bool:
    first = reply.strip("\n").partition("\n")[0]
    is_copied = first.strip() and first in target.text.split("\n")
    return bool(is_copied or re.match(r"(def|class|import|function|package) \w|#!|\{$", first))


def _is_quoted(code: str, shown: Sequence[Excerpt]) -> bool:
    texts = (text for each in shown for text in (each.source.text, each.brief))
    return any(" ".join(code.split()) in " ".join(text.split()) for text in texts)


def _without_heading(code: str, target: Excerpt) -> str:
    """It likes to open with the file's name in a comment."""
    heading = re.match(rf"(#|//) *(\w+ )?{re.escape(target.source.name)}:?\n+", code)
    is_own = heading and heading[0].strip() in target.source.text
    return code[heading.end() :] if heading and not is_own else code
