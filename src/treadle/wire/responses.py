"""OpenAI Responses, with nothing stored on the server.

Items go back in order and without their ids, which tie an item to its neighbours and its model.
"""

from msgspec import Raw

from treadle.core.messages import Content, Json, Part, Reasoning, Reply, Text, ToolCall, ToolResult
from treadle.core.model import ModelInfo, Request
from treadle.wire import shapes
from treadle.wire.base import Payload
from treadle.wire.framing import ServerSentEvents
from treadle.wire.history import Turn
from treadle.wire.responses_stream import ResponsesDecoder
from treadle.wire.thinking import effort

framing = ServerSentEvents
decoder = ResponsesDecoder

_LEAST_OUTPUT = 16


def encode(request: Request, items: list[Raw], model: ModelInfo) -> Payload:
    body: Json = {"model": model.id, "stream": True, "store": False}
    if limit := request.max_output or model.max_output:
        body["max_output_tokens"] = max(limit, _LEAST_OUTPUT)
    if reasoning := _reasoning(model):
        body["reasoning"] = reasoning
    if reasoning or "encrypted_reasoning" in model.quirks:
        body["include"] = ["reasoning.encrypted_content"]
    if model.flex:
        body["service_tier"] = "flex"
    if "cache_key" in model.quirks:
        body["prompt_cache_key"] = request.session_id[:64]
    if tools := request.prefix.tools:
        body["tools"] = [
            {"type": "function", **shapes.declaration(t), "strict": False} for t in tools
        ]
    system = shapes.system_message(request.prefix.system, model)
    return Payload("/responses", body | {"input": [system, *items]})


def _reasoning(model: ModelInfo) -> Json:
    summary = {"summary": "auto"} if model.thinking != "off" else {}
    if model.thinking:
        return {"effort": effort(model.thinking), **summary}
    return summary if model.thinking_levels else {}


def encode_turn(turn: Turn, model: ModelInfo) -> list[Json]:
    if isinstance(turn, Reply):
        parts = [part for part in turn.parts if not isinstance(part, Text) or part.text.strip()]
        while isinstance(parts[-1], Reasoning):  # Refused without the item that it led to.
            parts.pop()
        return [_item(part) for part in parts if part.native or not isinstance(part, Reasoning)]
    user = [{"role": "user", "content": _content(turn.parts)}] if turn.parts else []
    return [*map(_output, turn.results), *user]


def _item(part: Part) -> Json:
    native = part.native or {}
    if isinstance(part, ToolCall):
        call = {"call_id": part.id, "name": part.name, "arguments": shapes.arguments_text(part)}
        return {"type": "function_call", **call, "status": "completed"}
    if isinstance(part, Reasoning):
        return {"type": "reasoning", **native}
    return {"type": "message", "role": "assistant", "content": part.text, **native}


def _output(result: ToolResult) -> Json:
    output = _content((Text(result.text), *result.images))
    return {"type": "function_call_output", "call_id": result.call_id, "output": output}


def _content(parts: tuple[Content, ...]) -> str | list[Json]:
    if all(isinstance(part, Text) for part in parts):
        return shapes.joined_text(parts)
    return [
        {"type": "input_text", "text": part.text}
        if isinstance(part, Text)
        else {"type": "input_image", "image_url": part.data_url, "detail": "auto"}
        for part in parts
    ]
