"""Making outside text safe to store, send and show."""

import re
from collections.abc import Iterable

from treadle.core.secrets import redact

# Patterns are left to `re`'s cache: compiling them here would cost every start-up.
_ESCAPE = (
    r"\x1b\[[0-?]*[ -/]*[@-~]"  # Colours and cursor movement.
    r"|\x1b[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)?"  # Titles, links and other strings.
    r"|\x1b[ -/]*[0-~]"
)
_CONTROL = r"[\x00-\x08\x0b-\x1f\x7f-\x9f]"


def well_formed(text: str) -> str:
    """Join surrogate pairs and replace lone halves, which no encoder accepts."""
    if text.isascii():
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def printable(text: str) -> str:
    """Drop everything that a terminal would obey, except newlines and tabs."""
    if text.replace("\n", "").isprintable():
        return text
    return well_formed(re.sub(_CONTROL, "", re.sub(_ESCAPE, "", text)))


def one_line(text: str, width: int = 100) -> str:
    line = " ".join(printable(text[: width * 4]).split())
    return line if len(line) <= width else line[: width - 1] + "…"


def clip(text: str, limit: int) -> str:
    """Keep the start and the end, which is where errors and summaries are."""
    if len(text) <= limit:
        return text
    text = redact(text)  # Half of a key would not be recognised later.
    head, tail = text[: limit // 2], text[-(limit // 2) :]
    first, last = head.count("\n") + 1, text.count("\n", 0, len(text) - len(tail) - 1) + 1
    size = len(text) - len(head) - len(tail)
    return f"{head}\n[{size:,} characters left out, in lines {first}-{last}]\n{tail}"


def line_ranges(numbers: Iterable[int], most: int = 6) -> str:
    """Like `3,7-9`, as `read` takes them. The last of `most` ranges spans all that is left."""
    ranges: list[list[int]] = []
    for number in sorted(set(numbers)):
        if ranges and (number == ranges[-1][1] + 1 or len(ranges) == most):
            ranges[-1][1] = number
        else:
            ranges.append([number, number])
    return ",".join(f"{first}-{last}" if last > first else str(first) for first, last in ranges)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def dollars(amount: float) -> str:
    return f"${amount:,.{2 if amount >= 0.1 else 4}f}"


def did_you_mean(word: str, names: Iterable[str]) -> str:
    """A sentence naming the nearest of `names`, with a leading space; or nothing."""
    from difflib import get_close_matches

    nearest = get_close_matches(word.lower(), list(names), n=1, cutoff=0.5)
    return f" Did you mean {nearest[0]}?" if nearest else ""
