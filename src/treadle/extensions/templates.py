"""Prompt templates: Markdown files that become slash commands.

- Placeholders are expanded in one pass, so nothing in an argument is ever expanded.
- A quote groups words only from the start of one to the end of another, so `doesn't` is a word.
- What was typed is never dropped for want of a placeholder: it then follows the template.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from msgspec import Struct

from treadle.config import frontmatter
from treadle.core.errors import UsageError
from treadle.core.text import one_line, well_formed
from treadle.extensions.folders import files_in
from treadle.host.files import read_document

_WHICH = r"[1-9]\d{0,3}|@|ARGUMENTS\b"
_PLACEHOLDER = (
    rf"\$(?P<bare>{_WHICH})"
    rf"|\$\{{(?P<braced>{_WHICH})(?::-(?P<default>[^}}]{{0,2000}}))?\}}"
    r"|\$\{@:(?P<start>\d{1,4})(?::(?P<length>\d{1,4}))?\}"
)


class Template(Struct, frozen=True):
    name: str
    description: str
    hint: str
    body: str

    def expand(self, typed: str) -> str:
        given = list(words(typed))
        text = re.sub(_PLACEHOLDER, lambda found: _value(found, given), self.body)
        return text if text != self.body or not given else f"{text}\n\n{typed}"


class Word(Struct, frozen=True):
    gap: str
    """The blanks before it, so that a pasted paragraph keeps its lines."""
    text: str


def discover(folders: Iterable[Path], broken: Callable[[str, str], None]) -> dict[str, Template]:
    """`broken` is given each bad template's file, and what is wrong with it."""
    templates = {}
    for path in files_in(folders, ".md"):
        try:
            template = _parse(path)
            templates[template.name] = template
        except UsageError as error:
            broken(str(path), str(error))
    return dict(sorted(templates.items()))


def words(typed: str) -> Iterator[Word]:
    closers = {quote: re.compile(rf"{quote}(?!\S)") for quote in "\"'"}
    next_word, position = re.compile(r"(\s*)(\S+)"), 0
    while word := next_word.match(typed, position):
        start, quote = word.start(2), word[2][0]
        if quote in closers and (closer := closers[quote].search(typed, start + 1)):
            yield Word(word[1], typed[start + 1 : closer.start()])
            position = closer.end()
        else:
            closers.pop(quote, None)  # No later quote can be closed either.
            yield Word(word[1], word[2])
            position = word.end()


def joined(given: Sequence[Word]) -> str:
    return "".join(word.gap + word.text for word in given).lstrip()


def _value(placeholder: re.Match[str], given: list[Word]) -> str:
    if placeholder["start"]:
        rest = given[max(int(placeholder["start"]) - 1, 0) :]
        return joined(rest[: int(placeholder["length"] or len(rest))])
    which = placeholder["bare"] or placeholder["braced"]
    chosen = given[int(which) - 1 : int(which)] if which.isdigit() else given
    if not chosen and placeholder["bare"] and which.isdigit() and len(which) > 1:
        return placeholder[0]  # A price, such as $100.
    return joined(chosen) or placeholder["default"] or ""


def _parse(path: Path) -> Template:
    fields, body = frontmatter.parse(well_formed(read_document(path)))
    if not (body := body.strip()):
        raise UsageError("It has no text.")
    name = re.sub(r"[^\w.-]+", "-", path.stem.lower())
    description = _text(fields.get("description")) or body.partition("\n")[0]
    return Template(name, one_line(description), one_line(_text(fields.get("argument-hint"))), body)


def _text(value: object) -> str:
    """YAML reads a hint such as `[file]` as a list."""
    if isinstance(value, list):
        return f"[{', '.join(item for item in value if isinstance(item, str))}]"
    return value if isinstance(value, str) else ""
