"""Gemini's generateContent, on the Gemini API and on Vertex AI.

A signature may sit on any part, even an empty one. It goes back on that same part, so a signed
part is never joined to its neighbours.
"""

from typing import Any
from urllib.parse import quote

import msgspec
from msgspec import Raw, Struct

from treadle.core.entries import ToolSchema
from treadle.core.messages import Content, Image, Json, Part, Reasoning, Reply, ToolCall, ToolResult
from treadle.core.model import ModelInfo, Request
from treadle.wire import shapes
from treadle.wire.base import Payload, parse
from treadle.wire.draft import Draft, Kind, as_text
from treadle.wire.errors import stream_error
from treadle.wire.framing import ServerSentEvents
from treadle.wire.history import Turn
from treadle.wire.stops import stop_for
from treadle.wire.thinking import BUDGETS

framing = ServerSentEvents

# A turn's first call must be signed. This is Google's stand-in, for calls made by another model.
_UNSIGNED = "skip_thought_signature_validator"
_NAMED_SCHEMAS = ("properties", "$defs", "definitions")
_INNER_SCHEMAS = ("items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf")
_VERTEX_FLEX = {
    "X-Vertex-AI-LLM-Request-Type": "shared",
    "X-Vertex-AI-LLM-Shared-Request-Type": "flex",
}


def encode(request: Request, items: list[Raw], model: ModelInfo) -> Payload:
    config: Json = {}
    if limit := request.max_output or model.max_output:
        config["maxOutputTokens"] = limit
    if model.thinking or model.thinking_levels:
        config["thinkingConfig"] = _thinking(model)
    body: Json = {"generationConfig": config}
    if system := request.prefix.system:
        body["systemInstruction"] = {"parts": [{"text": system}]}
    if tools := request.prefix.tools:
        declarations = [_declaration(tool) for tool in tools]
        body["tools"] = [{"functionDeclarations": declarations}]
    headers = _VERTEX_FLEX if model.flex and "vertex" in model.quirks else {}
    if model.flex and not headers:
        body["serviceTier"] = "flex"
    path = f"/models/{quote(model.id.removeprefix('models/'), safe='@')}:streamGenerateContent"
    return Payload(f"{path}?alt=sse", body | {"contents": items}, headers)


def _declaration(tool: ToolSchema) -> Json:
    schema = _without_const(shapes.schema(tool))
    return {"name": tool.name, "description": tool.description, "parametersJsonSchema": schema}


def _without_const(schema: Any) -> Any:
    """Gemini passes over `const`, so it becomes an `enum` of one."""
    if isinstance(schema, list):
        return list(map(_without_const, schema))
    if not isinstance(schema, dict):
        return schema
    result = dict(schema)
    for keyword, value in schema.items():
        if keyword in _NAMED_SCHEMAS and isinstance(value, dict):
            result[keyword] = {name: _without_const(each) for name, each in value.items()}
        elif keyword in _INNER_SCHEMAS:
            result[keyword] = _without_const(value)
    if "const" in result:
        result["enum"] = [result.pop("const")]
    return result


def _thinking(model: ModelInfo) -> Json:
    if model.thinking == "off":
        return {"thinkingBudget": 0}
    if model.thinking is None:
        return {"includeThoughts": True}
    if "thinking_budget" in model.quirks:
        return {"includeThoughts": True, "thinkingBudget": BUDGETS[model.thinking]}
    return {"includeThoughts": True, "thinkingLevel": model.thinking.upper()}


def encode_turn(turn: Turn, model: ModelInfo) -> list[Json]:
    old = "gemini_2" in model.quirks
    if isinstance(turn, Reply):
        parts = [_part(part, old) | (part.native or {}) for part in turn.parts]
        if turn.calls and not old:
            first = next(part for part in parts if "functionCall" in part)
            first.setdefault("thoughtSignature", _UNSIGNED)
        return [{"role": "model", "parts": parts}]
    displaced = [image for result in turn.results for image in result.images if old]
    results = [_result(result, old) for result in turn.results]
    others = [_content(part) for part in (*displaced, *turn.parts)]
    return [{"role": "user", "parts": parts} for parts in (results, others) if parts]


def _part(part: Part, old: bool) -> Json:
    if isinstance(part, ToolCall):
        call = {"name": part.name, "args": part.arguments}
        return {"functionCall": call if old else call | {"id": part.id}}
    return {"text": part.text, "thought": True} if isinstance(part, Reasoning) else _content(part)


def _result(result: ToolResult, old: bool) -> Json:
    outcome = {"error" if result.is_error else "output": result.text}
    response: Json = {"name": result.name, "response": outcome}
    if not old:
        response["id"] = result.call_id
        if result.images:
            response["parts"] = [_content(image) for image in result.images]
    return {"functionResponse": response}


def _content(part: Content) -> Json:
    if isinstance(part, Image):
        return {"inlineData": {"mimeType": part.media_type, "data": part.base64}}
    return {"text": part.text}


class _Call(Struct, gc=False):
    id: str | None = None
    name: str = ""
    args: Any = None


class _Part(Struct, gc=False, rename="camel"):
    text: str | None = None
    thought: bool | None = None
    thought_signature: str | None = None
    function_call: _Call | None = None


class _Content(Struct, gc=False):
    parts: list[_Part] | None = None


class _Candidate(Struct, gc=False, rename="camel"):
    content: _Content | None = None
    finish_reason: str | None = None


class _Usage(Struct, gc=False, rename="camel"):
    prompt_token_count: int | None = None
    cached_content_token_count: int | None = None
    candidates_token_count: int | None = None
    thoughts_token_count: int | None = None


class _Chunk(Struct, gc=False, rename="camel"):
    candidates: list[_Candidate] | None = None
    usage_metadata: _Usage | None = None
    prompt_feedback: Json | None = None
    error: Any = None


_CHUNK = msgspec.json.Decoder(_Chunk)


class _Decoder:
    def __init__(self, draft: Draft, model: ModelInfo) -> None:
        self._draft = draft
        self._open: Kind | None = None  # The kind of the last block, if more may join it.

    def feed(self, frame: bytes) -> None:
        draft, chunk = self._draft, parse(frame, _CHUNK)
        if chunk.error:
            raise stream_error(chunk.error)
        if reason := (chunk.prompt_feedback or {}).get("blockReason"):
            raise stream_error({"code": 400, "message": f"The prompt was blocked: {reason}"})
        if (usage := chunk.usage_metadata) and usage.prompt_token_count:
            output = (usage.candidates_token_count or 0) + (usage.thoughts_token_count or 0)
            draft.count(usage.prompt_token_count, output, read=usage.cached_content_token_count)
        for candidate in (chunk.candidates or [])[:1]:
            for part in (candidate.content and candidate.content.parts) or ():
                self._write(part)
            if candidate.finish_reason:
                draft.stop, draft.closed = stop_for(candidate.finish_reason), True

    def _write(self, part: _Part) -> None:
        call, signature = part.function_call, part.thought_signature
        if not (call or signature or part.text):
            return
        kind: Kind = "call" if call else "reasoning" if part.thought else "text"
        joins = kind == self._open and not signature
        block = self._draft.block(len(self._draft.blocks) - joins, kind)
        block.pieces.append(as_text(call.args) if call else part.text or "")
        if call:
            block.id, block.name = call.id or "", call.name
        if signature:
            block.native["thoughtSignature"] = signature
        self._open = None if call or signature else kind


decoder = _Decoder
