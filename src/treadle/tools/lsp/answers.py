"""A language server's answers, as short text. No place in a hidden file is ever shown."""

import asyncio
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from treadle.core.errors import ToolError
from treadle.core.text import clip, line_ranges, one_line, printable
from treadle.core.tools import Call
from treadle.tools.lsp.protocol import (
    Diagnostic,
    DocumentSymbol,
    Location,
    Position,
    path_of,
)
from treadle.tools.lsp.servers import Server
from treadle.tools.symbols.views import lines_of

MAX_LINES = 200
_HOVER_LIMIT = 3000
_SEVERITIES = {1: "error", 2: "warning", 3: "note"}  # The fourth, a hint, is an editor's nicety.
_ROUTINES = (6, 9, 12)  # Method, constructor and function: what they hold is local.
_MODULE = 2


class Answers(Struct, frozen=True):
    """One method for each action of `lsp`."""

    server: Server
    call: Call
    path: Path
    position: Position

    async def definition(self) -> str:
        places = await self._places("definition")
        return await asyncio.to_thread(self._listed, places) or "No definition was found."

    async def references(self) -> str:
        await self.server.loaded()
        places = await self._places("references", context={"includeDeclaration": True})
        return await asyncio.to_thread(self._listed, places) or "No references were found."

    async def hover(self) -> str:
        if any(map(self.call.workspace.hides, await self._places("definition"))):
            raise ToolError("It is defined in a file that is hidden from you.")
        answer = await self.server.ask("hover", self.path, position=self.position)
        contents = (answer or {}).get("contents") or []
        parts = contents if isinstance(contents, list) else [contents]
        text = "\n".join(part if isinstance(part, str) else part["value"] for part in parts)
        text = re.sub(r"(?m)^(```\w*|-{3,})?\n", "", f"{printable(text)}\n").strip()
        return clip(text, _HOVER_LIMIT) or "Nothing is known of it."

    async def symbols(self) -> str:
        answer = await self.server.ask("documentSymbol", self.path)
        rows = _outline(msgspec.convert(answer or [], list[DocumentSymbol]), "")
        return _capped(list(rows)) or "It defines nothing."

    async def diagnostics(self) -> str:
        found = msgspec.convert(await self.server.diagnostics(self.path), list[Diagnostic])
        found.sort(key=lambda each: (each.severity or 1, each.range.start.line))
        lines = [
            f"{each.range.start.line + 1}: {severity}: {one_line(each.message, 400)}"
            + (f" [{each.code}]" if each.code else "")
            for each in found
            if (severity := _SEVERITIES.get(each.severity or 1))
        ]
        return _capped(lines) or "No problems."

    async def _places(self, method: str, **params: object) -> dict[Path, set[int]]:
        answer: Any = await self.server.ask(method, self.path, position=self.position, **params)
        answer = [answer] if isinstance(answer, dict) else answer or []
        places = defaultdict(set)
        for location in msgspec.convert(answer, list[Location]):
            if path := path_of(location.uri):
                places[path].add(location.range.start.line)
        return places

    def _listed(self, places: dict[Path, set[int]]) -> str:
        """As grep would show them. Once there is no room for more lines, only their numbers."""
        report: list[str] = []
        for path in sorted(path for path in places if not self.call.workspace.hides(path)):
            numbers, name = sorted(places[path]), self.call.shown(path)
            if len(report) + len(numbers) > MAX_LINES:
                report.append(f"{name}: lines {', '.join(str(n + 1) for n in numbers)}")
                continue
            lines: dict[int, str] = {}
            with suppress(ToolError, OSError):
                lines = dict(enumerate(lines_of(path)))
            report += [name, *(f"{n + 1}:{one_line(lines.get(n, ''), 200)}" for n in numbers)]
        return "\n".join(report)


def _outline(symbols: list[DocumentSymbol], indent: str) -> Iterator[str]:
    spans = [(s.location.range if s.location else s.range, s) for s in symbols]
    inside = -1
    for span, symbol in sorted(((r, s) for r, s in spans if r), key=lambda p: p[0].start.line):
        first, last = span.start.line + 1, span.end.line + bool(span.end.character)
        if first > inside and (symbol.kind != _MODULE or symbol.children):
            yield f"{indent}{first}{f'-{last}' * (last > first)} {one_line(symbol.name)}"
            if symbol.kind in _ROUTINES:
                inside = last
            else:
                yield from _outline(symbol.children or [], f"{indent} ")


def _capped(rows: list[str]) -> str:
    """Each row starts with the number of the line that it is about."""
    if rest := [int(re.findall(r"-?\d+", row)[0]) for row in rows[MAX_LINES:]]:
        rows = [*rows[:MAX_LINES], f"[{len(rest):,} more, in lines {line_ranges(rest)}]"]
    return "\n".join(rows)
