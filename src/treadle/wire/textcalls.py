"""Recovering the calls that a local model wrote as text, because its server did not parse them.

- Only a reply with no structured call is searched: first its text, then its reasoning.
- Markup inside a code fence or inline code is an example, and stays text.
- A block that cannot be read becomes a faulty call, so it never passes for a final answer.
"""

import re

from msgspec.structs import replace

from treadle.core import values
from treadle.core.messages import Part, Reasoning, Reply, Text, ToolCall
from treadle.wire import calls

_OPENINGS = ("<tool_call>", "<function=")
_BLOCK = r"""(?msx)
    ^[ \t]*(?P<fence>`{3,}+|~{3,}+) .*? (?:^[ \t]*(?P=fence)|\Z)
  | `[^`\n]*`
  | <tool_call> (?=\s*(?:[{<]|[\w.-]+\s*<|\Z)) (?P<wrapped>.*?) (?:</tool_call>(?!\\|")|\Z)
  | ^[ \t]*(?P<bare><function=.*?(?:</function>|\Z))
"""
_UNREADABLE = "This call was written as text and could not be read. Send it again as a tool call."


def recover(reply: Reply) -> Reply:
    if reply.calls:
        return reply
    for kind in (Text, Reasoning):
        parts: list[Part] = []
        found: list[ToolCall] = []
        for part in reply.parts:
            if isinstance(part, kind) and any(opening in part.text for opening in _OPENINGS):
                rest = _extract(part.text, found)
                part = replace(part, text=rest) if kind is Text else part
            parts.append(part)
        if found:
            return replace(reply, parts=calls.with_unique_ids((*parts, *found)))
        # Beside an answer, or in reasoning that was cut short, a call was only a thought.
        if reply.text.strip() or reply.stop != "end":
            break
    return reply


def _extract(text: str, found: list[ToolCall]) -> str:
    def take(match: re.Match[str]) -> str:
        body = match["bare"] or match["wrapped"]
        if body is None:
            return match[0]
        found.append(_call(body.strip(), closed=match[0].endswith("</tool_call>")))
        return ""

    return re.sub(_BLOCK, take, text).strip()


def _call(body: str, *, closed: bool) -> ToolCall:
    if body.startswith("{"):
        return _from_json(body)
    if function := re.match(r"<function=([\w.-]+)>", body):
        name, closed = function[1], closed or body.endswith("</function>")
        opening, pair = "<parameter=", r"([\w.-]+)>\n?(.*?)\n?</parameter>"
    elif function := re.match(r"[\w.-]+", body):
        name = function[0]
        opening, pair = "<arg_key>", r"([\w.-]+)</arg_key>\s*<arg_value>(.*)</arg_value>"
    else:
        return ToolCall("", "unknown", {}, fault=_UNREADABLE)
    # Nothing may be left over: it would be the rest of a value that holds a closing tag.
    stray, *pieces = body[function.end() :].removesuffix("</function>").split(opening)
    pairs = [re.fullmatch(pair, piece.rstrip(), re.DOTALL) for piece in pieces]
    arguments = {match[1]: match[2] for match in pairs if match}
    if not closed or stray.strip() or len(arguments) < len(pieces):
        return ToolCall("", name, {}, fault=_UNREADABLE if closed else calls.CUT_OFF)
    return ToolCall("", name, arguments)


def _from_json(body: str) -> ToolCall:
    value, fault = calls.parse_object(body)
    name = value.get("name")
    if fault or not isinstance(name, str):
        named = re.search(r'"name"\s*:\s*"([\w.-]+)"', body)
        return ToolCall("", named[1] if named else "unknown", {}, fault=fault or _UNREADABLE)
    arguments = value.get("arguments", value.get("parameters"))
    return calls.parse("", name, values.encode(arguments))
