"""A reply while it streams. Decoders write into it; it yields the deltas and the finished reply."""

from collections.abc import Hashable
from io import StringIO
from typing import Any, Literal

from msgspec import Struct, to_builtins

from treadle.core import values
from treadle.core.errors import ProviderError
from treadle.core.events import CallDelta, Event, ReasoningDelta, TextDelta
from treadle.core.messages import Json, Origin, Part, Reasoning, Reply, Stop, Text, Usage
from treadle.core.text import well_formed
from treadle.wire import calls
from treadle.wire.thoughts import Splitter, parted

Kind = Literal["text", "reasoning", "call"]
_LARGEST_AMOUNT = 1e12


class Block(Struct):
    kind: Kind
    pieces: list[str] = []
    """Text as it arrived; for a call, the JSON of its arguments."""
    native: Json = {}
    """Until the end it may hold text from `extend`, and bytes, which become base64."""
    id: str = ""
    name: str = ""
    announced: int = 0

    def news(self) -> str:
        """The text not yet announced, short of a surrogate whose pair is still to come."""
        text = "".join(self.pieces[self.announced :])
        held = text[-1] if "\ud800" <= text[-1:] <= "\udbff" else ""
        text = text.removesuffix(held)
        self.pieces[self.announced :] = filter(None, (text, held))
        self.announced += bool(text)
        return text

    def settle(self, text: str) -> None:
        """Take the server's final word on the whole block, announcing only what is new."""
        streamed = "".join(self.pieces)
        if text.startswith(streamed):
            self.pieces.append(text[len(streamed) :])
        elif text:
            self.pieces, self.announced = [text], min(self.announced, 1)


class Draft:
    def __init__(self, *, expects_unopened_thought: bool = False) -> None:
        self.blocks: dict[Hashable, Block] = {}
        self.stop: Stop | None = None
        """Set once the server has said that the reply is whole. Tool use counts as "end"."""
        self.closed = False
        """Set once the server has said that nothing more will come."""
        self.usage = Usage()
        self.cost: float | None = None
        self.splits_thoughts = True
        """Whether thinking in the text becomes reasoning. Not if it must go back as it came."""
        self.splitter = Splitter(expects_unopened=expects_unopened_thought)
        self._touched: dict[Hashable, Block] = {}

    def block(self, key: Hashable, kind: Kind) -> Block:
        """The block known by `key`, to write to. Blocks keep the order of their first use."""
        block = self.blocks.get(key)
        if block is None:
            if kind == "reasoning" and not self.blocks:  # The server sets thoughts apart itself.
                self.splitter.expects_unopened = False
            block = self.blocks[key] = Block(kind)
        self._touched[key] = block
        return block

    def count(self, prompt: Any, output: Any, *, read: Any = 0, written: Any = 0) -> None:
        """Record usage whose `prompt` includes the cached tokens. Any count may be None."""
        prompt, output, read, written = map(tokens, (prompt, output, read, written))
        self.usage = Usage(max(0, prompt - read - written), read, written, output)

    def deltas(self) -> list[Event]:
        """What has arrived since the last call."""
        events: list[Event] = []
        touched, self._touched = self._touched, {}
        for block in touched.values():
            if not (text := block.news()):
                continue
            if block.kind == "call":
                events.append(CallDelta(well_formed(block.name), len(text)))
            elif block.kind == "reasoning":
                events.append(ReasoningDelta(well_formed(text)))
            else:
                events += self._sorted(well_formed(text), is_last=False)
        return events + self._sorted("", is_last=True) if self.stop else events

    def _sorted(self, text: str, *, is_last: bool) -> list[Event]:
        thought, answer = "", text
        if self.splits_thoughts:
            thought, answer = self.splitter.feed(text, is_last=is_last)
        deltas = (ReasoningDelta(thought), TextDelta(answer))
        return [delta for delta in deltas if delta.text]

    def finish(self, origin: Origin) -> Reply:
        if self.stop is None:
            raise ProviderError("transient", "The connection closed in the middle of the reply.")
        blocks = [b for b in self.blocks.values() if any(b.pieces) or b.native or b.kind == "call"]
        cut = blocks[-1] if blocks and self.stop != "end" else None
        parts: list[Part] = []
        for block in blocks:
            part = _part(block, cut_off=block is cut)
            if isinstance(part, Text) and self.splits_thoughts:
                parts += parted(part, cut_off=block is cut)
            else:
                parts.append(part)
        return Reply(calls.with_unique_ids(tuple(parts)), origin, self.stop, self.usage, self.cost)


def amount(value: Any) -> float | None:
    """A count or a cost, unless it is nonsense. That is no reason to lose the reply."""
    return value if isinstance(value, int | float) and 0 <= value < _LARGEST_AMOUNT else None


def tokens(value: Any) -> int:
    return int(amount(value) or 0)


def extend(native: Json, name: str, text: str) -> None:
    """Add to a native value that arrives in pieces, without copying what it holds so far."""
    buffer = native.get(name)
    if not isinstance(buffer, StringIO):
        text, buffer = (buffer or "") + text, StringIO()
        native[name] = buffer
    buffer.write(text)


def as_text(arguments: Any) -> str:
    """A call's arguments, whether the server sent JSON text, an object or nothing."""
    return (
        arguments if isinstance(arguments, str) else values.encode(arguments) if arguments else ""
    )


def _part(block: Block, *, cut_off: bool) -> Part:
    text = "".join(block.pieces)
    native = values.storable(to_builtins(block.native, enc_hook=StringIO.getvalue)) or None
    if block.kind == "call":
        return calls.parse(block.id, block.name, text, native, cut_off=cut_off)
    return Text(text, native) if block.kind == "text" else Reasoning(text, native)
