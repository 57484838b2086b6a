"""Matching lines, shared out fairly among the files that have them.

ripgrep runs twice: once to count, and once on the few files that will be shown. So memory is
bounded, the order is stable, and what is left out is known exactly. Only after a cut does it run a
third time, to name the missing lines.
"""

import os
import re
from collections import defaultdict
from collections.abc import Sequence

from msgspec import Struct

from treadle.core.text import count, line_ranges, printable
from treadle.tools.search import globs
from treadle.tools.search.scope import Scope
from treadle.tools.shares import fair_share

MAX_LINES = 200
MAX_FILES = 50
LINE_WIDTH = 200
_FILES_NAMED = 30
_MOST_NUMBERED = 5000
_RECORD = rb"([^\0]+)\0(\d+)(?::(\d+):|-)(.*)\n"


class Search(Struct, frozen=True):
    scope: Scope
    flags: Sequence[str]
    """The pattern, and how ripgrep is to read it."""
    glob: str | None = None
    context: int = 0

    async def report(self, characters: int, limit: int = 0) -> str:
        counts = await self.counts()
        if not counts:
            return ""
        lines = min(MAX_LINES, characters // 150) * (2 if self.context else 1)
        room = max(lines // (2 * self.context + 1), 1)
        room, names = min(room, limit or room), list(counts)
        chosen, rest = names[: min(MAX_FILES, room)], names[min(MAX_FILES, room) :]
        share = fair_share([counts[name] for name in chosen], room)
        found = await self._lines(chosen, share)
        named = sorted(rest, key=counts.__getitem__, reverse=True)[: min(_FILES_NAMED, room)]
        cut = [name for name in chosen if counts[name] > share]
        numbers = await self._numbers([*cut, *named])

        def missing(name: str, shown: int, most: int) -> str:
            ranges = line_ranges(numbers[name][shown:], most)
            return f"{ranges} and later" if counts[name] > _MOST_NUMBERED else ranges

        report = []
        for name in chosen:
            heading = self.scope.shown(name)
            if name in cut:
                heading += f" (first {share} of {counts[name]:,} matches;"
                heading += f" the rest are in lines {missing(name, share, 6)})"
            report += [heading, *found[name]]
        if rest:
            more = count(sum(counts[name] for name in rest), "more line")
            listed = [f"{self.scope.shown(n)}:{missing(n, 0, 1)} ({counts[n]})" for n in named]
            listed += ["…"] * (len(rest) > len(named))
            report.append(f"[{more} in {count(len(rest), 'file')}: {', '.join(listed)}]")
        return "\n".join(report)

    async def counts(self) -> dict[str, int]:
        """The number of matching lines in each file that has any, by name."""
        narrowing = globs.narrowing(self.glob) if self.glob else []
        output = await self.scope.run(
            "--count", "--with-filename", "--null", *narrowing, *self.flags
        )
        counts = dict(re.findall(r"([^\0]+)\0(\d+)\r?\n", os.fsdecode(output)))
        names = sorted(counts)
        if self.glob and not self.scope.only:
            # Models write a glob from the folder searched, and also from the project's.
            matches, prefix = globs.matcher(self.glob), self.scope.prefix
            either = all if self.glob.startswith("!") else any
            names = [name for name in names if either(map(matches, (name, prefix + name)))]
        return {name: int(counts[name]) for name in await self.scope.visible(names)}

    async def _numbers(self, names: list[str]) -> dict[str, list[int]]:
        """The first matching lines of each file."""
        layout = ["--with-filename", "--null", "--line-number", "--text", "--max-columns=1"]
        limit = f"--max-count={_MOST_NUMBERED}"
        output = await self.scope.run(*layout, limit, *self.flags, names=names) if names else b""
        numbers = defaultdict(list)
        for name, number in re.findall(rb"([^\0]+)\0(\d+):.*\n", output):
            numbers[os.fsdecode(name).removeprefix("./")].append(int(number))
        return numbers

    async def _lines(self, names: list[str], share: int) -> dict[str, list[str]]:
        layout = ["--with-filename", "--null", "--column", "--no-context-separator", "--text"]
        limits = [f"--max-count={share}", f"--context={self.context}"]
        limits.append("--threads=1")  # For so few files, starting threads costs more than it saves.
        output = await self.scope.run(*layout, *limits, *self.flags, names=names)
        found = defaultdict(list)
        for name, number, column, line in re.findall(_RECORD, output):
            text = _excerpt(line, int(column or 1) - 1)
            text = text.rstrip() if self.context else text.strip()
            name = os.fsdecode(name).removeprefix("./")
            found[name].append(f"{int(number)}{':' if column else '-'}{text}")
        return found


def _excerpt(line: bytes, column: int) -> str:
    """A long line is cut around its first match."""
    in_view = len(line) <= LINE_WIDTH or column < LINE_WIDTH * 3 // 4
    start = 0 if in_view else column - LINE_WIDTH // 4
    text = line[start : start + LINE_WIDTH * 4].decode(errors="replace")
    return "…" * bool(start) + printable(text[:LINE_WIDTH]) + "…" * (len(text) > LINE_WIDTH)
