"""Repairing a call's arguments where the schema leaves one reading. Validation judges the rest."""

import re
import warnings
from functools import reduce
from typing import Any

from treadle.core import values
from treadle.core.messages import Json

# The names that models learnt from other agents, without underscores or capitals. Each applies
# only to a tool that has the field on the right and lacks the one on the left.
ALIASES = {
    "filepath": "path",
    "filename": "path",
    "file": "path",
    "files": "paths",
    "filepaths": "paths",
    "dirpath": "path",
    "directory": "path",
    "destination": "to",
    "startline": "start",
    "endline": "end",
    "oldstring": "old_text",
    "oldstr": "old_text",
    "newstring": "new_text",
    "newstr": "new_text",
    "contents": "content",
    "filetext": "content",
    "cmd": "command",
    "runinbackground": "background",
    "name": "tool",
    "arguments": "args",
    "input": "patch",
    "diff": "patch",
    "content": "text",
    "include": "glob",
    "query": "pattern",
    "regex": "pattern",
    "symbol": "name",
    "subagenttype": "agent",
    "jobid": "id",
    "i": "ignore_case",
    "caseinsensitive": "ignore_case",
    "a": "context",
    "b": "context",
    "c": "context",
    "headlimit": "limit",
    "maxresults": "limit",
    "operation": "action",
    "character": "column",
}
# The same, for the values of an enum.
_SYNONYMS = {
    "todo": "pending",
    "doing": "inprogress",
    "done": "completed",
    "kill": "stop",
    "gotodefinition": "definition",
    "findreferences": "references",
    "documentsymbol": "symbols",
}
# These change only how other agents display a call or its result.
_COMMENTARY = ("description", "explanation", "justification", "prompt", "-n")
_MOST_REFERENCES = 8  # In a row. They may go round in a circle.
_TYPES: dict[str, type | tuple[type, ...]] = {
    "integer": (int, float),
    "number": (int, float),
    "boolean": bool,
    "array": list,
    "object": dict,
}


def repair(value: Any, schema: Any) -> Any:
    """`schema` may come from an MCP server, so nothing in it is sure to be well formed."""
    return _repair(value, schema, schema)


def _repair(value: Any, schema: Any, root: Any) -> Any:
    kinds = [each for each in _alternatives(schema, root) if each.get("type") != "null"]
    if len(kinds) != 1 or not isinstance(kind := kinds[0].get("type"), str):
        return value
    schema = kinds[0]
    if isinstance(value, str) and kind in _TYPES:
        value = _unquoted(value, kind)
    match kind, value:
        case "integer", float() if value.is_integer():
            return int(value)
        case "object", dict():
            return _repair_fields(value, schema, root)
        case "object", str() if not _is_broken_json(value):
            name = _sole_text_field(schema, root)
            return {name: value} if name else value
        case "string", str() if isinstance(choices := schema.get("enum"), list):
            return _chosen(value, choices)
        case "array", list():
            return [_repair(item, schema.get("items"), root) for item in value]
        case "array", dict() | str() if not _is_broken_json(value):
            is_nested = any(
                each.get("type") == "array" for each in _alternatives(schema.get("items"), root)
            )
            return value if is_nested else [_repair(value, schema.get("items"), root)]
    return value


def _alternatives(schema: Any, root: Any) -> list[Json]:
    schema = _followed(schema, root)
    if isinstance(kinds := schema.get("type"), list):
        return [schema | {"type": kind} for kind in kinds]
    if not kinds and isinstance(branches := schema.get("anyOf") or schema.get("oneOf"), list):
        return [_followed(each, root) for each in branches]
    return [schema]


def _followed(schema: Any, root: Any) -> Json:
    """What `$ref` points to within `root`. Older generators wrap it in an `allOf` of one."""
    for _ in range(_MOST_REFERENCES):
        match schema:
            case {"allOf": [only]} if "type" not in schema:
                schema = only
            case {"$ref": str(pointer)} if pointer.startswith("#"):
                schema = reduce(_step, pointer.split("/")[1:], root)
            case dict():
                return schema
    return {}


def _step(place: Any, name: str) -> Any:
    if isinstance(place, list):
        place = {str(index): item for index, item in enumerate(place)}
    name = name.replace("~1", "/").replace("~0", "~")
    return place.get(name) if isinstance(place, dict) else None


def _unquoted(text: str, kind: str) -> Any:
    try:
        value = values.storable(_decoded(text.lower() if kind == "boolean" else text))
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return text
    return value if isinstance(value, _TYPES[kind]) else text


def _decoded(text: str) -> Any:
    """Some chat templates write a list or an object as Python does."""
    if not re.match(r"[\s\[{]+'", text):
        return values.decode(text)
    from ast import literal_eval

    with warnings.catch_warnings(action="ignore"):
        return values.decode(values.encode(literal_eval(text.strip())))


def _chosen(text: str, choices: list[Any]) -> Any:
    for spelling in (_plain(text), _SYNONYMS.get(_plain(text))):
        if alike := [each for each in choices if _plain(str(each)) == spelling]:
            return alike[0] if len(alike) == 1 else text
    return text


def _is_broken_json(value: Any) -> bool:
    """Text that set out to be a list or an object is not one plain item."""
    start = "".join(value[:100].split()) if isinstance(value, str) else ""
    return start.startswith(('["', "['", "[{", '{"', "{'"))


def _sole_text_field(schema: Json, root: Any) -> str | None:
    match schema:
        case {"required": [str(name)], "properties": dict(fields)}:
            kinds = [each.get("type") for each in _alternatives(fields.get(name), root)]
            return name if kinds == ["string"] else None
    return None


def _repair_fields(arguments: Json, schema: Json, root: Any) -> Json:
    fields, required = schema.get("properties"), schema.get("required")
    if not fields or not isinstance(fields, dict):
        return arguments
    if not schema.get("additionalProperties"):  # Otherwise any name may be meant as it stands.
        arguments = _renamed(arguments, fields)
    required = required if isinstance(required, list) else []
    return {
        name: _repair(value, fields.get(name), root)
        for name, value in arguments.items()
        if value is not None or name in required or _takes_null(fields.get(name), root)
    }


def _renamed(arguments: Json, fields: Json) -> Json:
    spellings = ALIASES | {_plain(name): name for name in fields}
    renamed = {}
    for name, value in arguments.items():
        meant = name if name in fields else spellings.get(_plain(name), name)
        if meant in fields and meant not in arguments and meant not in renamed:
            renamed[meant] = value
        elif name in fields or name not in _COMMENTARY:
            renamed[name] = value
    return renamed


def _takes_null(schema: Any, root: Any) -> bool:
    """If not, null stands for a field that is left out."""
    return any(each.get("type") == "null" for each in _alternatives(schema, root))


def _plain(name: str) -> str:
    return name.replace("_", "").replace("-", "").replace(" ", "").lower()
