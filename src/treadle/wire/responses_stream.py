"""Reading a Responses stream.

- Items are known by position, as Copilot changes their ids between events. llama.cpp gives no
  position, so there the id serves.
- What an item holds when it is done outranks what was streamed.
- Items and events of other kinds are passed over, whatever their fields hold.
"""

from collections.abc import Hashable
from typing import Any

import msgspec
from msgspec import Struct

from treadle.core.messages import Json
from treadle.core.model import ModelInfo
from treadle.wire.base import parse
from treadle.wire.draft import Block, Draft, Kind, as_text
from treadle.wire.errors import stream_error
from treadle.wire.stops import stop_for

_DELTAS: dict[str, Kind] = {
    "response.output_text.delta": "text",
    "response.refusal.delta": "text",
    "response.reasoning_summary_text.delta": "reasoning",
    "response.reasoning_text.delta": "reasoning",
    "response.function_call_arguments.delta": "call",
}
_ITEMS: dict[str, Kind] = {"message": "text", "reasoning": "reasoning", "function_call": "call"}
_ENDINGS = ("response.completed", "response.incomplete", "response.failed")


class _Item(Struct, gc=False):
    type: str = ""
    id: str | None = None
    call_id: str | None = None
    name: str | None = None
    arguments: Any = None
    content: Any = None
    summary: Any = None
    encrypted_content: str | None = None
    phase: str | None = None


class _Response(Struct, gc=False):
    status: str | None = None
    output: list[_Item] | None = None
    incomplete_details: Json | None = None
    usage: Json | None = None
    error: Any = None


class _Event(Struct, gc=False):
    type: str = ""
    output_index: int | None = None
    item_id: str | None = None
    delta: Any = None
    arguments: Any = None
    item: _Item | None = None
    response: _Response | None = None
    object: str | None = None
    error: Any = None


_EVENT = msgspec.json.Decoder(_Event)


class ResponsesDecoder:
    def __init__(self, draft: Draft, model: ModelInfo) -> None:
        self._draft = draft

    def feed(self, frame: bytes) -> None:
        event = parse(frame, _EVENT)
        if kind := _DELTAS.get(event.type):
            self._block(event, kind).pieces.append(as_text(event.delta))
        elif event.type == "response.reasoning_summary_part.added":
            block = self._block(event, "reasoning")
            block.pieces.append("\n\n" if any(block.pieces) else "")
        elif event.type == "response.function_call_arguments.done":
            self._block(event, "call").settle(as_text(event.arguments))
        elif event.item and (kind := _ITEMS.get(event.item.type)):
            done = event.type == "response.output_item.done"
            _fill(self._block(event, kind), event.item, done=done)
        elif event.type in _ENDINGS and event.response:
            self._end(event.response, event.type.removeprefix("response."))
        elif event.type == "error" or event.error:
            raise stream_error(event.error or parse(frame, msgspec.json.Decoder()))
        elif event.object == "response":  # From a server that ignores `stream`.
            response = parse(frame, msgspec.json.Decoder(_Response))
            self._end(response, response.status or "completed")

    def _block(self, event: _Event, kind: Kind) -> Block:
        place: Hashable = event.output_index
        if place is None:
            place = (event.item.id or event.item.call_id) if event.item else event.item_id
        return self._draft.block((place, kind), kind)

    def _end(self, response: _Response, status: str) -> None:
        draft = self._draft
        if response.error or status == "failed":
            raise stream_error(response.error or "The response failed.")
        streamed = {block.kind for block in draft.blocks.values()}
        for index, item in enumerate(response.output or ()):
            kind = _ITEMS.get(item.type)
            if kind and kind not in streamed:
                _fill(draft.block(index, kind), item, done=True)
            elif item.encrypted_content and (block := draft.blocks.get((index, "reasoning"))):
                # Azure may give it only here.
                block.native.setdefault("encrypted_content", item.encrypted_content)
                block.native.setdefault("summary", [])
        usage = response.usage or {}
        cache = usage.get("input_tokens_details") or {}
        read, written = cache.get("cached_tokens"), cache.get("cache_write_tokens")
        draft.count(
            usage.get("input_tokens"), usage.get("output_tokens"), read=read, written=written
        )
        draft.stop = stop_for((response.incomplete_details or {}).get("reason") or status)
        draft.closed = True


def _fill(block: Block, item: _Item, *, done: bool) -> None:
    block.id, block.name = item.call_id or block.id, item.name or block.name
    if item.phase:
        block.native["phase"] = item.phase
    if not done:
        return
    if block.kind == "call":
        block.settle(as_text(item.arguments))
    elif block.kind == "text":
        block.settle("".join(_texts(item.content)))
    else:
        kept = {"content": item.content, "encrypted_content": item.encrypted_content}
        block.native = {"summary": item.summary or []} | {k: v for k, v in kept.items() if v}
        if not any(block.pieces):
            block.settle("\n\n".join(_texts(item.summary) or _texts(item.content)))


def _texts(parts: list[Json] | None) -> list[str]:
    return [part.get("text") or part.get("refusal") or "" for part in parts or ()]
