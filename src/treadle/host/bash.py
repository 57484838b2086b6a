"""Shell text as a syntax tree."""

from collections.abc import Iterator

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

_BASH = Language(tree_sitter_bash.language())


def parse_bash(command: str) -> Node:
    """Its offsets count the bytes of `command` in UTF-8."""
    return Parser(_BASH).parse(command.encode(errors="replace")).root_node


def descendants(root: Node) -> Iterator[Node]:
    """In the order of the text, however deep they nest."""
    waiting = root.children[::-1]
    while waiting:
        yield (node := waiting.pop())
        waiting += node.children[::-1]


def text_of(node: Node) -> str:
    return (node.text or b"").decode()
