"""Cohere's Chat API, version 2. A tool plan counts as reasoning.

Cohere bills fewer tokens than the window holds, so usage reports the one and cost the other.
"""

from typing import Any

import msgspec
from msgspec import Raw, Struct

from treadle.core.messages import Json, Reasoning, Reply
from treadle.core.model import ModelInfo, Request
from treadle.wire import shapes
from treadle.wire.base import Payload, parse
from treadle.wire.draft import Draft, tokens
from treadle.wire.errors import stream_error
from treadle.wire.framing import ServerSentEvents
from treadle.wire.history import Turn, separated
from treadle.wire.stops import stop_for
from treadle.wire.thinking import BUDGETS

framing = ServerSentEvents


def encode(request: Request, items: list[Raw], model: ModelInfo) -> Payload:
    body: Json = {"model": model.id, "stream": True}
    if limit := request.max_output or model.max_output:
        body["max_tokens"] = limit
    if level := model.thinking:
        body["thinking"] = {"type": "disabled" if level == "off" else "enabled"}
        if level != "off" and "thinking_budget" in model.quirks:
            body["thinking"]["token_budget"] = BUDGETS[level]
    if request.prefix.tools:
        body["tools"] = [shapes.function_tool(tool) for tool in request.prefix.tools]
    system = [{"role": "system", "content": request.prefix.system}] if request.prefix.system else []
    return Payload("/chat", body | {"messages": [*system, *items]})


def encode_turn(turn: Turn, model: ModelInfo) -> list[Json]:
    messages: list[Json] = []
    for each in separated(turn, model):
        messages += [_assistant(each)] if isinstance(each, Reply) else shapes.chat_prompt(each)
    return messages


def _assistant(reply: Reply) -> Json:
    message: Json = {"role": "assistant"}
    content: list[Json] = []
    for part in reply.parts:
        if isinstance(part, Reasoning) and part.native:
            message[part.native["field"]] = part.text
        elif isinstance(part, Reasoning):
            content.append({"type": "thinking", "thinking": part.text})
    if reply.calls:  # Text beside calls is refused.
        message["tool_calls"] = [shapes.function_call(call) for call in reply.calls]
    else:
        content.append({"type": "text", "text": reply.text})
    return message | {"content": content} if content else message


class _Function(Struct, gc=False):
    name: str | None = None
    arguments: str | None = None


class _Call(Struct, gc=False):
    id: str | None = None
    function: _Function | None = None


class _Content(Struct, gc=False):
    text: str | None = None
    thinking: str | None = None


class _Message(Struct, gc=False):
    """The lists are the empty ones of `message-start`."""

    content: _Content | list[Any] | None = None
    tool_calls: _Call | list[Any] | None = None
    tool_plan: str | None = None


class _Delta(Struct, gc=False):
    message: _Message | None = None
    finish_reason: str | None = None
    usage: Json | None = None
    error: str | None = None


class _Event(Struct, gc=False):
    index: int | None = None
    delta: _Delta | None = None


_EVENT = msgspec.json.Decoder(_Event)


class _Decoder:
    def __init__(self, draft: Draft, model: ModelInfo) -> None:
        self._draft = draft
        self._price = model.price

    def feed(self, frame: bytes) -> None:
        event = parse(frame, _EVENT)
        delta = event.delta or _Delta()
        if delta.message:
            self._write(event.index, delta.message)
        if delta.error:
            raise stream_error(delta.error)
        if delta.finish_reason:
            self._count(delta.usage or {})
            self._draft.stop, self._draft.closed = stop_for(delta.finish_reason), True

    def _write(self, index: int | None, message: _Message) -> None:
        draft, content, call = self._draft, message.content, message.tool_calls
        if isinstance(content, _Content) and content.text:
            draft.block((index, "text"), "text").pieces.append(content.text)
        elif isinstance(content, _Content) and content.thinking:
            draft.block(index, "reasoning").pieces.append(content.thinking)
        elif message.tool_plan:
            block = draft.block("plan", "reasoning")
            block.native["field"] = "tool_plan"
            block.pieces.append(message.tool_plan)
        elif isinstance(call, _Call) and call.function:
            block = draft.block((index, "call"), "call")
            block.id, block.name = block.id or call.id or "", block.name or call.function.name or ""
            block.pieces.append(call.function.arguments or "")

    def _count(self, usage: Json) -> None:
        billed = usage.get("billed_units") or {}
        used = usage.get("tokens") or billed
        read = usage.get("cached_tokens")
        self._draft.count(used.get("input_tokens"), used.get("output_tokens"), read=read)
        if billed and (price := self._price):
            prompt, output = tokens(billed.get("input_tokens")), tokens(billed.get("output_tokens"))
            self._draft.cost = (prompt * price.input + output * price.output) / 1e6


decoder = _Decoder
