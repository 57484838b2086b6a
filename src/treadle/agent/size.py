"""Guessing how many tokens something takes, with no tokeniser."""

import msgspec

from treadle.core.entries import Prefix
from treadle.core.messages import Image, Message, Reply, Text, ToolCall, ToolResult, UserMessage

CHARACTERS_PER_TOKEN = 4
_IMAGE = 1500
_FRAMING = 4  # The role and markers around a message or call.


def text_tokens(text: str) -> int:
    """Outside ASCII a token covers less: about one CJK character."""
    extra = 0 if text.isascii() else len(text.encode(errors="replace")) - len(text)
    return (len(text) + extra * 3 // 2) // CHARACTERS_PER_TOKEN


def tokens(item: Message | Prefix) -> int:
    """Reasoning is not counted, since many servers drop it."""
    match item:
        case ToolResult():
            return _FRAMING + text_tokens(item.text) + _IMAGE * len(item.images)
        case Reply():
            return _FRAMING + sum(map(_part_tokens, item.parts))
        case UserMessage():
            return _FRAMING + text_tokens(item.text) + sum(map(_part_tokens, item.attachments))
        case Prefix():
            return text_tokens(item.system) + _json_tokens(item.tools)
    return _FRAMING + text_tokens(item.text)


def _part_tokens(part: object) -> int:
    match part:
        case Text():
            return text_tokens(part.text)
        case ToolCall():
            return _FRAMING + _json_tokens(part.arguments)
    return _IMAGE if isinstance(part, Image) else 0


def _json_tokens(value: object) -> int:
    return len(msgspec.json.encode(value)) // CHARACTERS_PER_TOKEN
