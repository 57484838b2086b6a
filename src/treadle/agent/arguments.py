"""Mending a call's arguments where the schema leaves one reading. Validation judges the rest."""

import json
from typing import Any

from treadle.core.messages import Json
from treadle.core.text import well_formed

# The names that models learnt from other agents, without underscores or capitals. Each applies
# only to a tool that has the field on the right and lacks the one on the left.
ALIASES = {
    "filepath": "path",
    "filename": "path",
    "file": "path",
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
    "c": "context",
    "operation": "action",
    "character": "column",
}
# These change only how other agents display a call or its result.
_COMMENTARY = ("description", "explanation", "justification", "-n")
_TYPES: dict[str, type | tuple[type, ...]] = {
    "integer": int,
    "number": (int, float),
    "boolean": bool,
    "array": list,
    "object": dict,
}


def mend(value: Any, schema: Any) -> Any:
    kind = schema.get("type") if isinstance(schema, dict) else None
    if not isinstance(kind, str):
        return value
    if isinstance(value, str) and kind in _TYPES:
        value = _unquoted(value, kind)
    match kind, value:
        case "integer", float() if value.is_integer():
            return int(value)
        case "object", dict():
            return _mend_fields(value, schema)
        case "array", list():
            return [mend(item, schema.get("items")) for item in value]
        case "array", dict() | str():
            return [mend(value, schema.get("items"))]
    return value


def _unquoted(text: str, kind: str) -> Any:
    try:
        parsed = json.loads(text.lower() if kind == "boolean" else text, strict=False)
        value = json.loads(well_formed(json.dumps(parsed, ensure_ascii=False)))
    except (ValueError, RecursionError):
        return text
    return value if isinstance(value, _TYPES["number" if kind == "integer" else kind]) else text


def _mend_fields(arguments: Json, schema: Json) -> Json:
    fields, required = schema.get("properties"), schema.get("required", ())
    if not fields:
        return arguments
    spellings = ALIASES | {_plain(name): name for name in fields}
    mended = {}
    for given, value in arguments.items():
        meant = spellings.get(_plain(given), given)
        name = (
            meant if given not in fields and meant in fields and meant not in arguments else given
        )
        omitted = value is None and name not in required
        if not omitted and (name in fields or name not in _COMMENTARY):
            mended[name] = mend(value, fields.get(name))
    return mended


def _plain(name: str) -> str:
    return name.replace("_", "").replace("-", "").lower()
