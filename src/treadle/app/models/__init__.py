"""The model that a session talks to, and what it has spent. Both are stored with its conversation.

`choice` says which model is meant, and `treadle.providers` reaches it.
"""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING

from treadle.app.models.choice import Selection
from treadle.core.entries import Fact
from treadle.core.errors import ProviderError, UsageError
from treadle.core.events import Emit, Notice
from treadle.core.hooks import BeforeStep, ConversationChanged, RunEnd
from treadle.core.messages import Reply
from treadle.core.model import Model, ModelInfo, Request, Thinking
from treadle.providers.describe import describe
from treadle.providers.keys import Keyring
from treadle.providers.ledger import Ledger
from treadle.providers.provider import Choice, Provider
from treadle.providers.registry import Providers

if TYPE_CHECKING:
    from treadle.app.session import Session

_SPENT = "spent"
_NO_MODEL = ModelInfo("", "", "")
_SHORT_PATIENCE = 10
"""Seconds to wait for a provider while one of `fallback_models` stands ready."""


class Models:
    """It is itself a `Model`: whichever one is chosen."""

    def __init__(self, session: Session) -> None:
        parent = session.parent.models if session.parent else None
        keyring = Keyring(session.home, session.project, lambda: session.trusted)
        self._providers: Providers = (
            parent.providers if parent else Providers(session.home, keyring)
        )
        self.selection: Selection = Selection(session, self._providers)
        self.ledger: Ledger = Ledger(parent.ledger if parent else None, self._save_spending)
        self._session = session
        self._session_id = ""
        self._model: Model | None = None
        """None until it is needed, and again after anything that shapes it has changed."""
        self._stand_in: Model | None = None
        """The one of `fallback_models` that has taken over for the rest of this run."""
        session.hooks.on(BeforeStep, self._before_step)
        session.hooks.on(RunEnd, self._after_run)
        session.hooks.on(ConversationChanged, self._follow_conversation)

    async def open(self) -> None:
        """Never fails for want of a provider: `connect` does, so that a front end can help."""
        self._load_spending()
        with suppress(UsageError):
            self._follow_settings()
            self.selection.settle()

    async def close(self) -> None:
        if not self._session.parent:
            await self._providers.close()

    @property
    def providers(self) -> Providers:
        self._follow_settings()
        return self._providers

    @property
    def provider(self) -> Provider:
        providers = self.providers
        if not (choice := self.selection.settle()):
            raise UsageError("No provider is chosen yet. Choose one with /model or /login.")
        return providers.get(choice.provider)

    @property
    def info(self) -> ModelInfo:
        with suppress(UsageError):
            self._follow_settings()
            if model := self._stand_in or self._model:
                return model.info
            if self.selection.choice:
                return self.describe(self.selection.choice)
        return _NO_MODEL

    def describe(self, choice: Choice) -> ModelInfo:
        provider = self.providers.get(choice.provider)
        model = choice.model or provider.model
        spec = self._providers.catalogue.find(provider, model)
        return describe(provider, model, spec, self._session.settings, self.selection.thinking)

    async def connect(self) -> Model:
        """Settle on a model if there is none yet, or raise a `UsageError` that says how to."""
        self._follow_settings()
        if self._model is None:
            self._model = await self._use(await self.selection.find())
            if self.selection.reason:
                self._session.emit(
                    Notice(f"Using {self._model.info.name} {self.selection.reason}.")
                )
                self.selection.reason = ""
        return self._model

    async def switch(self, name: str | Choice) -> ModelInfo:
        """To "provider/model", or to another model of this provider. A failure changes nothing."""
        choice = self.providers.parse(name, self.info.provider) if isinstance(name, str) else name
        if not choice.provider:
            raise UsageError(f"Say whose model {name!r} is, as in PROVIDER/{name}.")
        self._model = await self._use(self.selection.returning_to(choice))
        self._stand_in, self.selection.reason = None, ""
        self._save_choice()
        return self.info

    async def cycle(self) -> ModelInfo:
        """To the next of `scoped_models`, or of the providers that have a key."""
        from treadle.app.models.lists import cycle

        return await cycle(self._session)

    def think(self, level: Thinking) -> None:
        self.selection.thinking, self._model = level, None
        self._save_choice()

    def choices(self) -> list[str]:
        """Each usable model, as "provider/model". Uses no network."""
        from treadle.app.models.lists import usable_models

        return usable_models(self._session)

    def key_variables(self) -> set[str]:
        """The names of every variable that may hold a provider's key."""
        signing = ("AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")
        in_use = signing if self.info.provider == "bedrock" else ()
        return self._providers.key_variables().union(in_use)

    def remember_keys(self) -> None:
        """Make `core.secrets` know every key, in use or not."""
        self._providers.keyring.remember_all(self.key_variables())

    async def reply(self, request: Request, emit: Emit) -> Reply:
        model = self._stand_in or await self.connect()
        untried = list(self._session.settings.fallback_models)
        while True:
            try:
                return await model.reply(request, emit)
            except ProviderError as error:
                from treadle.app.models.fallback import stand_in

                model = self._stand_in = await stand_in(self._session, model, error, untried, emit)

    async def build(self, choice: Choice, *, is_last_resort: bool) -> Model:
        session, providers = self._session, self.providers
        choice = await providers.ready(choice, session.settings, session.ask, session.emit)
        seconds = session.settings.retry_seconds
        patience = seconds if is_last_resort else min(seconds, _SHORT_PATIENCE)
        return providers.build(self.describe(choice), self.ledger, session.settings, patience)

    async def _use(self, choice: Choice) -> Model:
        model = await self.build(choice, is_last_resort=not self._session.settings.fallback_models)
        self.selection.choice = Choice(model.info.provider, model.info.id)
        return model

    def _follow_settings(self) -> None:
        self.ledger.cap = self._session.settings.max_cost
        if self.selection.is_stale:
            self._model = None
            self.selection.follow_settings()

    async def _follow_conversation(self, hook: ConversationChanged) -> None:
        """Going back within a session keeps the model, and gives no money back."""
        if self._session.id != self._session_id:
            self._load_spending()
            self.selection.follow_conversation()
            self._model = None

    async def _before_step(self, hook: BeforeStep) -> None:
        await self.connect()
        self.selection.save()
        self._session_id = self._session.id  # It changes if another process forced a fork.

    async def _after_run(self, hook: RunEnd) -> None:
        self._stand_in = None
        if not self._session.parent:
            self._providers.release_keys()

    def _save_choice(self) -> None:
        if self._session.conversation.messages:  # An unused session leaves no trace.
            self.selection.save()

    def _load_spending(self) -> None:
        self._session_id = self._session.id
        self.ledger.load(self._session.conversation.facts.get(_SPENT))

    def _save_spending(self, stored: object) -> None:
        self._session.conversation.add(Fact(_SPENT, stored))
