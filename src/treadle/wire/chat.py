"""OpenAI Chat Completions, as the many servers that imitate it really speak it.

Reasoning goes back in the field that it came in. Quirks:
- `max_completion_tokens`: the name of the output limit.
- `reasoning_always`: every assistant message carries `reasoning_content`, even if empty.
- `short_ids`: call ids are exactly nine letters and digits.
- `no_stream_options`: the server refuses that field, and reports usage unasked.
"""

import json
from collections.abc import Hashable
from typing import Any

import msgspec
from msgspec import Raw, Struct

from treadle.core.entries import ToolSchema
from treadle.core.errors import ProviderError
from treadle.core.messages import (
    Content,
    Json,
    Reasoning,
    Reply,
    Stop,
    Text,
    ToolCall,
    Usage,
)
from treadle.core.model import ModelInfo, Request
from treadle.wire.base import Payload, parse
from treadle.wire.calls import parse_object
from treadle.wire.draft import Block, Draft
from treadle.wire.errors import stream_error
from treadle.wire.framing import ServerSentEvents
from treadle.wire.history import Prompt, Turn

framing = ServerSentEvents

# Strict chat templates refuse a user message straight after a tool's.
_BRIDGE = Text("(I have the results.)")
_STOPS: dict[str, Stop] = {"length": "length", "content_filter": "refusal"}


def encode(request: Request, items: list[Raw], model: ModelInfo) -> Payload:
    system = {"role": "system", "content": request.prefix.system}
    body: Json = {"model": model.id, "stream": True}
    if "no_stream_options" not in model.quirks:
        body["stream_options"] = {"include_usage": True}
    if limit := request.max_output or model.max_output:
        renamed = "max_completion_tokens" in model.quirks
        body["max_completion_tokens" if renamed else "max_tokens"] = limit
    if request.prefix.tools:
        body["tools"] = [encode_tool(tool) for tool in request.prefix.tools]
    return Payload("/chat/completions", body | {"messages": [system, *items]})


def encode_tool(tool: ToolSchema) -> Json:
    return {"type": "function", "function": msgspec.structs.asdict(tool)}


def encode_turn(turn: Turn, model: ModelInfo) -> list[Json]:
    return [_assistant(turn, model)] if isinstance(turn, Reply) else _prompt(turn, model)


def _prompt(prompt: Prompt, model: ModelInfo) -> list[Json]:
    items: list[Json] = [
        {"role": "tool", "tool_call_id": result.call_id, "content": result.text}
        for result in prompt.results
    ]
    parts = [*(image for result in prompt.results for image in result.images), *prompt.parts]
    if items and parts:
        items.append(_assistant(Reply((_BRIDGE,), model.origin), model))
    return [*items, {"role": "user", "content": _content(parts)}] if parts else items


def _content(parts: list[Content]) -> str | list[Json]:
    texts = [part.text for part in parts if isinstance(part, Text)]
    if len(texts) == len(parts):
        return "\n\n".join(texts)
    return [
        {"type": "text", "text": part.text}
        if isinstance(part, Text)
        else {"type": "image_url", "image_url": {"url": part.data_url}}
        for part in parts
    ]


def _assistant(reply: Reply, model: ModelInfo) -> Json:
    message: Json = {"role": "assistant", "content": reply.text}
    if "reasoning_always" in model.quirks:
        message["reasoning_content"] = ""
    for part in reply.parts:
        if isinstance(part, Reasoning) and part.native:
            message |= _replayed(part.text, dict(part.native), reply.text)
    if reply.calls:
        message["tool_calls"] = [encode_call(call) for call in reply.calls]
    return message


def _replayed(reasoning: str, native: Json, answer: str) -> Json:
    field = native.pop("field", None)
    if field == "content":
        thinking = {"type": "thinking", "thinking": [{"type": "text", "text": reasoning}]}
        return {"content": [thinking, *([{"type": "text", "text": answer}] if answer else [])]}
    return native if not field or "reasoning_details" in native else {field: reasoning, **native}


def encode_call(call: ToolCall) -> Json:
    function = {"name": call.name, "arguments": msgspec.json.encode(call.arguments).decode()}
    return {"id": call.id, "type": "function", "function": function, **(call.native or {})}


class _Function(Struct, gc=False):
    name: str | None = None
    arguments: str | Json | None = None


class _CallPiece(Struct, gc=False):
    index: int | None = None
    id: str | None = None
    function: _Function | None = None
    extra_content: Json | None = None


class _Delta(Struct, gc=False):
    content: str | list[Json] | None = None
    refusal: str | None = None
    tool_calls: list[_CallPiece] | None = None
    reasoning_content: str | None = None
    reasoning: str | None = None
    reasoning_text: str | None = None
    reasoning_opaque: str | None = None
    reasoning_details: list[Json] | None = None


class _Choice(Struct, gc=False):
    delta: _Delta | None = None
    message: _Delta | None = None  # From a server that ignores `stream`.
    finish_reason: str | None = None
    usage: Json | None = None


class _Chunk(Struct, gc=False):
    choices: list[_Choice] | None = None
    usage: Json | None = None
    error: Any = None


_CHUNK = msgspec.json.Decoder(_Chunk)


