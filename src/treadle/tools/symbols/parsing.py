"""From source text to its definitions, and to the places where it does not parse.

The parser holds the interpreter's lock while it works, so a text over `SIZE_LIMIT` is not parsed.
"""

import re
from functools import cache
from typing import Literal

from ast_grep_py import Rule, SgNode, SgRoot
from msgspec import Struct

from treadle.core.text import one_line, well_formed
from treadle.tools.symbols.languages import Language

SIZE_LIMIT = 1 << 20
Kind = Literal["type", "function", "value", "group", "closure", "wrapper"]
_NAME_FIELDS = ("name", "declarator", "left", "property", "key")
_ASSIGNMENTS = ("assignment_expression", "pair")  # Definitions only when they bind a function.


class Symbol(Struct, frozen=True):
    path: tuple[str, ...]
    """The names of what it is in, then its own."""
    kind: Kind
    depth: int
    first: int
    last: int
    line: int
    """That of its name. Lines count from 1."""

    @property
    def name(self) -> str:
        return ".".join(self.path)


class Flaw(Struct, frozen=True):
    line: int
    problem: str
    source: str

    def __str__(self) -> str:
        return f"line {self.line}: {self.problem}"


class _Scope(Struct, frozen=True):
    end: int
    path: tuple[str, ...]
    depth: int
    is_code: bool


def symbols(language: Language, text: str) -> list[Symbol]:
    """In order of their start, outer before inner."""
    kinds, found = _kinds(language), []
    scopes, wrappers = [_Scope(len(text) * 4, (), 0, False)], dict[int, int]()
    for node in _find(language, text, [{"kind": kind} for kind in kinds]):
        kind, span = kinds[node.kind()], node.range()
        while span.start.index >= scopes[-1].end:
            scopes.pop()
        scope = scopes[-1]
        if kind == "wrapper":
            wrappers.setdefault(span.end.line, span.start.line)
        elif kind == "closure":
            scopes.append(_Scope(span.end.index, scope.path, scope.depth, True))
        elif (real := _really(node, kind, language, scope)) and (name := _name_node(node)):
            path = (*scope.path, *_receiver(node), *name_parts(name.text()))
            first = wrappers.pop(span.end.line, span.start.line) + 1
            last = span.end.line + bool(span.end.column)
            found.append(Symbol(path, real, scope.depth, first, last, name.range().start.line + 1))
            scopes.append(_Scope(span.end.index, path, scope.depth + 1, real == "function"))
    return found


def flaws(language: Language, text: str) -> list[Flaw]:
    # A token that the parser had to make up is a node with no text.
    nodes = _find(language, text, [{"kind": "ERROR"}, {"regex": r"\A\z"}])
    lines, found = text.split("\n") if nodes else [], []
    for node in nodes:
        line, kind = node.range().start.line, node.kind()
        if kind == "ERROR":
            problem = f"cannot parse `{one_line(node.text(), 60)}`"
        elif not node.is_named() or kind.endswith("identifier"):
            problem = f"missing `{kind}`"
        else:
            continue
        found.append(Flaw(line + 1, problem, lines[line].strip()))
    return found


def name_parts(name: str) -> list[str]:
    """`a::B<T>::c`, `B#c` and `B.prototype.c` are all paths."""
    bare = re.sub(
        r"(?<!operator)<[^()]*?>+|\[.+\]|\(.*\)$|^[&*'\"]+|['\"]$", "", name[:300].strip()
    )
    parts = re.split(r"\.|::|(?<=\w)#|\\|(?<!operator)->", " ".join(bare.split()))
    owners = [
        p for p in parts[:-1] if p not in ("", "prototype", "this", "self", "module", "exports")
    ]
    return [*owners, parts[-1]]


def _find(language: Language, text: str, rules: list[Rule]) -> list[SgNode]:
    if not text.strip() or len(text) > SIZE_LIMIT:
        return []
    return SgRoot(well_formed(text), language.grammar).root().find_all(any=rules)


@cache
def _kinds(language: Language) -> dict[str, Kind]:
    lists: dict[Kind, str] = {
        "type": language.types,
        "function": language.functions,
        "value": language.values,
        "group": language.groups,
        "closure": language.closures,
        "wrapper": language.wrappers,
    }
    return {node: kind for kind, nodes in lists.items() for node in nodes.split()}


def _really(node: SgNode, kind: Kind, language: Language, scope: _Scope) -> Kind | None:
    """What a node defines, now that its parts can be seen."""
    if node.kind().endswith("_specifier"):
        return kind if node.field("body") else None
    if kind != "value" and node.kind() not in _ASSIGNMENTS:
        return kind
    value = node.field("value") or node.field("right")
    bound = value.kind() if value else ""
    if _kinds(language).get(bound) == "closure":
        return "function"
    if bound == "class":
        return "type"
    is_import = value and bound == "call_expression" and value.text().startswith("require(")
    return None if kind != "value" or scope.is_code or is_import else kind


def _name_node(node: SgNode) -> SgNode | None:
    name = node.field("type") if node.kind() == "impl_item" else _inner(node)
    while name and name.kind().endswith("declarator"):  # C wraps a name in its pointers.
        name = _inner(name)
    if name and name.kind().endswith(
        ("pattern", "pattern_list", "subscript", "attribute", "_list")
    ):
        return None
    return name


def _inner(node: SgNode) -> SgNode | None:
    named = next(filter(None, map(node.field, _NAME_FIELDS)), None)
    if named is None and node.kind().endswith(("declarator", "const_element")):
        return next(iter(node.named_children()), None)
    return named


def _receiver(node: SgNode) -> list[str]:
    """A Go method is written outside its type."""
    receiver = node.field("receiver")
    owner = receiver and receiver.find(kind="type_identifier")
    return [owner.text()] if owner else []
