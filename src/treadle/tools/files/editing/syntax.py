"""Noticing an edit that breaks a file's syntax. What was broken already is never mentioned.

A false alarm sets a model to fixing sound code, so in doubt nothing is said. Python, JSON and TOML
have exact parsers. A tree-sitter grammar stumbles over macros and dialects, so it is believed only
about a file that it could read before, or when the brackets or punctuation bear it out.
"""

import ast
import json
import re
import tomllib
import warnings
from collections.abc import Callable
from pathlib import Path

from treadle.core.values import strict_json

SIZE_LIMIT = 2 << 20
PYTHON_SIZE_LIMIT = 300_000
"""Its tree takes 200 times the room, and no other thread runs meanwhile."""
_NEWER_PYTHON = ("invalid syntax", "expected '('", "f-string", "multiple exception types")
_PYTHON_BEYOND_THE_GRAMMAR = r"\b(def|class|type) \w+\[[^]\n]*=|\blazy (import|from) "
_NOT_CODE = (
    r"//.*|/\*(?s:.*?)(\*/|\Z)"
    r"""|"(\\(?s:.)|[^"\\\n])*"?|'(\\.|[^'\\\n]){1,4}'"""
    r"|#[ \t]*define(\\\r?\n|.)*"
)
_OTHER_BRANCHES = r"(?s)#[ \t]*el(se|if)\b.*?(#[ \t]*endif|\Z)"
_JSON_WITH_COMMENTS = r"(?i)/(\.[^/]+/[^/]+|\.[^/]+|([jt]sconfig|deno|biome|turbo)[^/]*)\.json$"


def _python(text: str) -> None:
    if len(text) <= PYTHON_SIZE_LIMIT:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(text)


_PARSERS: dict[str, Callable[[str], object]] = {
    ".py": _python,
    ".pyi": _python,
    ".json": json.loads,
    ".toml": tomllib.loads,
}


def new_error(path: Path, before: str, after: str) -> str | None:
    """A syntax error in `after` that `before` did not have."""
    parse = _PARSERS.get(path.suffix.lower())
    if not parse:
        return _new_flaw(path, before, after)
    if re.search(_JSON_WITH_COMMENTS, path.as_posix()):
        parse = _json_with_comments
    error = _error(parse, after) if len(after) <= SIZE_LIMIT else None
    if not error or (before and _error(parse, before)) or _is_newer_python(error, after):
        return None
    return error


def _new_flaw(path: Path, before: str, after: str) -> str | None:
    from treadle.tools.symbols.languages import language_of

    if not (language := language_of(path.name)):
        return None
    from treadle.tools.symbols.parsing import flaws

    now = flaws(language, after)
    known = flaws(language, before) if now else []
    if len(now) <= len(known):
        return None
    old_words, new_words = re.findall(r"\w+", before), re.findall(r"\w+", after)
    may_be_a_macro = language.has_macros and not set(new_words) <= set(old_words)
    if not (
        (old_words and not known and not may_be_a_macro)
        or new_words == old_words
        or _unclosed(after) not in ([0, 0, 0], _unclosed(before))
    ):
        return None
    old_lines = {flaw.source for flaw in known}
    return str(next((flaw for flaw in now if flaw.source not in old_lines), now[0]))


def _unclosed(text: str) -> list[int]:
    """How many more brackets of each kind open than close. An `#else` may reopen its `#if`'s."""
    code = re.sub(_NOT_CODE, "", text)
    readings = code, re.sub(_OTHER_BRANCHES, "", code)
    return [
        min((each.count(opening) - each.count(closing) for each in readings), key=abs)
        for opening, closing in ("()", "[]", "{}")
    ]


def _is_newer_python(error: str, text: str) -> bool:
    """The project may be written for a later Python than the one that runs Treadle."""
    if not any(sign in error for sign in _NEWER_PYTHON):
        return False
    from treadle.tools.symbols.languages import BY_ENDING
    from treadle.tools.symbols.parsing import flaws

    return bool(re.search(_PYTHON_BEYOND_THE_GRAMMAR, text)) or not flaws(BY_ENDING[".py"], text)


def _json_with_comments(text: str) -> None:
    json.loads(strict_json(text))


def _error(parse: Callable[[str], object], text: str) -> str | None:
    try:
        parse(text.removeprefix("\ufeff"))
    except SyntaxError as error:
        return f"line {error.lineno}: {error.msg}"
    except (UnicodeError, RecursionError, MemoryError):  # The parser's limits, not the file's.
        return None
    except ValueError as error:
        return str(error)
    return None
