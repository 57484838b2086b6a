"""Reading several files, ranges and definitions as one result.

- A name may end in `:10-40`, `:10-`, `:Class.method`, or several of those with commas. A file whose
  own name has a colon wins.
- A part that fails costs only itself. Parts that do not all fit share the room evenly.
"""

import asyncio
import os
import re
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from treadle.core.errors import ToolError
from treadle.core.messages import Json
from treadle.core.tools import Call, Output
from treadle.tools.files.reading.files import read
from treadle.tools.files.reading.text import Page
from treadle.tools.locate import locate
from treadle.tools.shares import fair_share

MAX_PARTS = 50
_SELECTED = r"((?:[A-Za-z]:[/\\])?[^:]*?)(?::+|#(?=L\d))([^/\\]+)"
_LINES = r"L?(\d{1,12})(?:[-:]L?(\d{1,12})?)?"
_FOOTER_ROOM = 60


class Part(Struct, frozen=True):
    name: str
    path: Path
    selector: str = ""

    @property
    def heading(self) -> str:
        return f"==> {self.name}:{self.selector} <==" if self.selector else f"==> {self.name} <=="

    @property
    def flat(self) -> Json:
        """As the arguments of a read of one file."""
        arguments: Json = {"path": self.name}
        if lines := re.fullmatch(_LINES, self.selector):
            arguments["offset"] = first = max(int(lines[1]), 1)
            arguments |= {"limit": int(lines[2]) - first + 1} if lines[2] else {}
        elif self.selector:
            arguments["name"] = self.selector
        return arguments


def parts_of(root: Path, names: Sequence[str]) -> list[Part]:
    parts = []
    for name in names:
        path, selected = locate(root, name), re.fullmatch(_SELECTED, name)
        if not selected or os.path.lexists(path):
            parts.append(Part(name, path))
            continue
        file, selectors = selected[1] or ".", [each.strip() for each in selected[2].split(",")]
        if len(selectors) > 1:  # Alone, a number is where to start. In a list it is one line.
            selectors = [f"{each}-{each}" if each.isdecimal() else each for each in selectors]
        parts += [Part(file, locate(root, file), selector) for selector in selectors]
    if not 0 < len(parts) <= MAX_PARTS:
        raise ToolError(f"Give from 1 to {MAX_PARTS} paths.")
    return list(dict.fromkeys(parts))


async def read_parts(parts: Sequence[Part], call: Call) -> Output:
    if len(parts) == 1:
        return await _read(parts[0], call, call.output_limit)
    room = call.output_limit - sum(2 * len(part.heading) + _FOOTER_ROOM for part in parts)
    room = max(room, call.output_limit // 2)
    outputs = [await _attempt(part, call, room) for part in parts]
    share = fair_share([len(output.text) for output in outputs], room)
    for index, part in enumerate(parts):
        if len(outputs[index].text) > share:
            outputs[index] = await _attempt(part, call, share)
    sections = (f"{part.heading}\n{each.text}" for part, each in zip(parts, outputs, strict=True))
    return Output(
        "\n\n".join(sections),
        is_error=all(output.is_error for output in outputs),
        images=tuple(image for output in outputs for image in output.images),
        seen={path: mark for output in outputs for path, mark in output.seen.items()},
    )


async def _attempt(part: Part, call: Call, room: int) -> Output:
    try:
        return await _read(part, call, room)
    except (ToolError, OSError) as error:
        return Output(str(error), is_error=True)


async def _read(part: Part, call: Call, room: int) -> Output:
    arguments = part.flat
    if "name" in arguments:
        from treadle.tools.symbols.tools import definition

        return Output(await definition(call, part.path, part.selector, room))
    first, limit = arguments.get("offset", 1), arguments.get("limit")
    if limit is not None and limit < 1:
        raise ToolError("A range runs from its first line to its last, as in a.py:10-40.")
    page = replace(Page.of(first, limit, room), name=part.name)
    return await asyncio.to_thread(read, part.path, page, call.workspace)
