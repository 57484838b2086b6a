"""Definitions as the model sees them: whole, as an outline, or a line each."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from treadle.core.text import count, line_ranges, one_line
from treadle.core.workspace import shown
from treadle.tools.document import Document
from treadle.tools.symbols.index import Definition, Index
from treadle.tools.symbols.languages import language_of
from treadle.tools.symbols.parsing import Symbol

_SHOWN_WHOLE = 3
_LISTED = 40
_LONG_TYPE = 25_000  # Characters. Below this, the step after an outline costs more than it saves.
_FRAME = 200  # Characters for a heading, and for advice on reading more.


def lines_of(path: Path) -> list[str]:
    return Document.load(path).text.replace("\r\n", "\n").split("\n")


def view(index: Index, root: Path, found: Sequence[Definition], room: int) -> str:
    """The source of the best few, if there are only a few, and where the others are."""
    best = [each for each in found if each.symbol.kind != "value"] or found
    best = [each for each in best if not _is_constructor(each.symbol)] or best
    if len(best) > _SHOWN_WHOLE:
        advice = f"{count(len(found), 'definition')}. Give path, or a name like Type.member."
        return f"{advice}\n{listing(root, found)}"
    others = [each for each in found if each not in best]
    also = [f"Also:\n{listing(root, others)}"] if others else []
    share = max(room - len("".join(also)), room // 2) // len(best) - _FRAME
    return "\n\n".join([*(_source(index, root, each, max(share, _FRAME)) for each in best), *also])


def listing(root: Path, found: Sequence[Definition]) -> str:
    places = [f"{shown(root, each.path)}:{_span(each.symbol)}" for each in found]
    lines = [
        f"{place} {each.symbol.name}" for place, each in zip(places[:_LISTED], found, strict=False)
    ]
    if rest := places[_LISTED:]:
        lines.append(
            f"[{len(rest):,} more: {' '.join(rest[:_LISTED])}{' …' * (len(rest) > _LISTED)}]"
        )
    return "\n".join(lines)


def outline(symbols: Iterable[Symbol], lines: Sequence[str], room: int) -> str:
    """Each definition's lines and heading. The deepest are dropped until it fits."""
    rows = {s: f"{' ' * s.depth}{_span(s)} {one_line(lines[s.line - 1], 120)}" for s in symbols}
    size, dropped = sum(len(row) + 1 for row in rows.values()), []
    by_worth = sorted(rows, key=lambda symbol: (symbol.depth, symbol.kind == "value"))
    while size > room and by_worth:
        dropped.append(symbol := by_worth.pop())
        size -= len(rows.pop(symbol)) + 1
    missing = line_ranges((symbol.line for symbol in dropped), 1)
    footer = [f"[{len(dropped):,} more did not fit, in lines {missing}]"] if dropped else []
    return "\n".join([*rows.values(), *footer])


def _source(index: Index, root: Path, definition: Definition, room: int) -> str:
    path, symbol = definition.path, definition.symbol
    lines = lines_of(path)
    first = _with_preamble(path, lines, symbol.first)
    heading = f"{shown(root, path)}:{first}-{symbol.last}"
    text = "\n".join(lines[first - 1 : symbol.last])
    members = [
        each
        for each in index.symbols(path)
        if each.depth == symbol.depth + 1 and symbol.first <= each.first <= symbol.last
    ]
    if symbol.kind == "type" and members and len(text) > min(room, _LONG_TYPE):
        start = "\n".join(lines[first - 1 : min(members[0].first - 1, symbol.line + 20)]).rstrip()
        advice = f"[It is long, so here are its members. View one as {symbol.path[-1]}.NAME]"
        return "\n".join([heading, start[: room // 2], advice, outline(members, lines, room // 2)])
    if len(text) > room:
        text = text[:room].rpartition("\n")[0] or text[:room]
        rest = first + text.count("\n") + 1
        text += f"\n[More: read {shown(root, path)}:{rest}-{symbol.last}]"
    return f"{heading}\n{text}"


def _with_preamble(path: Path, lines: Sequence[str], first: int) -> int:
    """The comments and attributes just above a definition are part of it."""
    language = language_of(path.name)
    slashes = language and language.comment == "//"
    marks = ("//", "/*", "* ", "*/", "#[", "@") if slashes else ("#",)
    while first > 1 and f"{lines[first - 2].strip()} ".startswith(marks):
        first -= 1
    return first


def _is_constructor(symbol: Symbol) -> bool:
    return symbol.path[-2:-1] == symbol.path[-1:]


def _span(symbol: Symbol) -> str:
    return str(symbol.first) if symbol.first == symbol.last else f"{symbol.first}-{symbol.last}"
