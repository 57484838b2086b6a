"""A file's text with its definitions, and a part of it."""

import re
from functools import cached_property
from pathlib import Path, PurePosixPath

from msgspec import Struct

from treadle.core.errors import ToolError
from treadle.core.workspace import resolve
from treadle.host.diffs import split_lines
from treadle.small import docstrings
from treadle.tools.document import Document
from treadle.tools.symbols.languages import language_of
from treadle.tools.symbols.parsing import Symbol, symbols

_LANGUAGES = {"py": "python", "js": "javascript", "md": "markdown"}


class Source(Struct, frozen=True, dict=True):
    name: str
    text: str
    """Its lines end in LF, whatever the file's do."""

    @classmethod
    def load(cls, root: Path, name: str) -> "Source | None":
        """None unless it is a text file."""
        try:
            document = Document.load(resolve(root, name))
        except (ToolError, OSError):
            return None
        return None if document.data is None else cls(name, document.text.replace("\r\n", "\n"))

    @cached_property
    def lines(self) -> list[str]:
        return split_lines(self.text)

    @cached_property
    def symbols(self) -> list[Symbol]:
        language = language_of(self.name)
        return symbols(language, self.text) if language else []

    @property
    def is_python(self) -> bool:
        return self.name.endswith(".py")

    def members(self, owner: Symbol | None) -> list[Symbol]:
        """The definitions directly inside `owner`, or at the top of the file."""
        if owner is None:
            return [each for each in self.symbols if not each.depth]
        inside = (each for each in self.symbols if owner.first <= each.first <= owner.last)
        return [each for each in inside if each.depth == owner.depth + 1]

    def code(self, symbol: Symbol) -> str:
        return "".join(self.lines[symbol.first - 1 : symbol.last])


class Excerpt(Struct, frozen=True):
    source: Source
    first: int
    last: int
    """Lines count from 1."""
    others: tuple[Symbol, ...] = ()
    """More definitions of the same file, shown with it."""

    @classmethod
    def whole(cls, source: Source) -> "Excerpt":
        return cls(source, 1, len(source.lines))

    @property
    def is_whole(self) -> bool:
        return (self.first, self.last) == (1, len(self.source.lines))

    @property
    def text(self) -> str:
        return "".join(self.source.lines[self.first - 1 : self.last])

    @property
    def brief(self) -> str:
        """The text as the model sees it."""
        text = "\n".join([*map(self.source.code, self.others), self.text])
        return docstrings.shortened(text) if self.source.is_python else text

    @property
    def is_fragment(self) -> bool:
        """It holds only some lines of a function."""
        functions = (each for each in self.source.symbols if each.kind == "function")
        return any(self.overlaps(each) and not self.holds(each) for each in functions)

    def holds(self, symbol: Symbol) -> bool:
        spans = [(self.first, self.last), *((each.first, each.last) for each in self.others)]
        return any(first <= symbol.first and symbol.last <= last for first, last in spans)

    def overlaps(self, symbol: Symbol) -> bool:
        return self.first <= symbol.last and symbol.first <= self.last

    def __str__(self) -> str:
        place = "" if self.is_whole else ", in part"
        ending = PurePosixPath(self.source.name).suffix[1:]
        language = _LANGUAGES.get(ending, ending)
        return f"{self.source.name}{place}:\n```{language}\n{self.brief.rstrip()}\n```"


def is_test(name: str) -> bool:
    return bool(re.search(r"(^|/)(tests?[_./]|__tests__/)|[_.](test|spec)\.\w+$", name))


def mentions(text: str, word: str) -> int:
    """How often it stands there as a whole word."""
    return len(whole_word(word).findall(text))


def whole_word(word: str) -> re.Pattern[str]:
    return re.compile(rf"(?<!\w){re.escape(word)}(?!\w)")
