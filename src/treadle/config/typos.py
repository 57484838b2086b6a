"""Saying which key of a config is wrong, and what was probably meant."""

from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import inspect

from treadle.core.messages import Json
from treadle.core.settings import Settings
from treadle.core.text import did_you_mean


def explain(layer: Json) -> str | None:
    """None where msgspec's own message says it all: a wrong type, or a missing key."""
    return next(_mistakes(layer, inspect.type_info(Settings), ""), None)


def _mistakes(value: Any, expected: inspect.Type, key: str) -> Iterator[str]:
    match expected, value:
        case inspect.StructType(), dict():
            yield from _unknown_keys(value, expected, key)
        case inspect.DictType(value_type=item_type), dict():
            for name, item in value.items():
                yield from _mistakes(item, item_type, f"{key}.{name}")
        case inspect.ListType(item_type=item_type), list():
            for item in value:
                yield from _mistakes(item, item_type, key)
        case inspect.UnionType(types=options), _:
            yield from _mistakes(value, options[0], key)
        case inspect.LiteralType(values=values), str() if value not in values:
            names = list(map(str, values))
            choices = f"Choose from {', '.join(names)}."
            yield f"{key} cannot be {value!r}.{did_you_mean(value, names)} {choices}"


def _unknown_keys(table: Json, expected: inspect.StructType, key: str) -> Iterator[str]:
    fields = {field.name: field.type for field in expected.fields}
    for name, item in table.items():
        full_name = f"{key}.{name}" if key else name
        if name in fields:
            yield from _mistakes(item, fields[name], full_name)
        elif key and name in Settings.__struct_fields__:
            yield f"unknown key {full_name}. Put {name} above the first [table]."
        else:
            yield f"unknown key {full_name}.{did_you_mean(name, fields)}"
    try:
        msgspec.convert(table, expected.cls)
    except msgspec.ValidationError as error:
        yield str(error).replace("`$.", f"`{key}." if key else "`")
