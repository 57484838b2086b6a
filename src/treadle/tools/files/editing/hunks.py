"""Placing a patch's hunks in a text, and rewriting those lines as `edit` would.

- A hunk with a line number goes to the match nearest that line.
- Any other goes to the first match after its anchors and after the hunk before it. Without an
  anchor it is refused if a later match would fit just as well.
"""

from bisect import bisect_left
from collections import defaultdict

from treadle.core.errors import ToolError
from treadle.host.diffs import split_lines
from treadle.tools.document import newline_of
from treadle.tools.files.editing.matching import Miss, find_all
from treadle.tools.files.editing.patches import Hunk
from treadle.tools.files.editing.replacing import replace


def apply(text: str, hunks: list[Hunk]) -> str:
    newline, ended = newline_of(text), text.endswith("\n") or not text
    lines = split_lines(text if ended else text + newline)
    pieces, position = [], 0
    for start, hunk in _placed(_Lines(lines), hunks):
        end = start + len(hunk.old)
        pieces += [*lines[position:start], _rewritten("".join(lines[start:end]), hunk, newline)]
        position = end
        ended = ended if hunk.final_newline is None else hunk.final_newline
    result = "".join([*pieces, *lines[position:]])
    return result if ended else result.removesuffix("\n").removesuffix("\r")


class _Lines:
    def __init__(self, lines: list[str]) -> None:
        self.bare = [line[:-1].removesuffix("\r") for line in lines]
        self._places: dict[str, list[int]] = defaultdict(list)
        for index, line in enumerate(self.bare):
            self._places[line].append(index)

    def matches(self, wanted: list[str], after: int) -> list[int]:
        """Where `wanted` starts, from line `after` on: exactly if anywhere, else loosely."""
        rarest = min(range(len(wanted)), key=lambda n: len(self._places[wanted[n]]))
        places = self._places[wanted[rarest]]
        starts = (place - rarest for place in places[bisect_left(places, after + rarest) :])
        exact = [start for start in starts if self.bare[start : start + len(wanted)] == wanted]
        return exact or self._loose_matches(wanted, after)

    def _loose_matches(self, wanted: list[str], after: int) -> list[int]:
        text, old = ("\n".join(["", *lines, ""]) for lines in (self.bare[after:], wanted))
        starts, line, position = [], after, 0
        try:
            spans = find_all(text, old)
        except Miss:
            return []
        for start, end in spans:
            line, position = line + text.count("\n", position, start), start
            if text.count("\n", start, end) == len(wanted) + 1:
                starts.append(line)
        return starts

    def after_anchor(self, anchor: str, position: int) -> int:
        """Models repeat an anchor that an earlier hunk has passed, and shorten long ones."""
        for span in (range(position, len(self.bare)), range(position)):
            for fits in (str.__eq__, str.startswith, str.__contains__):
                for number in span:
                    if fits(self.bare[number].strip(), anchor):
                        return number
        raise ToolError(f"no line holds its anchor, `{anchor}`.")

    def nearest(self, wanted: list[str]) -> str:
        try:
            find_all("\n".join(self.bare), "\n".join(wanted))
        except Miss as miss:
            return f"its text is not in the file{miss.advice}"
        return "its lines are not where it puts them. Give whole lines, as the file has them."


def _placed(lines: _Lines, hunks: list[Hunk]) -> list[tuple[int, Hunk]]:
    found, position, drift = [], 0, 0
    for number, hunk in enumerate(hunks, 1):
        try:
            start, *others = _candidates(lines, hunk, position, drift)
        except ToolError as error:
            raise ToolError(f"hunk {number}: {error}") from None
        found.append((start, number, hunk, others))
        position, drift = start + len(hunk.old), 0 if hunk.index is None else start - hunk.index
    found.sort(key=lambda each: each[:2])
    limits = [*(start for start, *_ in found), len(lines.bare)][1:]
    for (start, number, hunk, others), limit in zip(found, limits, strict=True):
        if start + len(hunk.old) > limit:
            raise ToolError(f"hunk {number} overlaps another. Join them into one.")
        if rivals := [other for other in others if other + len(hunk.old) <= limit]:
            places = ", ".join(str(place + 1) for place in [start, *rivals[:20]])
            raise ToolError(f"hunk {number} matches at lines {places}. Give it more context.")
    return [(start, hunk) for start, _, hunk, _ in found]


def _candidates(lines: _Lines, hunk: Hunk, position: int, drift: int) -> list[int]:
    """Where the hunk goes, then where else it might as well go."""
    size = len(lines.bare)
    for anchor in hunk.anchors:
        position = lines.after_anchor(anchor, position)
    if not hunk.old:
        if hunk.index is not None:
            return [min(hunk.index + drift, size)]
        return [position + 1 if hunk.anchors and not hunk.at_end else size]
    starts = lines.matches(hunk.old, position if hunk.index is None else 0)
    starts = starts or ([] if hunk.anchors else lines.matches(hunk.old, 0))
    if not starts:
        raise ToolError(lines.nearest(hunk.old))
    if hunk.at_end and starts[-1] + len(hunk.old) == size:
        return starts[-1:]
    if hunk.index is not None:
        expected = hunk.index + drift
        return [min(starts, key=lambda start: abs(start - expected))]
    return starts[:1] if hunk.anchors else starts


def _rewritten(span: str, hunk: Hunk, newline: str) -> str:
    if hunk.old == hunk.new:
        return span
    if not span.strip():
        return "".join(line + newline for line in hunk.new)
    # A newline in front keeps the match to whole lines.
    old, new = ("\n".join(["", *lines, ""]) for lines in (hunk.old, hunk.new))
    return replace(newline_of(span) + span, old, new).partition("\n")[2]
