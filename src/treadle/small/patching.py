"""Putting a model's lines in place of those that it was shown, with no definitions to go by.

Its lines are paired with the old ones that they equal or resemble. Between two pairs its version
counts. Before the first pair and after the last it has usually just stopped copying, so those old
lines stay, as do those for which it wrote "...".
"""

import re
import textwrap
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import pairwise

from treadle.host.diffs import split_lines
from treadle.small.intent import Intent
from treadle.small.source import Excerpt
from treadle.small.terms import COMMON
from treadle.tools.files.editing.placeholders import placeholder

_ALIKE = 0.6
_MOST_COMPARED, _LONGEST_COMPARED = 2500, 300
_ELISION = r"(?i)\s*(#|//|/\*|<!--)? *(\.\.\.|…|\(?(the )?(rest of|existing|remaining|other) \w+)"
_Pair = tuple[int, int]
"""The places of an old line and a new one."""


def patched(excerpt: Excerpt, code: str, task: Intent) -> str:
    """What replaces the excerpt's text."""
    old = _ended(excerpt.text)
    if omission := placeholder(excerpt.brief, code, excerpt.source.name):
        code = code.replace(omission, "...")
    new = _ended(code if excerpt.is_whole else code.strip("\n"))
    only_grows = task.only_adds and not task.may_remove and not excerpt.source.symbols
    pairs = _pairs(old, new, only_grows)
    if not pairs:
        return "".join(_unrelated(excerpt, old, new, task))
    new = _shifted(new, old[pairs[0][0]], new[pairs[0][1]])
    lines: list[str] = []
    for (i, j), (next_i, next_j) in pairwise([(-1, -1), *pairs, (len(old), len(new))]):
        gone, given = old[i + 1 : next_i], new[j + 1 : next_j]
        is_first, is_last = i < 0, next_i == len(old)
        if is_last and not excerpt.is_whole and _only_closes(given) and not _only_closes(gone):
            given = []  # It has closed brackets that the file closes further on.
        written = [line for line in given if not _is_elision(line, old)]
        is_skipped = only_grows or written != given
        is_skipped = is_skipped or _is_skipped(gone, written, task, is_first or is_last)
        kept = (
            [line for line in gone if line not in new or not re.search(r"\w", line)]
            if is_skipped
            else []
        )
        if kept and not _filled(kept) and written:
            kept = []
        if task.adds and task.means_the_top:
            lines += written + ["\n"] * bool(kept and written and "\n" in old) + kept
        else:
            lines += written + kept if is_last and not task.adds else kept + written
        lines += new[next_j : next_j + 1]
    return "".join(lines)


def _is_elision(line: str, old: Sequence[str]) -> bool:
    found = re.match(_ELISION, line)
    is_marked = found and (found[1] or not line[found.end() :].strip())
    return bool(is_marked) and line not in old


def most_alike(line: str, lines: Sequence[str]) -> int | None:
    """The place of the one that `line` seems to be another version of."""
    scores = [_likeness(line, each) for each in lines]
    return scores.index(max(scores)) if scores and max(scores) >= _ALIKE else None


def indented(code: str, like: str) -> str:
    indent = _indent(like.lstrip("\n"))
    if re.match(rf"\n*{indent}\S", code):
        return code
    return textwrap.indent(textwrap.dedent(code), indent)


def _is_skipped(gone: list[str], written: list[str], task: Intent, is_edge: bool) -> bool:
    """Whether old lines were left out by neglect."""
    missing = _filled(gone)
    if task.may_remove:
        is_meant = _words("".join(missing).lower()) & _words(task.gist.lower()) - COMMON
        return is_edge and len(missing) > 3 and not is_meant
    if task.adds and (is_edge or not _filled(written)):
        return True
    return is_edge and len(missing) > 2 * len(_filled(written))


def _unrelated(excerpt: Excerpt, old: list[str], new: list[str], task: Intent) -> list[str]:
    """The new lines are an addition, a whole new version, or of no use."""
    if excerpt.source.symbols and not excerpt.is_whole:
        new = split_lines(indented("".join(new), "".join(old)))
    if task.adds and not excerpt.is_fragment and new:
        gap = ["\n"] * ("\n" in old and old[-1] != "\n" and new[0] != "\n")
        return new + gap + old if task.means_the_top else old + gap + new
    is_version = len(_filled(new)) * 2 >= len(_filled(old))
    return new if is_version or (task.may_remove and len(new) != 1) else old


def _pairs(old: list[str], new: list[str], only_grows: bool) -> list[_Pair]:
    """In order. Blank lines and brackets pair only between others, since they are everywhere."""
    one, other = ([line.strip().rstrip(",") for line in lines] for lines in (old, new))
    pairs: list[_Pair] = []
    for tag, i, end_i, j, end_j in SequenceMatcher(None, one, other, autojunk=False).get_opcodes():
        if tag == "equal":
            pairs += zip(range(i, end_i), range(j, end_j), strict=True)
        elif (end_i - i) * (end_j - j) <= _MOST_COMPARED:
            pairs += ((i + a, j + b) for a, b in _resembling(old[i:end_i], new[j:end_j]))
    if only_grows:  # A line that has lost a word is another line, such as the next heading.
        pairs = [(i, j) for i, j in pairs if _words(old[i]) <= _words(new[j])]
    worded = [place for place, (i, _) in enumerate(pairs) if re.search(r"\w", old[i])]
    if not worded:
        return []
    start, end = worded[0], worded[-1] + 1
    while start and pairs[start - 1][0] == pairs[start][0] - 1:
        start -= 1
    while end < len(pairs) and pairs[end][0] == pairs[end - 1][0] + 1:
        end += 1
    return pairs[start:end]


def _resembling(old: list[str], new: list[str]) -> Iterator[_Pair]:
    start = 0
    for j, line in enumerate(new):
        if (found := most_alike(line, old[start:])) is not None:
            yield start + found, j
            start += found + 1


def _likeness(one: str, other: str) -> float:
    a, b = ["".join(each.lower().split())[:_LONGEST_COMPARED] for each in (one, other)]
    return SequenceMatcher(None, a, b, autojunk=False).ratio() if a and b else 0


def _shifted(lines: list[str], old: str, new: str) -> list[str]:
    """Back to the indentation of `old`, if the model took it all away."""
    missing = _indent(old).removesuffix(_indent(new))
    if _indent(_filled(lines)[0]) or len(_indent(new)) >= len(_indent(old)):
        return lines
    return [missing + line if line.strip() else line for line in lines]


def _words(line: str) -> set[str]:
    return set(re.findall(r"\w+", line))


def _only_closes(lines: list[str]) -> bool:
    return bool(re.fullmatch(r"[\s\])},;]+", "".join(lines)))


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def _filled(lines: list[str]) -> list[str]:
    return [line for line in lines if line.strip()]


def _ended(text: str) -> list[str]:
    return [line.removesuffix("\n") + "\n" for line in split_lines(text)]
