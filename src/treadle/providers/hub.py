"""What a session and its sub-agents share of providers: keys, connections and started servers."""

from pathlib import Path

from treadle.core.errors import UsageError
from treadle.core.events import Emit
from treadle.core.lazy import load
from treadle.core.model import Model, ModelInfo
from treadle.core.questions import Ask
from treadle.core.settings import Settings
from treadle.http.client import Client
from treadle.providers.access import Access
from treadle.providers.catalogue import Catalogue, Spec
from treadle.providers.directory import Directory
from treadle.providers.fitting import Fitted
from treadle.providers.keys import Key, Keyring
from treadle.providers.ledger import Ledger
from treadle.providers.pool import Pool, Pooled
from treadle.providers.provider import Choice, Provider
from treadle.providers.remote import RemoteModel
from treadle.providers.retry import Persistent


class Hub:
    def __init__(self, home: Path, settings: Settings, keyring: Keyring) -> None:
        self.keyring = keyring
        self.client = Client()
        self.catalogue = Catalogue(home)
        self.directory = Directory(settings, self.catalogue)
        self.learnt: dict[Choice, Spec] = {}
        """What servers have said of their models since this process began."""
        self._pools: dict[str, Pool] = {}
        self._accesses: dict[str, Access] = {}

    async def close(self) -> None:
        for access in self._accesses.values():
            await access.close()
        await self.client.close()

    def access(self, provider: Provider) -> Access:
        if provider.id not in self._accesses:
            kind = load(provider.access, "treadle.providers") if provider.access else Access
            self._accesses[provider.id] = kind(provider, self.client)
        self._accesses[provider.id].provider = provider
        return self._accesses[provider.id]

    def pool(self, provider: Provider) -> Pool:
        """With the keys as they are now."""
        pool = self._pools.setdefault(provider.account, Pool())
        pool.fill(self.keyring.find(provider), provider.key_strategy)
        return pool

    def any_key(self, provider: Provider) -> Key | None:
        """For a call that is no reply. Raises if the provider needs a key and has none."""
        slots = self.pool(provider).slots
        if provider.needs_key and not slots:
            from treadle.providers.advice import how_to_give_a_key

            raise UsageError(f"{provider.id} needs a key. {how_to_give_a_key(provider)}")
        return min(slots, key=lambda slot: slot.rest).key if slots else None

    def release_keys(self) -> None:
        for pool in self._pools.values():
            pool.held = None

    def spec(self, provider: Provider, model: str) -> Spec:
        learnt = self.learnt.get(Choice(provider.id, model))
        return learnt or self.catalogue.find(provider, model) or Spec()

    async def ready(self, choice: Choice, settings: Settings, ask: Ask, emit: Emit) -> Choice:
        """The choice with its model's id, once all is in place. Asks a server only if it must."""
        provider = self.directory.get(choice.provider)
        provider.check_address()
        self.any_key(provider)
        model = await self.access(provider).start(choice.model, settings, ask, emit)
        known = settings.context_window or provider.window or not provider.unchecked
        if not model or not (known or Choice(provider.id, model) in self.learnt):
            from treadle.providers.probe import learn

            model = await learn(self, provider, model, emit)
        return Choice(provider.id, model)

    async def look_back(self, choice: Choice, emit: Emit) -> None:
        """A local server that was spared the questions may still be dropping the tools."""
        provider = self.directory.get(choice.provider)
        if provider.local and choice not in self.learnt:
            from treadle.providers.probe import learn

            await learn(self, provider, choice.model, emit)

    def build(self, info: ModelInfo, ledger: Ledger, settings: Settings, patience: float) -> Model:
        provider = self.directory.get(info.provider)
        remote = RemoteModel(info, self.access(provider), ledger, settings)
        return Fitted(Persistent(Pooled(remote, self.pool(provider)), patience))