class _Decoder:
    def __init__(self, draft: Draft, model: ModelInfo) -> None:
        self._draft = draft
        self._calls: dict[Hashable, Block] = {}  # The latest call at each index, and by id.

    def feed(self, frame: bytes) -> None:
        draft = self._draft
        if frame == b"[DONE]":
            draft.stop, draft.closed = draft.stop or "end", True
            return
        chunk = parse(frame, _CHUNK)
        if chunk.error:
            raise stream_error(chunk.error)
        if chunk.usage:
            self._usage(chunk.usage)
        if chunk.choices:
            choice = chunk.choices[0]
            if delta := choice.delta or choice.message:
                self._delta(delta)
            if choice.finish_reason:
                self._finish(choice.finish_reason)
            if choice.usage:
                self._usage(choice.usage)

    def _delta(self, delta: _Delta) -> None:
        if delta.reasoning_content:
            self._reason("reasoning_content", delta.reasoning_content)
        elif delta.reasoning:
            self._reason("reasoning", delta.reasoning)
        elif delta.reasoning_text:
            self._reason("reasoning_text", delta.reasoning_text)
        if delta.reasoning_details:
            self._details(delta.reasoning_details)
        if delta.reasoning_opaque:
            self._reasoning().native["reasoning_opaque"] = delta.reasoning_opaque
        if content := delta.content or delta.refusal:
            if isinstance(content, str):
                self._draft.block("text", "text").pieces.append(content)
            else:
                self._content_parts(content)
        if delta.tool_calls:
            for piece in delta.tool_calls:
                self._call(piece)

    def _reasoning(self) -> Block:
        return self._draft.block("reasoning", "reasoning")

    def _reason(self, field: str, text: str) -> None:
        block = self._reasoning()
        block.native["field"] = field
        block.pieces.append(text)

    def _details(self, pieces: list[Json]) -> None:
        block = self._reasoning()
        details: list[Json] = block.native.setdefault("reasoning_details", [])
        for piece in pieces:
            key = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(piece["type"])
            text = (piece.get(key) or "") if key else ""
            if "field" not in block.native:  # Otherwise the same text has come in that field.
                block.pieces.append(text)
            last = details[-1] if details else {}
            if key and all(last.get(same) == piece.get(same) for same in ("type", "index")):
                joined = (last.get(key) or "") + text
                last |= {name: value for name, value in piece.items() if value} | {key: joined}
            else:
                details.append(piece)

    def _content_parts(self, parts: list[Json]) -> None:
        for part in parts:
            if part.get("type") == "thinking":
                self._reason("content", "".join(p.get("text", "") for p in part["thinking"]))
            elif part.get("type") == "text":
                self._draft.block("text", "text").pieces.append(str(part["text"]))

    def _call(self, piece: _CallPiece) -> None:
        function = piece.function or _Function()
        arguments = function.arguments or ""
        text = arguments if isinstance(arguments, str) else json.dumps(arguments)
        block = self._calls.get((piece.index, piece.id)) or self._calls.get(piece.index)
        if block is None and piece.index is None and not piece.id and not function.name:
            block = self._calls.get("latest")
        if block is None or _starts_another(block, piece.id, function.name, text):
            block = self._draft.block(len(self._draft.blocks), "call")
        self._calls[piece.index] = self._calls["latest"] = block
        if piece.id:
            self._calls[piece.index, piece.id] = block
        block.id, block.name = block.id or piece.id or "", block.name or function.name or ""
        if text:
            block.pieces.append(text)
        if piece.extra_content:
            block.native["extra_content"] = piece.extra_content

    def _finish(self, reason: str) -> None:
        if reason in ("error", "network_error"):
            raise ProviderError("transient", "The server ended the reply with an error.")
        if reason == "model_context_window_exceeded":
            raise ProviderError("context_overflow", "The reply ran past the context window.")
        self._draft.stop = _STOPS.get(reason, "end")

    def _usage(self, usage: Json) -> None:
        details = usage.get("prompt_tokens_details") or {}
        prompt, output = usage.get("prompt_tokens") or 0, usage.get("completion_tokens") or 0
        read = details.get("cached_tokens") or usage.get("prompt_cache_hit_tokens")
        read, written = read or usage.get("cached_tokens") or 0, details.get("cache_write_tokens")
        # xAI leaves reasoning out of `completion_tokens`, but not out of the total.
        output = max(output, (usage.get("total_tokens") or 0) - prompt)
        counts = prompt - read - (written or 0), read, written or 0, output
        self._draft.usage = Usage(*map(int, counts))
        if isinstance(cost := usage.get("cost"), int | float):
            self._draft.cost = cost


def _starts_another(block: Block, call_id: str | None, name: str | None, text: str) -> bool:
    """Servers reuse an index, omit ids, or repeat the name on every piece of one call."""
    if not name or not block.name:
        return False
    if name != block.name or (call_id and block.id and call_id != block.id):
        return True
    if (call_id and not text) or text.lstrip()[:1] not in ("", "{"):
        return False
    whole = bool(block.pieces) and block.pieces[-1].rstrip().endswith("}")
    return whole and not parse_object("".join(block.pieces))[1]


decoder = _Decoder
