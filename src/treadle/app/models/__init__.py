"""The model that a session talks to, and what it has spent.

Flags choose the model; else the conversation's own, else the settings, else what can be found. The
choice and the spending are stored as facts. No address is, as an imported session could forge one.
"""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING

from treadle.app.models.accounts import Accounts
from treadle.app.models.choosing import Chooser
from treadle.core.errors import ProviderError, UsageError
from treadle.core.events import Emit
from treadle.core.hooks import BeforeStep, ConversationChanged, RunEnd
from treadle.core.messages import Reply
from treadle.core.model import Model, ModelInfo, Request, Thinking
from treadle.providers.describe import describe
from treadle.providers.fallback import PATIENCE_SECONDS, Fallback
from treadle.providers.hub import Hub
from treadle.providers.keys import Keyring
from treadle.providers.provider import Choice, Provider

if TYPE_CHECKING:
    from treadle.app.session import Session

_NONE = ModelInfo("", "", "")


class Models:
    """It is itself a `Model`: whichever one is chosen."""

    def __init__(self, session: Session) -> None:
        keyring = Keyring(session.home, session.project, lambda: session.trusted)
        parent = session.parent
        self.hub: Hub = (
            parent.models.hub if parent else Hub(session.home, session.settings, keyring)
        )
        self.chooser = Chooser(session, self.hub)
        self._accounts = Accounts(session)
        self.ledger = self._accounts.ledger
        self._session = session
        self._settings = session.settings
        self._model: Fallback | None = None
        session.hooks.on(BeforeStep, self._before_step)
        session.hooks.on(RunEnd, self._after_run)
        session.hooks.on(ConversationChanged, self._restore)

    async def open(self) -> None:
        """Never fails for want of a provider: `connect` does, so that a front end can help."""
        self._accounts.restore()
        with suppress(UsageError):
            self.follow_settings()
            self.chooser.settle()

    async def close(self) -> None:
        if not self._session.parent:
            await self.hub.close()

    @property
    def info(self) -> ModelInfo:
        with suppress(UsageError):
            self.follow_settings()
            if self._model:
                return self._model.info
            if self.chooser.choice:
                return self.describe(self.chooser.choice)
        return _NONE

    @property
    def provider(self) -> Provider:
        self.follow_settings()
        if not (choice := self.chooser.settle()):
            raise UsageError("No provider is chosen yet. Choose one with /model or /login.")
        return self.hub.directory.get(choice.provider)

    def describe(self, choice: Choice) -> ModelInfo:
        provider = self.hub.directory.get(choice.provider)
        model = choice.model or provider.model
        spec = self.hub.spec(provider, model)
        return describe(provider, model, spec, self._session.settings, self.chooser.thinking)

    async def connect(self) -> Model:
        """Settle on a model if there is none yet, or raise a `UsageError` that says how to."""
        self.follow_settings()
        if self._model:
            return self._model
        model = await self._use(await self.chooser.find())
        self.chooser.announce(model.info)
        return model

    async def switch(self, name: str | Choice) -> ModelInfo:
        """To "provider/model", or to another model of this provider. A failure changes nothing."""
        self.follow_settings()
        await self._use(self._parse(name) if isinstance(name, str) else name)
        self.chooser.chosen_by_user()
        return self.info

    async def cycle(self) -> ModelInfo:
        """To the next of `scoped_models`, or of the providers that have a key."""
        from treadle.app.models.offers import next_model

        return await self.switch(next_model(self._session))

    def think(self, level: Thinking) -> None:
        self.chooser.thinking, self._model = level, None
        self.chooser.chosen_by_user()

    def follow_settings(self) -> None:
        """Take up settings that have been read again."""
        old, new = self._settings, self._session.settings
        self.ledger.cap = new.max_cost
        if new != old:
            self._settings, self._model = new, None
            self.chooser.follow(old)

    def choices(self) -> list[str]:
        """Each usable model, as "provider/model". Uses no network."""
        from treadle.app.models.offers import usable_models

        return usable_models(self._session)

    def key_variables(self) -> set[str]:
        """The names of every variable that may hold a provider's key."""
        signing = ("AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")
        in_use = signing if self.info.provider == "bedrock" else ()
        return self.hub.directory.key_variables().union(in_use)

    def remember_keys(self) -> None:
        """Make `core.secrets` know every key, in use or not."""
        self.hub.keyring.remember_all(self.key_variables())

    async def reply(self, request: Request, emit: Emit) -> Reply:
        model = await self.connect()
        try:
            return await model.reply(request, emit)
        except ProviderError as error:
            from treadle.providers.advice import advised

            provider = self.hub.directory.get(model.info.provider)
            raise advised(error, provider, self.hub.pool(provider)) from None

    def _parse(self, name: str) -> Choice:
        current = self.chooser.choice
        choice = self.hub.directory.parse(name.strip(), current.provider if current else "")
        if not choice.provider:
            raise UsageError(f"Say whose model {name!r} is, as in PROVIDER/{name}.")
        return choice

    async def _use(self, choice: Choice) -> Model:
        choice, spares = await self._ready(choice), self._settings.fallback_models
        self._model = Fallback(self._build(choice, last=not spares), spares, self._spare)
        self.chooser.choice = choice
        return self._model

    async def _spare(self, name: str) -> Model:
        choice = await self._ready(self._parse(name))
        return self._build(choice, last=name == self._settings.fallback_models[-1])

    async def _ready(self, choice: Choice) -> Choice:
        session = self._session
        return await self.hub.ready(choice, session.settings, session.ask, session.emit)

    def _build(self, choice: Choice, *, last: bool) -> Model:
        settings = self._settings
        patience = settings.retry_seconds if last else min(settings.retry_seconds, PATIENCE_SECONDS)
        return self.hub.build(self.describe(choice), self.ledger, settings, patience)

    async def _before_step(self, hook: BeforeStep) -> None:
        await self.connect()
        self.chooser.store()

    async def _after_run(self, hook: RunEnd) -> None:
        if self._model:
            self._model.rewind()
        if not self._session.parent:
            self.hub.release_keys()
        if hook.status == "done" and self._model and self.chooser.choice:
            with suppress(UsageError):
                await self.hub.look_back(self.chooser.choice, self._session.emit)

    async def _restore(self, hook: ConversationChanged) -> None:
        self._accounts.restore()
        if self.chooser.restore():
            self._model = None
