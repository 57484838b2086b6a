"""A reply while it streams. Decoders write into it; it yields the deltas and the finished reply."""

from collections.abc import Hashable
from typing import Literal

from msgspec import Struct

from treadle.core.errors import ProviderError
from treadle.core.events import CallDelta, Event, ReasoningDelta, TextDelta
from treadle.core.messages import Json, Origin, Part, Reasoning, Reply, Stop, Text, Usage
from treadle.core.text import well_formed
from treadle.wire import calls

Kind = Literal["text", "reasoning", "call"]


class Block(Struct):
    kind: Kind
    pieces: list[str] = []
    """Text as it arrived; for a call, the JSON of its arguments."""
    native: Json = {}
    id: str = ""
    name: str = ""
    announced: int = 0


class Draft:
    def __init__(self) -> None:
        self.blocks: dict[Hashable, Block] = {}
        self.stop: Stop | None = None
        """Set once the server has said that the reply is whole. Tool use counts as "end"."""
        self.closed = False
        """Set once the server has said that nothing more will come."""
        self.usage = Usage()
        self.cost: float | None = None

    def block(self, key: Hashable, kind: Kind) -> Block:
        """The block known by `key`. Blocks keep the order in which they were first asked for."""
        block = self.blocks.get(key)
        if block is None:
            block = self.blocks[key] = Block(kind)
        return block

    def deltas(self) -> list[Event]:
        """What has arrived since the last call."""
        events: list[Event] = []
        for block in self.blocks.values():
            text = "".join(block.pieces[block.announced :])
            if not text or "\ud800" <= text[-1] <= "\udbff":  # Wait for a pair's second half.
                continue
            block.announced = len(block.pieces)
            if block.kind == "call":
                events.append(CallDelta(well_formed(block.name), len(text)))
            else:
                delta = TextDelta if block.kind == "text" else ReasoningDelta
                events.append(delta(well_formed(text)))
        return events

    def finish(self, origin: Origin) -> Reply:
        if self.stop is None:
            raise ProviderError("transient", "The connection closed in the middle of the reply.")
        blocks = [b for b in self.blocks.values() if any(b.pieces) or b.native or b.kind == "call"]
        cut = blocks[-1] if blocks and self.stop == "length" else None
        parts = tuple(_part(block, cut_off=block is cut) for block in blocks)
        return Reply(calls.with_unique_ids(parts), origin, self.stop, self.usage, self.cost)


def _part(block: Block, *, cut_off: bool) -> Part:
    text, native = "".join(block.pieces), calls.encodable(block.native) if block.native else None
    if block.kind == "call":
        return calls.parse(block.id, block.name, text, native, cut_off=cut_off)
    return Text(text, native) if block.kind == "text" else Reasoning(text, native)
