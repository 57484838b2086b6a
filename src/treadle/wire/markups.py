"""Reading the calls inside a model family's own markup, as its chat template writes them.

A call runs only if all of it was read: nothing may be left over, and nothing is closed for it.
"""

import ast
import re
import warnings
from collections.abc import Collection, Mapping
from typing import Any

from msgspec import Struct

from treadle.core import values
from treadle.core.messages import ToolCall
from treadle.wire import calls

Tools = Mapping[str, Collection[str]]
"""The names of each tool's parameters, where they are known."""
_UNREADABLE = "This call was written as text and could not be read. Send it again as a tool call."
_FENCED = "This call was written in a code block, so it was not run. Send it as a tool call."
_ARGUMENTS = ("arguments", "parameters", "args", "input")
_NAME = r"[\w.-]+"
_NEXT = r"\[TOOL_CALLS\]|<[|｜]tool[_▁:]call[_▁:](?:begin|end)[|｜]>|>>>(?=[\w.-]+\n\{)"
_NAMED_JSON = (
    rf"(?s)(?:function<｜tool▁sep｜>|[\w-]*<\|tool_call:name\|>)?({_NAME})(?::\d+)?\s*"
    r"(?:(?:\[CALL_ID\]\w*)?\[ARGS\]|<[|｜]tool[^<>]*>|```json|(?=\{))\s*(.*?)(?:\n?```)?"
)
_PREFIX = r"(</?)(?:｜DSML｜ ?|atem:|longcat_)"  # What some families put before the usual tags.
_KEYED = r"</arg_key>\s*<arg_value>(?P<value>.*)</arg_value>"


class _Tags(Struct, frozen=True):
    """A call is `start`, its name, `after_name`, its arguments and `end`."""

    start: str
    after_name: str
    """A pattern."""
    end: str
    before_key: str
    after_key: str
    """A pattern, to the argument's end."""


_TAGS = (
    # Qwen sets a value on lines of its own. Seed does not, so there a last newline is the value's.
    _Tags(
        "<function=",
        ">",
        "</function>",
        "<parameter=",
        r">(?P<apart>\n)?(?P<value>.*?)(?(apart)\n?)</parameter>",
    ),
    _Tags(
        '<invoke name="',
        '">',
        "</invoke>",
        '<parameter name="',
        r'"[^>]*>(?P<value>.*)</parameter>',
    ),
    _Tags(
        '<|open|>call tool="',
        r'"[^<]*<\|sep\|>',
        "<|close|>call<|sep|>",
        '<|open|>argument key="',
        r'"[^<]*<\|sep\|>(?P<value>.*)<\|close\|>argument<\|sep\|>',
    ),
    _Tags("<tool_call>", "(?:<tool_sep>)?", "</tool_call>", "<arg_key>", _KEYED),
    _Tags("", "", "", "<arg_key>", _KEYED),
)


def read(body: str, *, closed: bool) -> list[ToolCall]:
    """At least one call. `closed` is whether the markup around them was."""
    if re.match(r"\[?\s*[\w.]+\(", body):
        return _from_python(body)
    if body.startswith(("{", "[")):
        return _from_json(body)
    if gemma := re.fullmatch(rf"(?s)call:({_NAME})(\{{.*)", body):
        return [calls.parse("", gemma[1], _gemma_json(gemma[2]))]
    pieces = [re.fullmatch(_NAMED_JSON, p.strip()) for p in re.split(_NEXT, body) if p.strip()]
    if pieces and all(pieces):
        names = ((piece[1].removeprefix("functions."), piece[2]) for piece in pieces if piece)
        return [calls.parse("", name, arguments or "{") for name, arguments in names]
    if re.match(rf"[\w.\s-]*{_PREFIX}", body):
        body = re.sub(_PREFIX, r"\1", body)
    tags = next(each for each in _TAGS if body.startswith(each.start))
    between = rf"(?<={re.escape(tags.end)})\s*(?={re.escape(tags.start)})"
    each = re.split(between, body) if tags.end else [body]
    return [_from_tags(one, tags, closed=closed) for one in each]


