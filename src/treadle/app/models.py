"""The model that a session talks to."""

from __future__ import annotations

from typing import TYPE_CHECKING

from msgspec.structs import replace

from treadle.core.errors import UsageError
from treadle.core.events import Emit
from treadle.core.messages import Reply
from treadle.core.model import Model, ModelInfo, Request
from treadle.core.text import did_you_mean
from treadle.http.client import Client
from treadle.providers.keys import KeyVariables
from treadle.providers.ledger import Ledger
from treadle.providers.remote import Endpoint, RemoteModel
from treadle.providers.retry import Persistent
from treadle.providers.table import PROVIDERS, Provider

if TYPE_CHECKING:
    from treadle.app.session import Session


class Models:
    """It is itself a `Model`: whichever one is chosen, with its spending counted."""

    def __init__(self, session: Session) -> None:
        self.ledger = Ledger()
        self._session = session
        self._client = Client()
        self._keys = KeyVariables(session.project, trusted=session.trusted)
        self._model: Model | None = None

    async def open(self) -> None:
        """Never fails for want of a provider: `connect` does, so that a front end can help."""

    async def close(self) -> None:
        await self._client.close()

    @property
    def info(self) -> ModelInfo:
        return self._model.info if self._model else ModelInfo("", "", "")

    def key_variables(self) -> set[str]:
        """The names of every variable that may hold a provider's key."""
        return {name for provider in PROVIDERS.values() for name in provider.key_variables}

    async def connect(self) -> Model:
        """Settle on a model if there is none yet, or raise a `UsageError` that says how to."""
        self._model = self._model or self._build(self._provider())
        return self._model

    async def reply(self, request: Request, emit: Emit) -> Reply:
        reply = await (await self.connect()).reply(request, emit)
        self.ledger.charge(reply)
        return reply

    def _provider(self) -> Provider:
        if name := self._session.settings.provider:
            if provider := PROVIDERS.get(name.lower().replace("_", "-")):
                return provider
            raise UsageError(f"There is no provider {name!r}.{did_you_mean(name, PROVIDERS)}")
        for provider in PROVIDERS.values():
            if self._keys.find(provider.key_variables):
                return provider
        raise UsageError("No provider is chosen. Set a provider's key, or pass --provider.")

    def _build(self, provider: Provider) -> Model:
        settings = self._session.settings
        model, base_url = settings.model or provider.model, settings.base_url or provider.base_url
        if not model or not base_url:
            raise UsageError(f"{provider.id} needs {'--base-url' if model else '--model'}.")
        info = ModelInfo(
            provider.id,
            provider.wire,
            model,
            max_output=settings.max_tokens,
            quirks=provider.quirks,
        )
        info = replace(info, window=settings.context_window or info.window)
        key = settings.api_key or self._keys.find(provider.key_variables)
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        limits = settings.first_token_seconds, settings.idle_seconds
        remote = RemoteModel(info, Endpoint(base_url, headers, None, *limits), self._client)
        return Persistent(remote, settings.retry_seconds)
