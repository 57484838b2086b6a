"""What the loop needs of a model. Retries, key pools and fallbacks each wrap this protocol."""

from collections.abc import Sequence
from typing import Literal, Protocol

from msgspec import Struct

from treadle.core.entries import Prefix
from treadle.core.events import Emit
from treadle.core.messages import Message, Origin, Reply

Thinking = Literal["off", "minimal", "low", "medium", "high", "xhigh", "max"]


class Price(Struct, frozen=True):
    """US dollars for a million tokens."""

    input: float
    output: float
    cache_read: float
    cache_write: float


class ModelInfo(Struct, frozen=True):
    """A model, as this session uses it."""

    provider: str
    wire: str
    id: str
    window: int = 128_000
    max_output: int | None = None
    """The allowance to ask for; None leaves it to the server."""
    sees_images: bool = True
    price: Price | None = None
    thinking_levels: tuple[Thinking, ...] = ()
    thinking: Thinking | None = None
    """One of `thinking_levels`; None leaves it to the server."""
    flex: bool = False
    tools: tuple[str, ...] = ()
    """The schemas that this model's family works best with, if not the usual ones."""
    quirks: frozenset[str] = frozenset()
    """Named departures from the wire format. Each format lists the ones it knows."""

    @property
    def origin(self) -> Origin:
        return Origin(self.provider, self.wire, self.id)


class Request(Struct, frozen=True):
    prefix: Prefix
    messages: Sequence[Message]
    session_id: str
    """Lets a provider route a conversation to the machine that has it cached."""
    max_output: int | None = None
    """Overrides the model's allowance."""


class Model(Protocol):
    @property
    def info(self) -> ModelInfo: ...

    async def reply(self, request: Request, emit: Emit) -> Reply:
        """Stream deltas to `emit` and return the whole reply, or raise `ProviderError`."""
