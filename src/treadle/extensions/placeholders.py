"""Turning a shell hook's `{name}` into a reference to a variable, however it was quoted.

A value is never part of the script's text. Where the shell would hand it on as code all the same
(`eval`, `sh -c`, arithmetic, a here-document), the hook is refused.
"""

import re
from collections.abc import Sequence
from functools import cache

from ast_grep_py import SgNode, SgRoot

from treadle.core.errors import UsageError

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
    root = SgRoot(marked, "bash").root()
    holders = root.find_all({"rule": {"regex": _MARK, "not": {"has": {"regex": _MARK}}}})
    if root.find(kind="ERROR"):
        raise UsageError("Its command cannot be parsed.")
    if any(map(_is_code, holders)):
        raise UsageError(
            "It would run a value as code. Pass the value as an argument instead, as in:"
            " sh -c 'wc \"$1\"' sh {path}"
        )
    script = root.commit_edits([node.replace(_referring(node)) for node in holders])
    variables = (f'TREADLE_{name.upper()}="${n}"' for n, name in enumerate(names, 1))
    return f"{' '.join(variables)}; {marked[: root.range().start.index]}{script}"


def _referring(node: SgNode) -> str:
    """`${x+"$x"}` is one unsplit word both inside double quotes and outside them."""
    close, reopen = _QUOTES.get(node.kind(), ("", ""))
    return re.sub(_MARK, rf'{close}${{TREADLE_\1+"$TREADLE_\1"}}{reopen}', node.text())


def _is_code(node: SgNode) -> bool:
    for part in (node, *node.ancestors()):
        if part.kind() in _EVALUATED or part.text().startswith("(("):
            return True
        if (parent := part.parent()) and parent.kind() == "command" and _is_run(part):
            return True
    return False


def _is_run(argument: SgNode) -> bool:
    before = [word.text().rpartition("/")[2] for word in argument.prev_all()]  # Nearest first.
    if any(re.fullmatch(_RUNS_ITS_ARGUMENTS, word) for word in before):
        return True
    interpreted = any(re.fullmatch(_INTERPRETER, word) for word in before)
    return interpreted and bool(re.fullmatch(_CODE_FLAG, before[0]))
