"""Noticing an edit that breaks a file's syntax."""

import ast
import json
import tomllib
import warnings
from collections.abc import Callable
from pathlib import Path

SIZE_LIMIT = 2 << 20


def _python(text: str) -> None:
    with warnings.catch_warnings(action="ignore"):
        ast.parse(text)


_PARSERS: dict[str, Callable[[str], object]] = {
    ".py": _python,
    ".pyi": _python,
    ".json": json.loads,
    ".toml": tomllib.loads,
}


def new_error(path: Path, before: str | None, after: str) -> str | None:
    """The first error in `after`, unless the file was broken already."""
    parse = _PARSERS.get(path.suffix.lower())
    if not parse or len(after) > SIZE_LIMIT:
        return None
    error = _error(parse, after)
    return error if error and (before is None or not _error(parse, before)) else None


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
