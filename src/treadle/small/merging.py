"""From the code in a small model's reply to the file's new text.

Asked for a whole file, it often gives only what it changed; asked for one function, it adds imports
and examples. So its definitions are put in place of their namesakes, and whatever it left out is
kept, unless the request was to remove something.
"""

import re
import textwrap
from collections import Counter
from collections.abc import Sequence

from treadle.core.secrets import redact
from treadle.small import docstrings, imports
from treadle.small.intent import Intent
from treadle.small.patching import indented, most_alike, patched
from treadle.small.source import Excerpt, Source
from treadle.tools.files.editing.placeholders import placeholder
from treadle.tools.symbols.parsing import Symbol

_EXAMPLE = r"(?is)(?<!\n)\n+(#|//) *(example|usage|test (the|it|cases))[^\n]*\n.*"
_Splice = tuple[int, int, str]
"""Lines from the first up to the second, counted from 0, and what replaces them."""


def merged(excerpt: Excerpt, code: str, task: Intent) -> str:
    old = excerpt.source
    if old.text and not re.search(_EXAMPLE, old.text) and not task.says("example|usage"):
        code = re.sub(_EXAMPLE, "\n", code)
    text = _merged(excerpt, _unmasked(code, excerpt), task)
    if old.is_python and not task.says(r"\b(remove|delete|strip|shorten).*docstring"):
        text = docstrings.restored(old.text, text)
    return (
        text
        if task.says(r"\b(blank|empty line|(re)?format\b|whitespace|pep)")
        else _spaced(old, text)
    )


def without(source: Source, symbols: Sequence[Symbol]) -> str:
    return _spliced(source.lines, [_deletion(source, each) for each in symbols])


def _merged(excerpt: Excerpt, code: str, task: Intent) -> str:
    old, new = excerpt.source, _parsed(excerpt, code, task)
    known = {each.path[-1] for each in old.symbols}
    defines = any(s.kind != "value" or s.name in known or s.name.isupper() for s in new.symbols)
    is_emptied = task.may_remove and not code.strip()
    has_definitions = any(map(excerpt.holds, old.symbols)) or any(
        each.kind != "value" for each in new.symbols
    )
    is_partial = excerpt.is_fragment or _is_abridged(excerpt, new)
    if is_partial or not (old.symbols and has_definitions and (defines or is_emptied)):
        return _spliced(
            old.lines, [(excerpt.first - 1, excerpt.last, patched(excerpt, code, task))]
        )
    splices = _splices(excerpt, None, new, None, task)
    adds = [s for s in new.symbols if s.kind != "value" and s.path[-1] not in known]
    added = [each for each in splices if each[0] == each[1]]
    if old.is_python and task.only_adds and added and any(task.names(s.path[-1]) for s in adds):
        # It slips even when it only copies, so its copy of the rest is not used.
        return imports.carried_over(new, _spliced(old.lines, added))
    kept = {each.path[-1] for each in new.symbols}
    dropped = [each for each in old.symbols if excerpt.holds(each) and each.path[-1] not in kept]
    meant = [each for each in dropped if task.removes(each.path[-1])]
    meant = [each for each in meant if not kept & {m.path[-1] for m in old.members(each)}]
    lost = [d for d in dropped if not any(m.first <= d.first <= m.last for m in meant)]
    may_lose_statements = task.says(r"\b(remove|delete|take)\b") and not meant
    has_statements = _statements(new) or not _statements(old) or may_lose_statements
    if excerpt.is_whole and not lost and has_statements:
        return new.text if task.may_remove else imports.carried_over(old, new.text)
    splices += [*(_deletion(old, each) for each in meant), *_changed_statements(old, new)]
    return imports.carried_over(new, _spliced(old.lines, splices))


def _parsed(excerpt: Excerpt, code: str, task: Intent) -> Source:
    """In a language of braces, a method is only a definition once it is back in its class."""
    old, code = excerpt.source, textwrap.dedent(code)
    new, owner = Source(old.name, code), _owner_of(code, excerpt, task)
    opening = old.lines[owner.line - 1] if owner else ""
    if owner and opening.rstrip().endswith("{") and not new.symbols:
        inside = Source(old.name, f"{opening}{textwrap.indent(code, '  ')}}}\n")
        if any(each.kind == "function" for each in inside.symbols):
            return inside
    return new


def _is_abridged(excerpt: Excerpt, new: Source) -> bool:
    """Whether a comment stands for lines inside a definition, which then replaces nothing."""
    line = None if excerpt.others else placeholder(excerpt.brief, new.text, new.name)
    return any(each[0].isspace() and each.strip() == line for each in new.lines)


def _spaced(old: Source, text: str) -> str:
    """The blank lines before a line stay as many as they were."""
    pattern, counts = r"(?<!\n)(\n\n+)(?=([^\n]+))", Counter(old.text.split("\n"))
    gaps = {line: gap for gap, line in re.findall(pattern, old.text) if counts[line] == 1}
    return re.sub(pattern, lambda found: str(gaps.get(found[2], found[1])), text)


