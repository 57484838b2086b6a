import asyncio
import re
from pathlib import Path
from typing import Literal

from treadle.core.errors import Blocked, ToolError
from treadle.core.text import well_formed
from treadle.core.tools import Call, Effects, Output, Tool
from treadle.tools.document import Document
from treadle.tools.files.editing.syntax import new_error
from treadle.tools.locate import missing
from treadle.tools.lsp.answers import Answers
from treadle.tools.lsp.connection import Gone
from treadle.tools.lsp.installed import program_for
from treadle.tools.lsp.protocol import Position
from treadle.tools.lsp.servers import Servers
from treadle.tools.lsp.target import Target, at_column, by_name, near_line
from treadle.tools.search.scope import Scope
from treadle.tools.search.tools import Grep
from treadle.tools.symbols.index import Index
from treadle.tools.symbols.tools import FileIndex, ViewSymbol
from treadle.tools.symbols.views import listing


class Lsp(Tool):
    """Ask a language server about the file at path. For definition, references and hover, give
    the name of something defined or used in that file, and its line if the name is ambiguous.
    Without path, the name's definition is looked up first.
    Unlike grep, references tells apart things that share a name."""

    action: Literal["definition", "references", "hover", "symbols", "diagnostics"]
    path: str = ""
    name: str | None = None
    line: int | None = None
    column: int | None = None

    def title(self) -> str:
        return " ".join(filter(None, [self.action, self.name, self.path]))

    def effects(self, call: Call) -> Effects:
        """The shell confines the server, and asks before starting one where it cannot."""
        return Effects(reads=[call.resolve(self.path)])

    async def run(self, call: Call) -> Output:
        if not self.path:
            return await (await self._at_definition(call)).run(call)
        document = await asyncio.to_thread(Document.load, call.resolve(self.path))
        if document.data is None:
            raise await asyncio.to_thread(missing, call.workspace, document.path)
        lines = well_formed(document.text).split("\n")
        target = await asyncio.to_thread(self._target, call, document.path, lines)
        program = program_for(document.path, call.workspace.root, call.workspace.settings)
        if not program:
            why = f"There is no language server for {document.path.suffix or 'such'} files"
            return await self._guess(call, document, target.word, why)
        servers = call.workspace.resource(Servers)
        try:
            server = await servers.get(program)
            async with server.opened(document.path, target.text_for_server(lines)):
                answers = Answers(server, call, document.path, target.position)
                return Output(target.note + await getattr(answers, self.action)())
        except Blocked:
            why = f"{program.name} may not run"
        except Gone as error:
            await servers.stop(program)
            why = f"{program.name} failed ({error})"
        return await self._guess(call, document, target.word, why)

    async def _at_definition(self, call: Call) -> "Lsp":
        if not self.name or self.action in ("symbols", "diagnostics"):
            raise ToolError("Give path.")
        root, index = call.workspace.root, call.workspace.resource(Index)
        found, _ = await index.definitions(Scope(call.workspace, root), self.name)
        if len(found) == 1:
            return Lsp(self.action, str(found[0].path), self.name, found[0].symbol.line)
        places = f"It is defined at:\n{listing(root, found)}" if found else "The index lacks it."
        raise ToolError(f"Give path. {places}")

    def _target(self, call: Call, path: Path, lines: list[str]) -> Target:
        if self.action in ("symbols", "diagnostics"):
            return Target("", Position())
        if self.name and self.line:
            return near_line(lines, self.name, self.line, self.column or 0)
        if self.name:
            return by_name(lines, self.name, call.workspace.resource(Index).symbols(path))
        if self.line and self.column is not None:
            return at_column(lines, self.line, self.column)
        raise ToolError(f"{self.action} needs name, or line and column.")

    async def _guess(self, call: Call, document: Document, name: str, why: str) -> Output:
        if self.action == "diagnostics":
            flaw = await asyncio.to_thread(new_error, document.path, "", document.text)
            found = f"It has a syntax error: {flaw}" if flaw else "Nothing was found."
            return Output(f"[{why}, so at most its syntax was checked.]\n{found}")
        tool: Tool = ViewSymbol(self.name or name)
        if self.action == "references":
            tool = Grep(rf"\b{re.escape(name)}\b")
        elif self.action == "symbols":
            tool = FileIndex(self.path)
        try:
            found = (await tool.run(call)).text
        except ToolError as error:
            found = str(error)
        return Output(f"[{why}, so this comes from the index and goes by name alone.]\n{found}")
