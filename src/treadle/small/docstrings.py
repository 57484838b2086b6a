"""Long docstrings are shown cut short, then put back, since a small model copies them badly."""

import ast
import re
import textwrap
import warnings

from treadle.host.diffs import split_lines

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_LINE = r'(?![^\n]*""")[^\n]'
_LONG = rf'(?m)(:\n[ \t]*"""\n?(?:{_LINE}+\n){{1,12}})\n(?:{_LINE}*\n){{3,200}}([ \t]*""")$'


def shortened(code: str) -> str:
    """Each long docstring keeps its first paragraph."""
    return re.sub(_LONG, r"\1\2", code)


def restored(old: str, new: str) -> str:
    """`new`, with each docstring of `old` that it has dropped or cut short."""
    before, old_lines, lines = _bodies(old), split_lines(old), split_lines(new)
    for name, (first, words) in sorted(_bodies(new).items(), key=lambda each: -each[1][0].lineno):
        was, full = before.get(name, (first, ""))
        is_alone = not lines[first.lineno - 1][: first.col_offset].strip()
        if full != words and full.startswith(words) and is_alone:
            text = "".join(old_lines[was.lineno - 1 : was.end_lineno])
            start = _start(first)
            if was.col_offset != first.col_offset:
                text = textwrap.indent(textwrap.dedent(text), " " * first.col_offset)
            lines[start : first.end_lineno if words else start] = [text]
    return "".join(lines)


def _bodies(text: str) -> dict[str, tuple[ast.stmt, str]]:
    """The first statement of each definition, and the words of its docstring."""
    try:
        with warnings.catch_warnings(action="ignore"):
            waiting = [("", node) for node in ast.parse(text).body]
    except (SyntaxError, ValueError, RecursionError):
        return {}
    found = {}
    for owner, node in waiting:
        if isinstance(node, _DEFINITIONS):
            name = f"{owner}.{node.name}"
            found[name] = node.body[0], " ".join((ast.get_docstring(node) or "").split())
            waiting += [(name, child) for child in node.body]
    return found


def _start(statement: ast.stmt) -> int:
    """Its first line, from 0, which may be a decorator's."""
    nodes = [statement, *getattr(statement, "decorator_list", ())]
    return min(node.lineno for node in nodes) - 1
