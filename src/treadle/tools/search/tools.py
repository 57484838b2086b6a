"""grep, glob and ls."""

import asyncio
import os
from typing import Annotated, Literal

from msgspec import Meta

from treadle.core.errors import ToolError
from treadle.core.text import count
from treadle.core.tools import Call, Effects, Output, Tool
from treadle.host.ripgrep import Rejected
from treadle.tools.search import globs
from treadle.tools.search.lines import Search
from treadle.tools.search.scope import Scope, on_one_line
from treadle.tools.search.tree import by_folder, outline

MAX_NAMES = 200
MAX_CONTEXT = 50
_OUTLINE_LINES = 100


class Grep(Tool):
    """Search file contents with a regular expression; \\n spans lines.
    glob picks files, as in *.{ts,tsx} or !tests/**. context adds lines around each match.
    limit shows fewer. Ignored files are searched only when path names them or their folder."""

    parallel = True

    pattern: str
    path: str = "."
    glob: str | None = None
    context: int = 0
    ignore_case: bool = False
    limit: Annotated[int, Meta(ge=0)] = 0
    output_mode: Literal["content", "files_with_matches", "count"] = "content"

    def effects(self, call: Call) -> Effects:
        return Effects(reads=[call.resolve(self.path)])

    async def run(self, call: Call) -> Output:
        scope = await Scope.of(call.workspace, call.resolve(self.path))
        try:
            found = await self._search(scope, call, self.pattern)
            if not found and "\\|" in self.pattern:
                found = await self._as_alternatives(scope, call)
            note = ""
        except Rejected as error:
            reason = str(error).rpartition("error: ")[2].partition("\n")[0]
            note = f"[Searched as plain text, since as a pattern: {reason}]\n"
            found = await self._search(scope, call, self.pattern, "--fixed-strings")
        nothing = "No matches." if scope.only else "No matches outside ignored files."
        return Output(note + (found or nothing))

    async def _as_alternatives(self, scope: Scope, call: Call) -> str:
        """As the shell's grep reads it. "No matches" would be taken for the answer to that."""
        found = await self._search(scope, call, self.pattern.replace("\\|", "|"))
        return found and f"[Nothing matched with a literal |, so \\| was taken as or.]\n{found}"

    async def _search(self, scope: Scope, call: Call, pattern: str, *flags: str) -> str:
        spans_lines = "\n" in pattern or "\\n" in pattern.replace("\\\\", "")
        flags += ("--crlf", *["--multiline"] * spans_lines, f"--regexp={pattern}")
        flags += ("--ignore-case",) * self.ignore_case
        search = Search(scope, flags, self.glob, min(max(self.context, 0), MAX_CONTEXT))
        if self.output_mode == "content":
            return await search.report(call.output_limit, self.limit)
        counts = await search.counts()
        lines = [f"{scope.shown(name)} ({number})" for name, number in counts.items()]
        return _listed(lines, min(_room(call), self.limit or MAX_NAMES))


class Glob(Tool):
    """Find files by name, as in *.py (at any depth) or src/**/test_*.{js,ts}. Ignored files are
    found only when the pattern or path names their folder."""

    parallel = True

    pattern: str
    path: str = "."

    def effects(self, call: Call) -> Effects:
        return Effects(reads=[call.resolve(os.path.join(self.path, globs.split(self.pattern)[0]))])

    async def run(self, call: Call) -> Output:
        (folder,), pattern = self.effects(call).reads, globs.split(self.pattern)[1]
        scope, matches = await Scope.of(call.workspace, folder), globs.matcher(pattern)
        files = await scope.files(*globs.narrowing(pattern))
        names = await asyncio.to_thread(lambda: [scope.shown(n) for n in files if matches(n)])
        return Output(_listed(names, _room(call)) or "No files match, outside ignored ones.")


class Ls(Tool):
    """Show a folder as a tree, as deep as fits. Ignored folders are named but not opened."""

    parallel = True

    path: str = "."

    def effects(self, call: Call) -> Effects:
        return Effects(reads=[call.resolve(self.path)])

    async def run(self, call: Call) -> Output:
        scope = await Scope.of(call.workspace, call.resolve(self.path))
        if scope.only:
            raise ToolError(f"{self.path} is a file. Use read, or file_index for its outline.")
        names, room = await scope.files(), _room(call)
        lines = await asyncio.to_thread(outline, names, min(_OUTLINE_LINES, room))
        if rest := lines[room:]:
            lines[room:] = [
                f"[{len(rest):,} more, from {rest[0]} to {rest[-1]}. Pick some with glob.]"
            ]
        if others := await _unlisted(scope, names):
            listed = ", ".join(others[:30]) + ", …" * (len(others) > 30)
            lines.append(f"[Ignored, empty or links: {listed}]")
        return Output("\n".join(lines) or "(empty folder)")


def _listed(names: list[str], room: int) -> str:
    lines, rest = names[:room], names[room:]
    if rest:
        lines.append(f"[{count(len(rest), 'more file')}, in {by_folder(rest)}]")
    return "\n".join(lines)


async def _unlisted(scope: Scope, names: list[str]) -> list[str]:
    listed = {name.partition("/")[0] for name in names} | {".git"}
    others = await scope.visible(sorted(set(os.listdir(scope.folder)) - listed))
    return [on_one_line(name) + "/" * os.path.isdir(scope.folder / name) for name in others]


def _room(call: Call) -> int:
    return min(MAX_NAMES, call.output_limit // 60)
