"""Turning a shell hook's `{name}` into a reference to a variable, however it was quoted.

A value is never part of the script's text. Where the shell would hand it on as code all the same
(`eval`, `sh -c`, arithmetic, a here-document), the hook is refused.
"""

import re
from collections.abc import Sequence
from functools import cache

from tree_sitter import Node

from treadle.core.errors import UsageError
from treadle.host.bash import descendants, parse_bash, text_of

_MARK = r"TREADLE_VALUE_([A-Z]+)_END"  # Any parser takes this for a plain word.
_QUOTES = {"raw_string": ("'", "'"), "ansi_c_string": ("'", "$'")}
_EVALUATED = ("arithmetic_expansion", "subscript", "heredoc_body", "c_style_for_statement")
_RUNS_ITS_ARGUMENTS = r"eval|let|trap|ssh|watch"
_INTERPRETER = r"(ba|da|z|k|fi)?sh|su|python[\d.]*|node|perl|ruby|osascript"
_CODE_FLAG = r"-[a-z]*[ce]|--eval"


@cache
def bind(command: str, names: Sequence[str]) -> str:
    """A script that takes the values of `names` as its arguments, in that order."""
    pattern = rf"(?<!\$)\{{({'|'.join(names)})\}}"
    marked = re.sub(pattern, lambda found: f"TREADLE_VALUE_{found[1].upper()}_END", command)
    root = parse_bash(marked)
    holders = [
        n for n in descendants(root) if _is_marked(n) and not any(map(_is_marked, n.children))
    ]
    if root.has_error:
        raise UsageError("Its command cannot be parsed.")
    if any(map(_is_code, holders)):
        raise UsageError(
            "It would run a value as code. Pass the value as an argument instead, as in:"
            " sh -c 'wc \"$1\"' sh {path}"
        )
    script = bytearray(marked.encode())
    for node in reversed(holders):
        script[node.start_byte : node.end_byte] = _referring(node).encode()
    variables = (f'TREADLE_{name.upper()}="${n}"' for n, name in enumerate(names, 1))
    return f"{' '.join(variables)}; {script.decode()}"


def _is_marked(node: Node) -> bool:
    return bool(re.search(_MARK, text_of(node)))


def _referring(node: Node) -> str:
    """`${x+"$x"}` is one unsplit word both inside double quotes and outside them."""
    close, reopen = _QUOTES.get(node.type, ("", ""))
    return re.sub(_MARK, rf'{close}${{TREADLE_\1+"$TREADLE_\1"}}{reopen}', text_of(node))


def _is_code(node: Node) -> bool:
    if node.type in _EVALUATED or text_of(node).startswith("(("):
        return True
    if not (parent := node.parent):
        return False
    before = parent.children[: parent.children.index(node)] if parent.type == "command" else []
    return _runs_next([text_of(word).rpartition("/")[2] for word in before]) or _is_code(parent)


def _runs_next(words: list[str]) -> bool:
    """Whether a command that starts with these words takes the next one as code."""
    if any(re.fullmatch(_RUNS_ITS_ARGUMENTS, word) for word in words):
        return True
    interpreted = any(re.fullmatch(_INTERPRETER, word) for word in words)
    return interpreted and bool(re.fullmatch(_CODE_FLAG, words[-1]))
