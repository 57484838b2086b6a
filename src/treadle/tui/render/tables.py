"""Markdown tables. Cells wrap to fit; where even that fails, each row becomes a list."""

import re
from itertools import chain, zip_longest

from treadle.tui.lines import Line, chop, styled, width, wrap
from treadle.tui.render.inline import inline

GAP = 2
NARROWEST = 6


def table(source: list[str], room: int) -> list[Line]:
    head, *rest = map(_cells, source)
    if not rest or not all(re.fullmatch(r":?-+:?", cell) for cell in rest[0]):
        return [row for line in source for row in wrap(inline(line), room)]
    rules, *body = rest
    grid = [[styled("bold", inline(cell)) for cell in head]]
    grid += [[inline(cell) for cell in row] for row in body]
    widths = [max(map(width, column)) or 1 for column in zip_longest(*grid, fillvalue=[])]
    if not (widths := _fitted(widths, room - GAP * (len(widths) - 1))):
        return _listed(grid, room)
    rows = [_row(cells, widths, rules) for cells in grid]
    rule = [("faint", (" " * GAP).join("─" * size for size in widths))]
    return [*([*rows[0], rule] if any(head) else []), *chain.from_iterable(rows[1:])]


def _cells(line: str) -> list[str]:
    inner = re.sub(r"^\||(?<!\\)\|$", "", line.strip())
    return [cell.strip().replace("\\|", "|") for cell in re.split(r"(?<!\\)\|", inner)]


def _fitted(widths: list[int], room: int) -> list[int]:
    """The widest columns give way first. Empty if they cannot give enough."""
    caps = range(max(room, NARROWEST), NARROWEST - 1, -1)
    fitting = ([min(size, cap) for size in widths] for cap in caps)
    return next((capped for capped in fitting if sum(capped) <= room), [])


def _row(cells: list[Line], widths: list[int], rules: list[str]) -> list[Line]:
    columns = [
        [piece for row in wrap(cell, size) for piece in chop(row, size)]
        for cell, size in zip(cells, widths, strict=False)
    ]
    lines = []
    for pieces in zip_longest(*columns, fillvalue=[]):
        line: Line = []
        owed = 0
        for piece, size, rule in zip(pieces, widths, [*rules, *[""] * len(widths)], strict=False):
            spare = size - width(piece)
            before = 0 if not rule.endswith(":") else spare // 2 if rule[0] == ":" else spare
            line += [("", " " * (owed + before)), *piece]
            owed = spare - before + GAP
        lines.append(line)
    return lines


def _listed(grid: list[list[Line]], room: int) -> list[Line]:
    lines: list[Line] = []
    for cells in grid[1:] or [[]]:
        for name, cell in zip(grid[0], [*cells, *[[]] * len(grid[0])], strict=False):
            lines += wrap([*name, ("muted", ": "), *cell], room)
        lines.append([])
    return lines[:-1]
