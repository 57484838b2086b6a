"""Which model is meant: by flags, by the conversation, by the settings, or by what is found."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

import msgspec
from msgspec import Struct

from treadle.core.entries import Fact
from treadle.core.errors import UsageError
from treadle.core.events import Notice
from treadle.core.model import ModelInfo, Thinking
from treadle.core.settings import Settings
from treadle.providers.directory import Directory, normal
from treadle.providers.hub import Hub
from treadle.providers.provider import Choice

if TYPE_CHECKING:
    from treadle.app.session import Session

FACT = "model"
_CHOOSING = ("provider", "model", "base_url")


class _Stored(Struct):
    provider: str
    model: str
    thinking: Thinking | None = None


class Chooser:
    def __init__(self, session: Session, hub: Hub) -> None:
        self.choice: Choice | None = None
        self.thinking = session.settings.thinking
        self._session = session
        self._hub = hub
        self._reason = ""
        """Why a model that nobody chose is used, until that has been said."""
        self._lost = ""
        """Why the conversation's own model cannot be used."""

    def settle(self) -> Choice | None:
        """Choose, if that takes no network and no question."""
        if self.choice is None and self._session.parent:
            self._inherit(self._session.parent)
        if self.choice is None:
            configured = self._configured()
            self.restore()
            self.choice = self.choice or configured
        if self.choice is None and not self._lost:
            from treadle.providers.discovery import by_key

            self._adopt(by_key(self._hub, self._session.settings.model or ""))
        return self.choice

    async def find(self) -> Choice:
        # A conversation that was kept on one server never moves to another that nobody chose.
        if not self.settle() and not self._lost:
            from treadle.providers.discovery import by_server

            self._adopt(await by_server(self._hub, self._session.settings.model or ""))
        if self.choice is None:
            from treadle.app.models.setup import first_run

            self.choice = await first_run(self._session, self._lost)
            self._lost, self._reason = "", "from now on"
        return self.choice

    def announce(self, model: ModelInfo) -> None:
        if self._lost or self._reason:
            text = f"{self._lost} Using {model.name} {self._reason}".strip()
            self._session.emit(Notice(f"{text}.", "warning" if self._lost else "info"))
        self._lost = self._reason = ""

    def chosen_by_user(self) -> None:
        self._lost = self._reason = ""
        if self._session.conversation.messages:  # An unused session leaves no trace.
            self.store()

    def store(self) -> None:
        if self.choice:
            stored = _Stored(self.choice.provider, self.choice.model, self.thinking)
            if (value := msgspec.to_builtins(stored)) != self._session.conversation.facts.get(FACT):
                self._session.conversation.add(Fact(FACT, value))

    def restore(self) -> bool:
        """Take up the conversation's own model. True if there is anything to do or say."""
        session, before = self._session, (self.choice, self.thinking)
        self._lost = ""
        if FACT not in session.conversation.facts:
            return False
        try:
            stored = msgspec.convert(session.conversation.facts[FACT], _Stored)
        except msgspec.ValidationError:
            return False
        if not session.overrides.get("thinking"):
            self.thinking = stored.thinking or session.settings.thinking
        if not any(map(session.overrides.get, _CHOOSING)):
            self._lost = self._obstacle(stored)
            self.choice = self.choice if self._lost else Choice(stored.provider, stored.model)
            self._reason = ""
        return bool(self._lost) or (self.choice, self.thinking) != before

    def follow(self, old: Settings) -> None:
        """The settings were read again. What changed in them beats what was chosen since."""
        new, hub = self._session.settings, self._hub
        if new.thinking != old.thinking:
            self.thinking = new.thinking
        if self._session.parent:
            return
        hub.directory, before = Directory(new, hub.catalogue), self.choice
        changed = any(getattr(old, name) != getattr(new, name) for name in _CHOOSING)
        self.choice = None if changed else before  # So that a wrong setting is not passed over.
        configured = self._configured()
        if changed:
            bare = Choice(before.provider, new.model) if before and new.model else None
            self.choice = configured or bare

    def _configured(self) -> Choice | None:
        settings, flags = self._session.settings, self._session.overrides
        directory = self._hub.directory
        provider = directory.get(settings.provider).id if settings.provider else ""
        # `provider/model` overrules only a provider that was chosen in a weaker place.
        stay = bool(provider) and self._strength("model") <= self._strength("provider")
        choice = directory.parse(settings.model or "", provider, stay=stay)
        if not choice.provider and settings.base_url:
            choice = Choice("openai-compatible", choice.model)
        if not choice.provider and settings.api_key:
            raise UsageError("Say whose key this is, with --provider or --base-url.")
        if not provider or flags.get("base_url") or flags.get("api_key"):
            directory.overridden = choice.provider
        return choice if choice.provider else None

    def _strength(self, setting: str) -> int:
        in_variable = bool(os.environ.get(f"TREADLE_{setting.upper()}"))
        return 2 if self._session.overrides.get(setting) else int(in_variable)

    def _inherit(self, parent: Session) -> None:
        theirs, flags = parent.models.chooser, self._session.overrides
        own = {
            name for name, value in flags.items() if value and value != parent.overrides.get(name)
        }
        self.thinking = self.thinking if "thinking" in own else theirs.thinking
        self.choice = theirs.choice
        if "provider" in own:
            self.choice = Choice(normal(flags["provider"]))
        if "model" in own and self.choice:
            stay = "provider" in own
            self.choice = self._hub.directory.parse(flags["model"], self.choice.provider, stay=stay)

    def _obstacle(self, stored: _Stored) -> str:
        try:
            provider = self._hub.directory.get(stored.provider)
            self._hub.any_key(provider)
            provider.check_address()
        except UsageError as error:
            return f"This session used {stored.provider}/{stored.model}. {error}"
        return ""

    def _adopt(self, found: tuple[Choice, str] | None) -> None:
        if found:
            self.choice, self._reason = found
