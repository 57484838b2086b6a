"""Refusing a line like `// ... rest unchanged ...` in place of the code that it stands for."""

import re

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


def refuse_placeholder(before: str, after: str, name: str) -> None:
    """A line that is only likely to be one counts where the text also shrinks."""
    old, new = distinct_lines(before), distinct_lines(after)
    lost = sum(line not in new for line in old)
    added = [line for line in new if line not in old]
    patterns = [_SURE] if lost else []
    if lost - len(added) > _FEW_LINES:
        is_stub = name.endswith((".py", ".pyi")) and not re.search(r"(?m)^\.\.\.", after)
        patterns += [_LIKELY] if is_stub else [_LIKELY, _ELLIPSIS]
    for line in added:
        if len(line) <= _LONGEST and any(re.fullmatch(each, line) for each in patterns):
            raise ToolError(
                f"Not written: `{one_line(line)}` would replace {count(lost, 'line')} of {name}."
                " Give the real text, or edit only what changes."
            )


def distinct_lines(text: str) -> dict[str, None]:
    """Those that are not blank, stripped and in order."""
    return dict.fromkeys(filter(None, map(str.strip, text.split("\n"))))
