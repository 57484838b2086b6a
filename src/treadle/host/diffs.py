"""Unified diffs of real content, in time that follows the size of the change."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher

from treadle.core.text import well_formed

CONTEXT = 3
_BLOCK = 4096
_SMALL = 250_000  # Pairs of lines up to which difflib, which is quadratic, is quick.

Span = tuple[int, int, int, int]
"""`old[a:b]` became `new[c:d]`."""


def split_lines(text: str) -> list[str]:
    """Lines with their endings. Unlike `str.splitlines`, only `\\n` ends one."""
    *whole, last = text.split("\n")
    return [line + "\n" for line in whole] + ([last] if last else [])


def unified(name: str, before: str | None, after: str | None) -> str:
    """The diff of one file. None is a file that does not exist."""
    skipped, old, new = _around_changes(before or "", after or "")
    lines = [
        f"--- {'/dev/null' if before is None else f'a/{name}'}\n",
        f"+++ {'/dev/null' if after is None else f'b/{name}'}\n",
    ]
    for hunk in _hunks(changed_spans(old, new)):
        lines += _render(hunk, old, new, skipped)
    return "" if before == after else well_formed("".join(lines))


def changed_spans(old: Sequence[str], new: Sequence[str]) -> Iterator[Span]:
    """Where two lists of lines differ, in order."""
    a, b, c, d = _trim(old, new, (0, len(old), 0, len(new)))
    anchors = [] if (b - a) * (d - c) <= _SMALL else _anchors(old, new, (a, b, c, d))
    for next_a, next_c in [*anchors, (b, d)]:
        if a < next_a or c < next_c:
            yield from _compare(old, new, _trim(old, new, (a, next_a, c, next_c)))
        a, c = next_a + 1, next_c + 1


def _around_changes(before: str, after: str) -> tuple[int, list[str], list[str]]:
    """How many lines were skipped, and each text's lines less most of their shared ends."""
    room = min(len(before), len(after)) - _BLOCK
    head = tail = 0
    while head < room and before[head : head + _BLOCK] == after[head : head + _BLOCK]:
        head += _BLOCK
    while (
        head + tail < room
        and before[-tail - _BLOCK : -tail or None] == after[-tail - _BLOCK : -tail or None]
    ):
        tail += _BLOCK
    start, end = head, len(before) - tail
    for _ in range(CONTEXT + 1):
        start = before.rfind("\n", 0, max(start - 1, 0)) + 1
        end = before.find("\n", end) + 1 or len(before)
    old, new = before[start:end], after[start : end + len(after) - len(before)]
    return before.count("\n", 0, start), split_lines(old), split_lines(new)


def _trim(old: Sequence[str], new: Sequence[str], span: Span) -> Span:
    a, b, c, d = span
    while a < b and c < d and old[a] == new[c]:
        a, c = a + 1, c + 1
    while a < b and c < d and old[b - 1] == new[d - 1]:
        b, d = b - 1, d - 1
    return a, b, c, d


def _anchors(old: Sequence[str], new: Sequence[str], span: Span) -> list[tuple[int, int]]:
    """The longest rising run of lines that occur once on each side, as in a patience diff."""
    a, b, c, d = span
    in_old, in_new = Counter(old[a:b]), Counter(new[c:d])
    places = {new[j]: j for j in range(c, d) if in_new[new[j]] == 1 == in_old.get(new[j])}
    pairs = [(i, places[old[i]]) for i in range(a, b) if old[i] in places]
    tops: list[int] = []
    depths = []
    for _, j in pairs:
        depths.append(depth := bisect_left(tops, j))
        tops[depth : depth + 1] = [j]
    run: list[tuple[int, int]] = []
    for pair, depth in zip(reversed(pairs), reversed(depths), strict=True):
        if depth == len(tops) - len(run) - 1:
            run.append(pair)
    return run[::-1]


def _compare(old: Sequence[str], new: Sequence[str], span: Span) -> Iterator[Span]:
    a, b, c, d = span
    if (b - a) * (d - c) > _SMALL and b - a == d - c:
        pairs = zip(range(a, b), range(c, d), strict=True)
        yield from ((i, i + 1, j, j + 1) for i, j in pairs if old[i] != new[j])
    elif 1 < (b - a) * (d - c) <= _SMALL:
        codes = SequenceMatcher(None, old[a:b], new[c:d]).get_opcodes()
        yield from ((a + i, a + j, c + k, c + m) for tag, i, j, k, m in codes if tag != "equal")
    elif a < b or c < d:
        yield span


def _hunks(spans: Iterator[Span]) -> Iterator[list[Span]]:
    hunk: list[Span] = []
    for span in spans:
        if hunk and span[0] - hunk[-1][1] > 2 * CONTEXT:
            yield hunk
            hunk = []
        hunk.append(span)
    if hunk:
        yield hunk


def _render(
    hunk: list[Span], old: Sequence[str], new: Sequence[str], skipped: int
) -> Iterator[str]:
    (first_a, _, first_c, _), (_, last_b, _, last_d) = hunk[0], hunk[-1]
    lead, trail = min(CONTEXT, first_a), min(CONTEXT, len(old) - last_b)
    before = _range(skipped + first_a - lead, skipped + last_b + trail)
    after = _range(skipped + first_c - lead, skipped + last_d + trail)
    yield f"@@ -{before} +{after} @@\n"
    position = first_a - lead
    for a, b, c, d in [*hunk, (last_b + trail, last_b + trail, 0, 0)]:
        for sign, lines in ((" ", old[position:a]), ("-", old[a:b]), ("+", new[c:d])):
            for line in lines:
                ending = "" if line.endswith("\n") else "\n\\ No newline at end of file\n"
                yield sign + line + ending
        position = b


def _range(start: int, end: int) -> str:
    return f"{start + (end > start)},{end - start}"