def unmarked(text: str, tools: Tools, *, fenced: bool) -> list[ToolCall]:
    """The calls in a reply that is nothing else. Other JSON is an answer, and gives none."""
    is_json = not re.match(r"\[?[\w.-]+\n?[\[({]", text)
    if is_json and not re.search(r'"(arguments|parameters)"\s*:|"input"\s*:\s*\{', text):
        return []
    found = read(text, closed=True)
    # Outside JSON, any word may look like a name.
    if not all(call.name in tools or (is_json and _is_meant(call, tools)) for call in found):
        return []
    return [unreadable(call.name, _FENCED) for call in found] if fenced else found


def unreadable(name: str = "unknown", fault: str = _UNREADABLE) -> ToolCall:
    return ToolCall("", name, {}, fault=fault)


def _is_meant(call: ToolCall, tools: Tools) -> bool:
    """A model may misname a tool, as in `write_file`, and still give it its own arguments."""
    if call.name.removeprefix("functions.").removesuffix("_file").lower() in tools:
        return True
    return bool(call.arguments) and any(call.arguments.keys() <= {*each} for each in tools.values())


def _from_json(body: str) -> list[ToolCall]:
    listed = body if body.startswith("[") else f"[{body}]"
    value, fault = calls.parse_object(f'{{"calls": {listed}}}')
    if fault or not value["calls"] or len(value) > 1:
        named = re.search(rf'"(?:tool_)?name"\s*:\s*"({_NAME})"', body)
        return [unreadable(named[1] if named else "unknown", fault or _UNREADABLE)]
    objects = value["calls"]
    match objects:
        case [{"tool_calls": [_, *_] as inner}]:
            objects = inner
    return [_from_object(each) for each in objects]


def _from_object(value: Any) -> ToolCall:
    match value:
        case (
            {"function": dict(inner)} | {"function_call": dict(inner)} | {"tool_call": dict(inner)}
        ):
            return _from_object(inner)
        case {"name": str(name)} | {"tool_name": str(name)}:
            arguments = next((value[key] for key in _ARGUMENTS if key in value), None)
        case dict() if len(value) == 1:
            ((name, arguments),) = value.items()
        case _:
            return unreadable()
    return calls.parse("", name, values.encode(arguments))


def _from_python(body: str) -> list[ToolCall]:
    try:
        with warnings.catch_warnings(action="ignore"):
            statements = ast.parse(body).body
        nodes = [each.value if isinstance(each, ast.Expr) else each for each in statements]
        listed = [each for n in nodes for each in (n.elts if isinstance(n, ast.List) else [n])]
        return [_from_call(each) for each in listed]
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        return [unreadable(re.findall(r"\w+", body)[0])]


def _from_call(node: ast.AST) -> ToolCall:
    if not isinstance(node, ast.Call) or node.args or not all(k.arg for k in node.keywords):
        raise ValueError("Not a call with named arguments")
    arguments = {keyword.arg: ast.literal_eval(keyword.value) for keyword in node.keywords}
    return calls.parse("", ast.unparse(node.func), values.encode(arguments))


def _gemma_json(text: str) -> str:
    """Its keys are bare, and its strings lie between two of the same token."""

    def quoted(found: re.Match[str]) -> str:
        return values.encode(found[2]) if found[1] else f'"{found[3]}":'

    return re.sub(r'(?s)(<\|"\|>|<escape>)(.*?)\1|\b(\w+):', quoted, text)


def _from_tags(body: str, tags: _Tags, *, closed: bool) -> ToolCall:
    if not (head := re.match(f"{re.escape(tags.start)}({_NAME}){tags.after_name}", body)):
        return unreadable()
    name, inside = head[1], body[head.end() :].removesuffix(tags.end)
    if inside.lstrip().startswith("{"):  # Llama 3.1
        return calls.parse("", name, inside)
    if not (closed or (tags.end and body.endswith(tags.end))):
        return unreadable(name, calls.CUT_OFF)
    # Anything left over would be the rest of a value that holds a closing tag.
    stray, *pieces = inside.split(tags.before_key)
    pairs = (re.fullmatch(f"(?s)({_NAME}){tags.after_key}", piece.rstrip()) for piece in pieces)
    arguments = {pair[1]: pair["value"] for pair in pairs if pair}
    if stray.strip() or len(arguments) < len(pieces):
        return unreadable(name)
    return ToolCall("", name, arguments)
