"""How full the window is, and compacting it when it is too full."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

from treadle.agent.compaction import threshold
from treadle.agent.size import tokens
from treadle.core.errors import LimitReached, ProviderError
from treadle.core.events import Notice
from treadle.core.hooks import BeforeStep, RequestRefused, RunStart

if TYPE_CHECKING:
    from treadle.agent.compaction.compactor import Compactor
    from treadle.app.session import Session

MAX_USELESS = 3
_USEFUL_STEPS = 2  # A compaction was useless if fewer steps than this came before the next.


class Context:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._useless = 0
        self._steps = _USEFUL_STEPS
        session.hooks.on(RunStart, self._forget)
        session.hooks.on(BeforeStep, self._make_room)
        session.hooks.on(RequestRefused, self._recover)

    @property
    def threshold(self) -> int:
        session, prefix = self._session, self._session.conversation.prefix
        return threshold(
            session.model, session.settings.compact_at, tokens(prefix) if prefix else 0
        )

    async def compact(self, focus: str = "") -> bool:
        """Summarise now. False if there is nothing new to summarise."""
        await self._session.models.connect()
        conversation = self._session.conversation
        return await self._compactor.summarise(conversation, self.threshold, focus)

    @cached_property
    def _compactor(self) -> Compactor:
        from treadle.agent.compaction.compactor import Compactor

        session = self._session
        return Compactor(session.models, session.hooks, session.emit)

    async def _forget(self, hook: RunStart) -> None:
        self._useless, self._steps = 0, _USEFUL_STEPS

    async def _make_room(self, hook: BeforeStep) -> None:
        self._steps += 1
        if self._session.conversation.tokens < (limit := self.threshold):
            return
        try:
            await self._shrink(limit)
        except ProviderError as error:  # The request may fit all the same.
            self._session.emit(Notice(f"Could not compact the context: {error}", "warning"))

    async def _recover(self, hook: RequestRefused) -> str | None:
        if hook.error.kind != "context_overflow":
            return None
        if await self._shrink(min(self.threshold, self._session.conversation.tokens)):
            return "The request was too large for the model, so the context was compacted."
        advice = "Nothing is left to compact. Send less at once, or use a larger window."
        self._session.emit(Notice(advice, "warning"))
        return None

    async def _shrink(self, limit: int) -> bool:
        self._useless = self._useless + 1 if self._steps < _USEFUL_STEPS else 0
        if self._useless >= MAX_USELESS:
            raise LimitReached(
                f"Stopped: the context was still full after {MAX_USELESS} compactions in a row."
                " Ask for less at once, start afresh with /new, or use a model with a larger"
                " window or a higher compact_at."
            )
        self._steps = 0
        return await self._compactor.shrink(self._session.conversation, limit)
