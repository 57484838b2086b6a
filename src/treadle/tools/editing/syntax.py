"""Noticing an edit that breaks a file's syntax. What was broken already is never mentioned."""

import ast
import json
import tomllib
import warnings
from collections.abc import Callable
from pathlib import Path

SIZE_LIMIT = 2 << 20
_NEWER_PYTHON = ("invalid syntax", "expected '('", "f-string", "multiple exception types")


def _python(text: str) -> None:
    with warnings.catch_warnings(action="ignore"):
        ast.parse(text)


_PARSERS: dict[str, Callable[[str], object]] = {
    ".py": _python,
    ".pyi": _python,
    ".json": json.loads,
    ".toml": tomllib.loads,
}


def warning(path: Path, before: str, after: str) -> str:
    """A sentence, with a leading space, on an error that `before` did not have; or nothing."""
    if parse := _PARSERS.get(path.suffix.lower()):
        error = _error(parse, after) if len(after) <= SIZE_LIMIT else None
        if not error or (before and _error(parse, before)) or _is_newer_python(error, path, after):
            return ""
        return f" It now has a syntax error: {error}"
    flaw = _new_flaw(path, before, after)
    # A grammar knows nothing of macros, so it can be wrong.
    return f" It now seems to have a syntax error: {flaw}" if flaw else ""


def _new_flaw(path: Path, before: str, after: str) -> str | None:
    from treadle.tools.symbols.languages import language_of

    if not (language := language_of(path.name)):
        return None
    from treadle.tools.symbols.parsing import flaws

    now = flaws(language, after)
    known = flaws(language, before) if now else []
    if len(now) <= len(known):
        return None
    old_lines = {flaw.source for flaw in known}
    return str(next((flaw for flaw in now if flaw.source not in old_lines), now[0]))


def _is_newer_python(error: str, path: Path, text: str) -> bool:
    """The project may be written for a later Python than the one that runs Treadle."""
    if not any(sign in error for sign in _NEWER_PYTHON):
        return False
    return not _new_flaw(path, "", text)


def _error(parse: Callable[[str], object], text: str) -> str | None:
    try:
        parse(text)
    except SyntaxError as error:
        return f"line {error.lineno}: {error.msg}"
    except (UnicodeError, RecursionError, MemoryError):  # The parser's limits, not the file's.
        return None
    except ValueError as error:
        return str(error)
    return None
