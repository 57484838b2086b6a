"""Scripted replies, and their events in the Chat Completions and Responses APIs."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from msgspec import Struct

Json = dict[str, Any]
DONE = "ALLFINISHED"
TOKENS_IN, TOKENS_OUT = 1000, 10  # Constant, so reported usage never triggers compaction.


class Text(Struct, frozen=True):
    deltas: Sequence[str]
    per_second: float | None = None  # None streams at full speed.


class ToolCall(Struct, frozen=True):
    name: str
    arguments: Json


Reply = Text | ToolCall


def call_id(step: int) -> str:
    return f"call_{step:04d}"


def chat_message(reply: Reply, step: int) -> tuple[Json, str]:
    """The complete assistant message and its finish reason."""
    if isinstance(reply, Text):
        return {"role": "assistant", "content": "".join(reply.deltas)}, "stop"
    function = {"name": reply.name, "arguments": json.dumps(reply.arguments)}
    call = {"index": 0, "id": call_id(step), "type": "function", "function": function}
    return {"role": "assistant", "content": None, "tool_calls": [call]}, "tool_calls"


def chat_envelope(kind: str, step: int, choice: Json) -> Json:
    envelope: Json = {"id": f"chatcmpl-{step}", "object": kind, "created": 1, "model": "mock-model"}
    envelope["choices"] = [{"index": 0, "finish_reason": None, **choice}]
    if choice.get("finish_reason"):
        envelope["usage"] = {
            "prompt_tokens": TOKENS_IN,
            "completion_tokens": TOKENS_OUT,
            "total_tokens": TOKENS_IN + TOKENS_OUT,
        }
    return envelope


def chat_events(reply: Reply, step: int) -> Iterator[str]:
    def event(**choice: Any) -> str:
        return f"data: {json.dumps(chat_envelope('chat.completion.chunk', step, choice))}\n\n"

    message, finish_reason = chat_message(reply, step)
    if isinstance(reply, Text):
        yield event(delta={"role": "assistant", "content": ""})
        yield from (event(delta={"content": delta}) for delta in reply.deltas)
    else:
        yield event(delta=message)
    yield event(delta={}, finish_reason=finish_reason)
    yield "data: [DONE]\n\n"


def responses_item(reply: Reply, step: int) -> Json:
    item: Json = {"id": f"item_{step}", "status": "completed"}
    if isinstance(reply, Text):
        part = {"type": "output_text", "text": "".join(reply.deltas), "annotations": []}
        return item | {"type": "message", "role": "assistant", "content": [part]}
    item |= {"call_id": call_id(step), "name": reply.name}
    return item | {"type": "function_call", "arguments": json.dumps(reply.arguments)}


def responses_events(reply: Reply, step: int) -> Iterator[str]:
    def event(name: str, **fields: Any) -> str:
        kind = f"response.{name}"
        return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n"

    item = responses_item(reply, step)
    response: Json = {"id": f"resp_{step}", "object": "response", "created_at": 1}
    yield event("created", response=response | {"status": "in_progress", "output": []})
    if isinstance(reply, Text):
        yield event("output_item.added", output_index=0, item=item | {"content": []})
        where = {"item_id": item["id"], "output_index": 0, "content_index": 0}
        yield from (event("output_text.delta", delta=delta, **where) for delta in reply.deltas)
    else:
        yield event("output_item.added", output_index=0, item=item)
    yield event("output_item.done", output_index=0, item=item)
    usage = {
        "input_tokens": TOKENS_IN,
        "output_tokens": TOKENS_OUT,
        "total_tokens": TOKENS_IN + TOKENS_OUT,
    }
    response |= {"status": "completed", "output": [item], "usage": usage}
    yield event("completed", response=response)


def markdown_deltas(count: int) -> list[str]:
    """`count` deltas of four characters: headings, prose, lists and code, then DONE."""
    section = (
        "## Section {n}\n\nThe **parser** reads each `token` once and keeps the *open* blocks on a"
        " stack, so that the cost of one more line does not depend on what came before it.\n\n"
        "- first point about item {n}\n- second point with `code`\n\n"
        "```python\ndef step_{n}(items):\n    return [item * {n} for item in items]\n```\n\n"
    )
    text = "".join(section.format(n=n) for n in range(count // 50))
    size = 4 * (count - 1)
    text = text[: text.rindex("## Section", 0, size)].ljust(size, "x")  # No fence left open.
    return [text[i : i + 4] for i in range(0, size, 4)] + [f"\n\n{DONE}\n"]
