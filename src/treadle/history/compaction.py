"""How full the window is, and compacting it when it is too full or too dear."""

from __future__ import annotations

from typing import TYPE_CHECKING

from treadle.agent.conversation import Conversation
from treadle.agent.size import tokens
from treadle.config.config import Config
from treadle.core.errors import LimitReached, ProviderError
from treadle.core.events import Emit, Notice
from treadle.core.hooks import Hooks
from treadle.core.messages import Reply
from treadle.core.model import ModelInfo
from treadle.models.models import Models

if TYPE_CHECKING:
    from treadle.agent.compaction.compactor import Compactor

DEFAULT_THRESHOLD = 200_000
LEAST_BY_PRICE = 100_000
"""No smaller context is compacted to save money, since a summary loses detail."""
_LARGEST_RESERVE = 32_000
MAX_USELESS = 3
_USEFUL_STEPS = 2  # A compaction was useless if fewer steps than this came before the next.


def threshold(model: ModelInfo, compact_at: int | None, prefix_tokens: int) -> int:
    """The size at which to compact. It leaves room for a reply, in proportion to the window."""
    reply = min(model.max_output or _LARGEST_RESERVE, _LARGEST_RESERVE, model.window // 4)
    wanted = compact_at or DEFAULT_THRESHOLD
    if prefix_tokens > wanted * 3 // 4:  # No compaction could get below it for long.
        wanted += prefix_tokens
    return min(wanted, model.window - max(reply, model.window // 10))


class Compaction:
    def __init__(
        self, config: Config, conversation: Conversation, model: Models, hooks: Hooks, emit: Emit
    ) -> None:
        self._config = config
        self._conversation = conversation
        self._model = model
        self._hooks = hooks
        self._emit = emit
        self._useless = 0
        self._steps = _USEFUL_STEPS
        self._tries_by_price = True

    @property
    def threshold(self) -> int:
        prefix = self._conversation.prefix
        prefix_tokens = tokens(prefix) if prefix else 0
        return threshold(self._model.info, self._config.settings.compact_at, prefix_tokens)

    @property
    def used(self) -> int:
        """Of the window. For a small model, that is what its last step sent."""
        if self.is_needed:
            return self._conversation.tokens
        replies = (m for m in reversed(self._conversation.messages) if isinstance(m, Reply))
        return next((each.usage.prompt for each in replies if each.usage.prompt), 0)

    @property
    def is_needed(self) -> bool:
        """A small model is not sent the conversation."""
        return not self._model.info.is_small(self._config.settings.profile)

    async def compact(self, focus: str = "") -> bool:
        """Summarise now. False if there is nothing new to summarise."""
        return await self._compactor().summarise(self._conversation, self.threshold, focus)

    def _compactor(self, *, overflowed: bool = False) -> Compactor:
        from treadle.agent.compaction.compactor import Compactor

        extends = not (overflowed or self._model.cache.is_lost())
        return Compactor(self._model, self._hooks, self._emit, extends)

    def before_run(self) -> None:
        self._useless, self._steps, self._tries_by_price = 0, _USEFUL_STEPS, True

    async def make_room(self) -> None:
        self._steps += 1
        if not self.is_needed:
            return
        try:
            if self._conversation.tokens >= (limit := self.threshold):
                await self._shrink(limit)
            elif self._conversation.tokens >= LEAST_BY_PRICE and self._tries_by_price:
                await self._shrink_if_cheaper()
        except ProviderError as error:  # The request may fit all the same.
            self._emit(Notice(f"Could not compact the context: {error}", "warning"))

    async def shrink_after_overflow(self, error: ProviderError) -> str | None:
        if error.kind != "context_overflow":
            return None
        if await self._shrink(min(self.threshold, self._conversation.tokens), overflowed=True):
            return "The request was too large for the model, so the context was compacted."
        advice = "Nothing is left to compact. Send less at once, or use a larger window."
        self._emit(Notice(advice, "warning"))
        return None

    async def _shrink_if_cheaper(self) -> None:
        """Not if the user has said how much to keep, nor again in a run where it did not help."""
        from treadle.history.compaction_price import pays

        settings, conversation = self._config.settings, self._conversation
        if settings.compact_at or settings.full_context:
            return
        is_cached = not self._model.cache.is_lost()
        if not pays(self._model.info, conversation, is_cached=is_cached):
            return
        reason = "Compacting now" if is_cached else "The cache is lost, so compacting now"
        self._emit(Notice(f"{reason} is cheaper than going on."))
        self._tries_by_price, compactor = False, self._compactor()
        # A summary reads the cache and leaves less to write. Pruning needs no cache at all.
        await (compactor.summarise if is_cached else compactor.shrink)(conversation, LEAST_BY_PRICE)
        self._tries_by_price = conversation.tokens < LEAST_BY_PRICE

    async def _shrink(self, limit: int, *, overflowed: bool = False) -> bool:
        self._useless = self._useless + 1 if self._steps < _USEFUL_STEPS else 0
        if self._useless >= MAX_USELESS:
            raise LimitReached(
                f"Stopped: the context was still full after {MAX_USELESS} compactions in a row."
                " Ask for less at once, start afresh with /new, or use a model with a larger"
                " window or a higher compact_at."
            )
        self._steps = 0
        return await self._compactor(overflowed=overflowed).shrink(self._conversation, limit)
