"""Recovering the calls that a local model wrote as text, because its server did not parse them.

Only a reply with no structured call is searched: its text, or else the reasoning that its server
set apart. Thinking that was left in the content never is.
"""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from treadle.core.entries import ToolSchema
from treadle.core.messages import Part, Reasoning, Reply, Text, ToolCall
from treadle.core.tools import named_in
from treadle.wire import calls

_IN_TAGS = ("tool", "function", "invoke", "action", "python_")
_UNTAGGED = ("[TOOL_CALLS]", "```tool_code", "to=functions.")
_BARE_START = r"\s*(?:```|Action:|>>>|\w*\n?[\[({])"


def recover(reply: Reply, tools: Sequence[ToolSchema] = ()) -> Reply:
    if reply.calls:
        return reply
    # Beside an answer, or in reasoning that was cut short, a call was only a thought.
    is_silent = not reply.text.strip() and reply.stop == "end"
    is_silent &= Text("") not in reply.parts  # All that `thoughts.parted` left of the content.
    parts: list[Part] = []
    found: list[ToolCall] = []
    for part in reply.parts:
        if isinstance(part, Text):
            rest, made = _extract(part.text, tools)
            parts.append(replace(part, text=rest))
        else:
            made = _extract(part.text, ())[1] if isinstance(part, Reasoning) and is_silent else []
            parts.append(part)
        found += made
    # What follows an unreadable call may be the inside of one of its values.
    end = next((number for number, call in enumerate(found, 1) if call.fault), None)
    return replace(reply, parts=calls.with_unique_ids((*parts, *found[:end]))) if found else reply


def _extract(text: str, tools: Sequence[ToolSchema]) -> tuple[str, list[ToolCall]]:
    if not _may_hold_a_call(text):
        return text, []
    from treadle.wire.markup_search import extract

    behind_use = (tool.description.partition("Tools:")[2] for tool in tools if tool.name == "use")
    sent = {tool.name: tool.parameters.get("properties", ()) for tool in tools}
    return extract(text, dict.fromkeys(named_in(" ".join(behind_use)), ()) | sent)


def _may_hold_a_call(text: str) -> bool:
    """Most answers fail this, and so need no parser."""
    has_tags = "<" in text and any(map(text.lower().__contains__, _IN_TAGS))
    if has_tags or any(sign in text for sign in _UNTAGGED):
        return True
    return text.rstrip().endswith(("}", "]")) or bool(re.match(_BARE_START, text))
