"""Going on with the next of `fallback_models` when a provider is down or out of credit.

A refused key or request is the user's to mend, so it is never hidden this way. The next run
starts with the first model again.
"""

from collections.abc import Awaitable, Callable, Sequence

from treadle.core.errors import ProviderError, UsageError
from treadle.core.events import Emit, Notice, Retrying
from treadle.core.messages import Reply
from treadle.core.model import Model, ModelInfo, Request

PATIENCE_SECONDS = 10
"""How long to wait for a provider when another stands ready."""
_OUTAGES = ("quota", "rate_limit", "overloaded", "transient")


class Fallback:
    def __init__(
        self, first: Model, names: Sequence[str], build: Callable[[str], Awaitable[Model]]
    ) -> None:
        self._first = first
        self._names = names
        self._build = build
        self.rewind()

    @property
    def info(self) -> ModelInfo:
        return self._model.info

    def rewind(self) -> None:
        self._model, self._untried = self._first, list(self._names)

    async def reply(self, request: Request, emit: Emit) -> Reply:
        while True:
            try:
                return await self._model.reply(request, emit)
            except ProviderError as error:
                if error.kind not in _OUTAGES or not (model := await self._next(emit)):
                    raise
                emit(Retrying(str(error).partition("\n")[0], 0))
                text = f"{self.info.name} is not available. Falling back to {model.info.name}."
                emit(Notice(text, "warning"))
                self._model = model

    async def _next(self, emit: Emit) -> Model | None:
        while self._untried:
            name = self._untried.pop(0)
            try:
                model = await self._build(name)
            except UsageError as error:
                emit(Notice(f"Cannot fall back to {name}: {error}", "warning"))
            else:
                if model.info.name != self._first.info.name:
                    return model
        return None
