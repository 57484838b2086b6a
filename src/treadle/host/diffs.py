"""Unified diffs of real content, in time that follows the size of the change."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher

from treadle.core.text import well_formed

CONTEXT = 3
_BLOCK = 4096
_LARGE = 1 << 19
_FEW = 1000  # Pairs of lines up to which looking for anchors first saves nothing.
_SMALL = 250_000  # Pairs of lines up to which difflib, which is quadratic, is quick.

Span = tuple[int, int, int, int]
"""`old[a:b]` became `new[c:d]`."""


def split_lines(text: str) -> list[str]:
    """Lines with their endings. Unlike `str.splitlines`, only `\\n` ends one."""
    *whole, last = text.split("\n")
    return [line + "\n" for line in whole] + ([last] if last else [])


def unified(name: str, before: str | None, after: str | None, *, limit: int | None = None) -> str:
    """The diff of one file. None is a file that does not exist.

    With `limit`, a diff that would be far longer than that stops early, and says at which line.
    """
    if before == after:
        return ""
    lines = [
        f"--- {'/dev/null' if before is None else f'a/{name}'}\n",
        f"+++ {'/dev/null' if after is None else f'b/{name}'}\n",
    ]
    before, after = before or "", after or ""
    for a, b, c, d in _stretches(before, after, (0, len(before), 0, len(after))):
        skipped = before.count("\n", 0, a), after.count("\n", 0, c)
        if limit is not None and max(b - a, d - c) > _LARGE + limit:
            old, new = _aligned(before[a : a + limit], after[c : c + limit])
            lines += [_rendered(old, new, skipped)]
            lines += [f"[Changes after line {skipped[1] + len(new)} are not shown]\n"]
            break
        lines.append(_rendered(split_lines(before[a:b]), split_lines(after[c:d]), skipped))
    return well_formed("".join(lines))


def changed_spans(old: Sequence[str], new: Sequence[str]) -> Iterator[Span]:
    """Where two lists of lines differ, in order."""
    a, b, c, d = _trim(old, new, (0, len(old), 0, len(new)))
    anchors = [] if (b - a) * (d - c) <= _FEW else _anchors(old, new, (a, b, c, d))
    for next_a, next_c in [*anchors, (b, d)]:
        if a < next_a or c < next_c:
            yield from _compare(old, new, _trim(old, new, (a, next_a, c, next_c)))
        a, c = next_a + 1, next_c + 1


def _stretches(before: str, after: str, span: Span) -> Iterator[Span]:
    """The parts of two texts that hold their differences, as whole lines with their context.

    A large part is halved at lines that both have once, so that few lines are ever in a list.
    """
    a, b, c, d = span = _around_changes(before, after, span)
    if max(b - a, d - c) > _LARGE:
        for eighths in (4, 3, 5):
            start = _lines_on(before, a + (b - a) * eighths // 8, 1, b)
            middle = _lines_on(before, start, CONTEXT + 1, b)
            shared = before[start - 1 : _lines_on(before, middle, CONTEXT + 1, b)]
            if middle < b and after.count(shared, c, d) == 1 == before.count(shared, a, b):
                twin = after.find(shared, c, d) + 1 + middle - start
                yield from _stretches(before, after, (a, middle, c, twin))
                yield from _stretches(before, after, (middle, b, twin, d))
                return
    yield span


def _around_changes(before: str, after: str, span: Span) -> Span:
    """`span`, in characters, less most of the lines that both its ends share."""
    a, b, c, d = span
    room = min(b - a, d - c) - _BLOCK
    head = tail = 0
    while head < room and after.startswith(before[a + head : a + head + _BLOCK], c + head):
        head += _BLOCK
    while head + tail < room and after.endswith(before[b - tail - _BLOCK : b - tail], c, d - tail):
        tail += _BLOCK
    start = a + head
    for _ in range(CONTEXT + 1):
        start = before.rfind("\n", a, max(start - 1, a)) + 1 or a
    end = _lines_on(before, b - tail, CONTEXT + 1, b)
    return start, end, c + start - a, d + end - b


def _lines_on(text: str, position: int, lines: int, end: int) -> int:
    for _ in range(lines):
        position = text.find("\n", position, end) + 1 or end
    return position


def _aligned(before: str, after: str) -> tuple[list[str], list[str]]:
    """The lines of two texts that were cut, less the difference that the cut itself made."""
    old, new = split_lines(before)[:-1], split_lines(after)[:-1]
    spans = list(changed_spans(old, new))
    if len(spans) < 2:
        return old, new
    a, _, c, _ = spans[-1]
    return old[:a], new[:c]


def _rendered(old: Sequence[str], new: Sequence[str], skipped: tuple[int, int]) -> str:
    hunks = _hunks(changed_spans(old, new))
    return "".join(line for hunk in hunks for line in _render(hunk, old, new, skipped))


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
    hunk: list[Span], old: Sequence[str], new: Sequence[str], skipped: tuple[int, int]
) -> Iterator[str]:
    (first_a, _, first_c, _), (_, last_b, _, last_d) = hunk[0], hunk[-1]
    lead, trail = min(CONTEXT, first_a), min(CONTEXT, len(old) - last_b)
    before = _range(skipped[0] + first_a - lead, skipped[0] + last_b + trail)
    after = _range(skipped[1] + first_c - lead, skipped[1] + last_d + trail)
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
