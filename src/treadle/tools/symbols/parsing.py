"""From source text to its definitions, and to the places where it does not parse.

The parser holds the interpreter's lock while it works, so a text over `SIZE_LIMIT` is not parsed.
"""

import re
from collections.abc import Callable, Iterator
from functools import cache
from importlib import import_module
from typing import Literal

from msgspec import Struct
from tree_sitter import Language as Grammar
from tree_sitter import Node, Parser

from treadle.core.text import one_line, well_formed
from treadle.tools.symbols.languages import Language

SIZE_LIMIT = 1 << 20
Kind = Literal["type", "function", "value", "group", "closure", "wrapper"]
_Children = Callable[[Node], list[Node]]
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
    for node in _nodes(language, text, _named):
        if not (kind := kinds.get(node.type)):
            continue
        (start, _), (end, end_column) = node.start_point, node.end_point
        while node.start_byte >= scopes[-1].end:
            scopes.pop()
        scope = scopes[-1]
        if kind == "wrapper":
            wrappers.setdefault(end, start)
        elif kind == "closure":
            scopes.append(_Scope(node.end_byte, scope.path, scope.depth, True))
        elif (real := _really(node, kind, language, scope)) and (name := _name_node(node)):
            path = (*scope.path, *_receiver(node), *name_parts(_text(name)))
            first, last = wrappers.pop(end, start) + 1, end + bool(end_column)
            found.append(Symbol(path, real, scope.depth, first, last, name.start_point[0] + 1))
            scopes.append(_Scope(node.end_byte, path, scope.depth + 1, real == "function"))
    return found


def flaws(language: Language, text: str) -> list[Flaw]:
    lines, found = text.split("\n"), []
    for node in _nodes(language, text, lambda node: node.children if node.has_error else []):
        if node.is_error or node.is_missing:
            excerpt, line = one_line(_text(node), 60), node.start_point[0]
            problem = f"cannot parse `{excerpt}`" if node.is_error else f"missing `{node.type}`"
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


def _nodes(language: Language, text: str, children: _Children) -> Iterator[Node]:
    if not text.strip() or len(text) > SIZE_LIMIT:
        return iter(())
    return _walk(Parser(_grammar(language)).parse(well_formed(text).encode()).root_node, children)


def _walk(top: Node, children: _Children) -> Iterator[Node]:
    """In the order of the text, however deep they nest."""
    waiting = [top]
    while waiting:
        yield (node := waiting.pop())
        waiting += children(node)[::-1]


def _named(node: Node) -> list[Node]:
    return node.named_children


def _text(node: Node) -> str:
    return (node.text or b"").decode()


@cache
def _grammar(language: Language) -> Grammar:
    package, _, function = language.grammar.partition(":")
    return Grammar(getattr(import_module(f"tree_sitter_{package}"), function or "language")())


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


def _really(node: Node, kind: Kind, language: Language, scope: _Scope) -> Kind | None:
    """What a node defines, now that its parts can be seen."""
    if node.type.endswith("_specifier"):
        return kind if node.child_by_field_name("body") else None
    if kind != "value" and node.type not in _ASSIGNMENTS:
        return kind
    value = node.child_by_field_name("value") or node.child_by_field_name("right")
    bound = value.type if value else ""
    if _kinds(language).get(bound) == "closure":
        return "function"
    if bound == "class":
        return "type"
    is_import = value and bound == "call_expression" and _text(value).startswith("require(")
    return None if kind != "value" or scope.is_code or is_import else kind


def _name_node(node: Node) -> Node | None:
    name = node.child_by_field_name("type") if node.type == "impl_item" else _inner(node)
    while name and name.type.endswith("declarator"):  # C wraps a name in its pointers.
        name = _inner(name)
    if name and name.type.endswith(("pattern", "pattern_list", "subscript", "attribute", "_list")):
        return None
    return name


def _inner(node: Node) -> Node | None:
    named = next(filter(None, map(node.child_by_field_name, _NAME_FIELDS)), None)
    if named is None and node.type.endswith(("declarator", "const_element")):
        return next(iter(node.named_children), None)
    return named


def _receiver(node: Node) -> list[str]:
    """A Go method is written outside its type."""
    receiver = node.child_by_field_name("receiver")
    parts = _walk(receiver, _named) if receiver else ()
    return [_text(part) for part in parts if part.type == "type_identifier"][:1]
