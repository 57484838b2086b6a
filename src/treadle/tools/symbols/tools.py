"""view_symbol and file_index."""

import asyncio
from pathlib import Path

from treadle.core.errors import ToolError
from treadle.core.text import count, did_you_mean
from treadle.core.tools import Call, Effects, Output, Tool
from treadle.tools.search.scope import Scope
from treadle.tools.symbols import views
from treadle.tools.symbols.index import Index
from treadle.tools.symbols.languages import language_of
from treadle.tools.symbols.overview import overview
from treadle.tools.symbols.parsing import SIZE_LIMIT, name_parts

_CHARACTERS_A_TOKEN = 3.5


class ViewSymbol(Tool):
    """Show the source and line numbers of a function, type or constant, by a name like parse or
    Reader.parse. path narrows the search to a file or folder."""

    parallel = True

    name: str
    path: str = "."

    def effects(self, call: Call) -> Effects:
        return Effects(reads=[call.resolve(self.path)])

    async def run(self, call: Call) -> Output:
        return Output(await definition(call, call.resolve(self.path), self.name, call.output_limit))


class FileIndex(Tool):
    """Map a folder's most used source files and what they define, in about `tokens` tokens; or
    outline one file, with line numbers."""

    parallel = True

    path: str = "."
    tokens: int = 2000

    def effects(self, call: Call) -> Effects:
        return Effects(reads=[call.resolve(self.path)])

    async def run(self, call: Call) -> Output:
        index, path = call.workspace.resource(Index), call.resolve(self.path)
        scope = await _scope(call, path)
        room = min(int(max(self.tokens, 100) * _CHARACTERS_A_TOKEN), call.output_limit)
        if not scope.only:
            return Output(await overview(index, scope, room))
        text = await asyncio.to_thread(
            lambda: views.outline(index.symbols(path), views.lines_of(path), room)
        )
        return Output(text or "It defines nothing.")


async def definition(call: Call, path: Path, name: str, room: int) -> str:
    """The source of what `name` names in a file or folder."""
    index, scope = call.workspace.resource(Index), await _scope(call, path)
    if not name_parts(name)[-1]:
        raise ToolError("name is empty.")
    found, skipped = await index.definitions(scope, name)
    note = f"\n[{count(skipped, 'file')} were not searched. Give path.]" if skipped else ""
    if not found:
        raise ToolError(f"Found no definition of {name}.{await _hint(index, scope, name)}{note}")
    return await asyncio.to_thread(views.view, index, call.workspace.root, found, room) + note


async def _hint(index: Index, scope: Scope, name: str) -> str:
    *owners, last = name_parts(name)
    if owners and (found := (await index.definitions(scope, last))[0]):
        return f" There are:\n{views.listing(scope.workspace.root, found)}"
    names = [s.name for file in scope.only for s in index.symbols(scope.folder / file)]
    return did_you_mean(name, names) or " Try grep."


async def _scope(call: Call, path: Path) -> Scope:
    scope = await Scope.of(call.workspace, path)
    if scope.only and not language_of(path.name):
        raise ToolError(f"There is no grammar for {path.name}. Use grep or read.")
    if scope.only and path.stat().st_size > SIZE_LIMIT:
        raise ToolError(f"{path.name} is over {SIZE_LIMIT >> 20} MB. Use grep or read.")
    return scope
