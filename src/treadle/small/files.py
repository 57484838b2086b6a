"""The files of one job. Each is read and changed by an ordinary call, which may be refused."""

import os
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path

from treadle.core.errors import Halted
from treadle.core.messages import Json, ToolResult
from treadle.core.workspace import Workspace, resolve
from treadle.host.diffs import split_lines
from treadle.small import imports
from treadle.small.finding import Finder
from treadle.small.source import Excerpt, Source, whole_word
from treadle.tools.files.editing.syntax import new_error
from treadle.tools.symbols.languages import language_of

CallTool = Callable[[str, Json], Awaitable[ToolResult]]
LARGEST_EXCERPT = 8000


class Files:
    def __init__(self, workspace: Workspace, finder: Finder, call: CallTool) -> None:
        self._root = workspace.root
        self._finder = finder
        self._call = call
        self.shown: dict[str, Excerpt] = {}
        self._originals: dict[str, str | None] = {}
        self._texts: dict[str, str] = {}
        self._this_round: dict[str, Source] = {}
        """Each file that the round has changed, as it was before."""

    @property
    def changed(self) -> list[str]:
        return [name for name, text in self._texts.items() if text != self._originals[name]]

    @property
    def defined(self) -> set[str]:
        """The names that the files on show define."""
        return {each.path[-1] for shown in self.shown.values() for each in shown.source.symbols}

    @property
    def has_news(self) -> bool:
        return bool(self._this_round)

    def begin_round(self) -> None:
        self._this_round = {}

    async def revert_round(self) -> None:
        for name, before in tuple(self._this_round.items()):
            if before.text:
                await self.save(Source(name, self._texts[name]), before.text)

    def exists(self, name: str) -> bool:
        return os.path.exists(resolve(self._root, name))

    def is_code(self, name: str) -> bool:
        return language_of(name) is not None

    async def show_only(self, found: Sequence[Excerpt], names: Sequence[str]) -> list[Excerpt]:
        """The files of `names`. Of some, the part to show has been `found` already."""
        before, self.shown = self.shown, {}
        parts = {each.source.name: each for each in found}
        for name in names:
            if excerpt := parts.get(name) or self._excerpt(name):
                await self._show(excerpt, before.get(name))
        return [each for each in self.shown.values() if each.text.strip()]

    async def show(self, name: str) -> Excerpt | None:
        """None unless it is text that the model may read."""
        before = self.shown.pop(name, None)
        is_current = before and before.source == Source.load(self._root, name)
        if excerpt := before if is_current else self._excerpt(name):
            await self._show(excerpt, before)
        return self.shown.get(name)

    async def matching_lines(self) -> str:
        """Those that the model may read, as grep would give them."""
        passages, allowed = self._finder.best_passages(), set(self.shown)
        for name, line in {each.name: each.line for each in passages}.items():
            arguments = {"path": name, "offset": line, "limit": 1}
            if name not in allowed and not (await self._call("read", arguments)).is_error:
                allowed.add(name)
        passages = [each for each in passages if each.name in allowed]
        return "\n".join(dict.fromkeys(line for each in passages for line in each.facts))

    async def _show(self, excerpt: Excerpt, before: Excerpt | None) -> None:
        name = excerpt.source.name
        lines = {"offset": excerpt.first, "limit": excerpt.last - excerpt.first + 1}
        arguments = {"path": name} | ({} if excerpt.is_whole else lines)
        is_allowed = excerpt == before or not (await self._call("read", arguments)).is_error
        if is_allowed and len(excerpt.brief) <= LARGEST_EXCERPT:
            self.shown[name] = excerpt

    def _excerpt(self, name: str) -> Excerpt | None:
        source = Source.load(self._root, name)
        return self._finder.excerpt(source) if source else None

    async def save(self, old: Source, text: str) -> None:
        if self.exists(old.name):
            await self._edit([(old, text)])
        else:
            await self._change("write", {"path": old.name, "content": text}, [(old, text)])

    async def drop_assertion(self, name: str, number: int) -> str | None:
        """That line, if it is an assertion of this job's that its test can do without."""
        source = Source(name, self._texts.get(name, ""))
        line = "".join(source.lines[number - 1 : number])
        is_new = line.strip() not in (self._originals.get(name) or "")
        text = "".join(source.lines[: number - 1] + source.lines[number:])
        tests = [s for s in source.symbols if s.first < number <= s.last and s.kind == "function"]
        has_others = any(source.code(each).count("assert") > 1 for each in tests)
        if not (is_new and "assert" in line and has_others) or new_error(
            Path(name), source.text, text
        ):
            return None
        await self.save(source, text)
        return line.strip()

    async def rename(self, names: Sequence[str], old: str, new: str) -> None:
        """As a whole word, in all of these files or none."""
        word, sources = whole_word(old), filter(None, (Source.load(self._root, n) for n in names))
        await self._edit([(each, word.sub(lambda _: new, each.text)) for each in sources])

    async def rename_module(self, old: str, new: str) -> None:
        """In the code that imports it."""
        names = filter(self.is_code, await self._finder.holding(old))
        sources = filter(None, (Source.load(self._root, name) for name in names))
        texts = ((each, imports.with_module_renamed(each.text, old, new)) for each in sources)
        if changes := [(source, text) for source, text in texts if text != source.text]:
            await self._edit(changes)

    async def _edit(self, changes: list[tuple[Source, str]]) -> None:
        await self._change("edit", {"edits": [_replacement(*each) for each in changes]}, changes)

    async def _change(self, tool: str, arguments: Json, changes: list[tuple[Source, str]]) -> None:
        result = await self._call(tool, arguments)
        if result.is_error:  # Refused, or the user has changed the file meanwhile.
            raise Halted(f"Stopped, since a change was not made: {result.text}")
        for old, text in changes:
            self._originals.setdefault(old.name, None if tool == "write" else old.text)
            self._this_round.setdefault(old.name, old)
            self._texts[old.name] = text
            self.shown[old.name] = self._finder.excerpt(Source(old.name, text))


def _replacement(old: Source, text: str) -> Json:
    """The lines that differ, with enough around them to match once."""
    before, after = old.lines, split_lines(text)
    head = _shared(before, after)
    tail = _shared(before[head:][::-1], after[head:][::-1])
    while True:
        passage = "".join(before[head : len(before) - tail])
        is_unique = passage.strip() and old.text.find(passage) == old.text.rfind(passage)
        if is_unique or not (head or tail):
            new = "".join(after[head : len(after) - tail])
            return {"path": old.name, "old_text": passage, "new_text": new}
        head, tail = max(head - 1, 0), max(tail - 1, 0)


def _shared(one: list[str], other: list[str]) -> int:
    """How many lines both begin with."""
    differences = (i for i, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differences, min(len(one), len(other)))
