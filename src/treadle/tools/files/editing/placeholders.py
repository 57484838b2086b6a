"""Refusing a line like `// ... rest unchanged ...` in place of the code that it stands for."""

import re
from collections import Counter
from itertools import accumulate, pairwise

from treadle.core.errors import ToolError
from treadle.core.text import count, one_line

_FEW_LINES = 4
_LONGEST = 200
_COMMENT = r"(?://+|#+|/\*+|\*|<!--|--|;+|%+|\{/\*|\"\"\")"
_ELLIPSIS = r"(?:\.\.\.|…)"
_OMISSION = (
    r"\b(?:rest|remainder) of (?:the )?(?:\w+ )?(?:file|code|class|module|function|method|impl)"
    r"|\b(?:existing|previous|original|other|remaining) (?:\w+ )?"
    r"(?:code|content|function|method|implementation|import|test|line|class|rule|style|section)"
    r"|\bunchanged\b|\b(?:remains?|stays?) (?:the same|as)\b|\bas before\b|\bomitted\b|\bbrevity\b"
    r"|其余|不变|省略"
)
_EXPLANATION = r".*\b(?:returns?|if|when|unless|so|because|since|must|should)\b"
_SURE = rf"(?i)(?:(?:.*\s)?{_COMMENT}|[(\[]|(?={_ELLIPSIS}))(?=.*{_ELLIPSIS}).*(?:{_OMISSION}).*"
_LIKELY = (
    rf"(?i){_COMMENT}[\s(\[]*{_ELLIPSIS}.*"
    rf"|(?:(?:pass +|.*\{{ *)?{_COMMENT}|[(\[])(?!{_EXPLANATION}).*(?:{_OMISSION}).*"
)
_MANY_LINES = 10
_SHRINKAGE = 3
_WHOLE_COMMENT = r"(?:#+\s|//|\{?/\*|<!--|--\s)"
_PROSE = (".md", ".mdx", ".markdown", ".rst", ".txt")


def refuse_placeholder(before: str, after: str, name: str) -> None:
    if line := placeholder(before, after, name):
        lost = len(distinct_lines(before).keys() - distinct_lines(after))
        raise ToolError(
            f"Not written: `{one_line(line)}` would replace {count(lost, 'line')} of {name}."
            " Give the real text, or edit only what changes."
        )


def placeholder(before: str, after: str, name: str) -> str | None:
    """A line that is only likely to be one counts where the text also shrinks."""
    old, new = distinct_lines(before), distinct_lines(after)
    lost = sum(line not in new for line in old)
    added = [line for line in new if line not in old]
    patterns = [_SURE] if lost else []
    if lost - len(added) > _FEW_LINES:
        is_stub = name.endswith((".py", ".pyi")) and not re.search(r"(?m)^\.\.\.", after)
        patterns += [_LIKELY] if is_stub else [_LIKELY, _ELLIPSIS]
    short = (line for line in added if len(line) <= _LONGEST)
    return next((line for line in short if any(re.fullmatch(p, line) for p in patterns)), None)


def refuse_stand_in(before: str, after: str, name: str) -> None:
    """Whatever its words, a new comment over no new code, where many lines were, is one too."""
    if name.lower().endswith(_PROSE) or not re.search(_WHOLE_COMMENT, after):
        return
    old, new = ([line.strip() for line in text.split("\n")] for text in (before, after))
    counts, kept = Counter(old), {"", *new}
    lost_before = [0, *accumulate(line not in kept for line in old)]
    places = {line: place for place, line in enumerate(old) if line and counts[line] == 1}
    anchors = [(number, places[line]) for number, line in enumerate(new) if line in places]
    for (start, first), (end, last) in pairwise([(-1, -1), *anchors, (len(new), len(old))]):
        added = [line if line not in counts else "" for line in new[start + 1 : end]]
        lost = lost_before[last] - lost_before[first + 1]
        is_gap = lost >= _MANY_LINES + _SHRINKAGE * sum(map(bool, added))
        if is_gap and (comment := _lone_comment(added, at_top=start < 0)):
            raise ToolError(
                f"Not written: `{one_line(comment)}` would replace {count(lost, 'line')} of {name}."
                " Give the real text, or edit only what changes. To delete them, omit the comment."
            )


def _lone_comment(lines: list[str], *, at_top: bool) -> str:
    """One with no code straight below it. At the top of a file, it may head all that follows."""
    is_code = [bool(line) and not re.match(_WHOLE_COMMENT, line) for line in lines]
    start = is_code.index(True) if at_top and any(is_code) else 0
    pairs = pairwise([*lines[start:], ""])
    return next((line for line, below in pairs if not below and re.match(_WHOLE_COMMENT, line)), "")


def distinct_lines(text: str) -> dict[str, None]:
    """Those that are not blank, stripped and in order."""
    return dict.fromkeys(filter(None, map(str.strip, text.split("\n"))))