def _splices(
    excerpt: Excerpt, old_owner: Symbol | None, new: Source, new_owner: Symbol | None, task: Intent
) -> list[_Splice]:
    old, splices = excerpt.source, list[_Splice]()
    for symbol in new.members(new_owner):
        code = new.code(symbol)
        twin = _twin(excerpt, old_owner, symbol, new)
        members = {each.path[-1] for each in new.members(symbol)}
        dropped = twin and {each.path[-1] for each in old.members(twin)} - members
        if twin and twin.kind in ("type", "group") and (dropped or not excerpt.holds(twin)):
            splices += _splices(excerpt, twin, new, symbol, task)
        elif twin and (excerpt.holds(twin) or twin.kind == "value"):
            first = twin.first if symbol.first < symbol.line else twin.line  # Keeps decorators.
            splices.append((first - 1, twin.last, indented(code, old.code(twin))))
        elif not twin and _is_wanted(new, symbol):
            is_method = re.search(r"\(\s*&?(mut )?(self|cls)\b", code) and symbol.kind == "function"
            owner = old_owner or (_owner_of(code, excerpt, task) if is_method else None)
            splices.append(_addition(old, owner, symbol, code))
    return splices


def _is_wanted(source: Source, symbol: Symbol) -> bool:
    """A variable that no function uses belongs to an example, unless it is all that there is."""
    if symbol.kind != "value" or symbol.depth or symbol.name.isupper():
        return True
    others = [source.code(each) for each in source.members(None) if each.kind != "value"]
    return not others or any(symbol.name in re.findall(r"\w+", code) for code in others)


def _twin(excerpt: Excerpt, owner: Symbol | None, symbol: Symbol, new: Source) -> Symbol | None:
    """The old definition that `symbol` stands for. A member may come without its class."""
    old = excerpt.source
    shown = [
        each
        for each in old.symbols
        if excerpt.holds(each) or excerpt.first <= each.line <= excerpt.last
    ]
    is_example = symbol.kind == "value" and any(each.kind != "value" for each in new.symbols)
    shown = [] if owner else [each for each in shown if not (each.depth and is_example)]
    alike = (
        e for e in [*shown, *old.members(owner)] if (e.kind == "group") == (symbol.kind == "group")
    )
    return next((each for each in alike if each.path[-1] == symbol.path[-1]), None)


def _owner_of(method: str, excerpt: Excerpt, task: Intent) -> Symbol | None:
    """Of the classes on show, the one that is named, or else whose members the method uses."""
    source, used = excerpt.source, set(re.findall(r"\b(?:self|cls|this)\.(\w+)", method))

    def fit(owner: Symbol) -> tuple[bool, bool, int]:
        shared = used.intersection(re.findall(r"\w+", source.code(owner)))
        return bool(source.members(owner)), task.names(owner.path[-1]), len(shared)

    owners = (each for each in source.symbols if each.kind in ("type", "group"))
    return max(filter(excerpt.overlaps, owners), key=fit, default=None)


def _addition(old: Source, owner: Symbol | None, symbol: Symbol, code: str) -> _Splice:
    """A value goes before the functions, which may use it; anything else goes after them."""
    siblings = old.members(owner) or old.members(None)
    defined = [each for each in siblings if each.kind != "value"]
    gap = "\n\n" if old.is_python and not owner else "\n"
    code = indented(code, old.code(siblings[0]))
    if symbol.kind == "value" and defined:
        return defined[0].first - 1, defined[0].first - 1, code + gap
    last = (defined or siblings)[-1].last
    return last, last, code if symbol.kind == "value" else gap + code


def _spliced(lines: list[str], splices: list[_Splice]) -> str:
    text, position = "", 0
    for start, end, code in sorted(splices, key=lambda splice: splice[:2]):
        if start >= position:
            text += "".join(lines[position:start])
            text += "\n" * (bool(text) and not text.endswith("\n")) + code
            position = end
    return text + "".join(lines[position:])


def _deletion(source: Source, symbol: Symbol) -> _Splice:
    """With the blank lines after it, or else those before it."""
    lines, start, end = source.lines, symbol.first - 1, symbol.last
    while end < len(lines) and not lines[end].strip():
        end += 1
    while end == len(lines) and start and not lines[start - 1].strip():
        start -= 1
    return start, end, ""


def _statements(source: Source) -> dict[int, str]:
    """By their place from 0, the lines that are neither imports, comments nor definitions."""
    defined = {n - 1 for each in source.members(None) for n in range(each.first, each.last + 1)}
    return {
        place: line
        for place, line in enumerate(source.lines)
        if place not in defined and not re.match(rf"{imports.LINE}|\s*(#|//|/?\*|$)", line)
    }


def _changed_statements(old: Source, new: Source) -> list[_Splice]:
    """Such as a list of exports, which has gained a name."""
    before = {place: line for place, line in _statements(old).items() if not line[0].isspace()}
    splices = []
    for line in _statements(new).values():
        found = most_alike(line, list(before.values()))
        if found is not None and line not in old.lines and not line[0].isspace():
            place = list(before)[found]
            if _unclosed(line) == _unclosed(before[place]):
                splices.append((place, place + 1, line))
    return splices


def _unclosed(line: str) -> int:
    return sum(map(line.count, "([{")) - sum(map(line.count, ")]}"))


def _unmasked(code: str, excerpt: Excerpt) -> str:
    """The model saw secrets masked. A line that it only copied gets its secret back."""
    real = {redact(line): line for line in excerpt.text.split("\n")}
    return "\n".join(real.get(line, line) for line in code.split("\n"))
