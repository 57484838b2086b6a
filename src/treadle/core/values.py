"""JSON from outside, made into values that can be stored, exported and sent on unchanged."""

import re
from math import isfinite
from typing import Any

import msgspec

from treadle.core.text import well_formed

MAX_DEPTH = 50
_TOO_DEEP = f"its values nest deeper than {MAX_DEPTH} levels"


def decode(text: str) -> Any:
    """Lone surrogates, which msgspec refuses, are kept, and so are raw newlines in strings."""
    try:
        try:
            return msgspec.json.decode(text)
        except ValueError:
            import json

            return json.loads(text, strict=False)
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None


def strict_json(text: str) -> str:
    """Without the comments and trailing commas that editors allow. Positions stay as they were."""
    string = r'("(?:[^"\\]|\\.)*+(?:"|\Z))'
    for extra in (r"//[^\n]*|/\*.*?(?:\*/|\Z)", r",(?=\s*[}\]])"):
        text = re.sub(f"(?s){string}|{extra}", lambda m: m[1] or re.sub(r".", " ", m[0]), text)
    return text


def storable(value: Any, room: int = MAX_DEPTH) -> Any:
    """The value with no lone surrogate in it. Raises `ValueError` for what cannot be repaired."""
    if isinstance(value, str):
        return well_formed(value)
    if isinstance(value, float) and not isfinite(value):
        raise ValueError(f"{value} is not a JSON number")
    if not isinstance(value, dict | list):
        return value
    if not room:
        raise ValueError(_TOO_DEEP)
    if isinstance(value, list):
        return [storable(item, room - 1) for item in value]
    return {well_formed(name): storable(item, room - 1) for name, item in value.items()}


def encode(value: Any) -> str:
    return msgspec.json.encode(storable(value)).decode()
