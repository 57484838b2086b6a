"""The providers as this user has set them up, and the models that names stand for.

A key goes only to the server that it was given for: `base_url` and `api_key` belong to one
provider, and keys in the configuration shut out the provider's usual variables.
"""

import os
from urllib.parse import urlsplit

from msgspec import convert
from msgspec.structs import replace

from treadle.core.errors import UsageError
from treadle.core.model import Price
from treadle.core.secrets import remember
from treadle.core.settings import ProviderSettings, Settings
from treadle.core.text import did_you_mean
from treadle.providers.catalogue import Catalogue
from treadle.providers.provider import Choice, Provider
from treadle.providers.table import CHAT, MESSAGES, PROVIDERS

_OLLAMA_PORT = 11434


def normal(name: str) -> str:
    return name.strip().lower().replace("_", "-")


class Directory:
    def __init__(self, settings: Settings, catalogue: Catalogue) -> None:
        self.overridden = normal(settings.provider or "")
        """The provider that the `base_url` and `api_key` settings belong to."""
        self._settings = settings
        self._catalogue = catalogue
        self._configured = {normal(name): table for name, table in settings.providers.items()}

    def names(self) -> list[str]:
        disabled = {name for name, table in self._configured.items() if not table.enabled}
        return [name for name in PROVIDERS | self._configured if name not in disabled]

    def is_taken(self, name: str) -> bool:
        return name in PROVIDERS or name in self._configured

    def spelling(self, name: str) -> str:
        """As the configuration writes it."""
        return next((each for each in self._settings.providers if normal(each) == name), name)

    def all(self) -> list[Provider]:
        return [self.get(name) for name in self.names()]

    def get(self, given: str) -> Provider:
        name, settings = normal(given), self._settings
        table = self._configured.get(name)
        if table is None and name not in PROVIDERS:
            raise UsageError(f"There is no provider {given!r}.{did_you_mean(name, self.names())}")
        if table and not table.enabled:
            raise UsageError(f"The provider {name} has `enabled = false` in the configuration.")
        provider = PROVIDERS.get(name) or _custom(name, self._configured[name])
        provider = _configure(provider, table) if table else provider
        if name == self.overridden and (key := (settings.api_key or "").strip()):
            provider = replace(provider, keys=(key,), key_variables=(), sole_key=True)
        given_url = settings.base_url if name == self.overridden else None
        return _locate(provider, given_url or (table.base_url if table else None))

    def key_variables(self) -> set[str]:
        named = {table.api_key_env for table in self._configured.values() if table.api_key_env}
        return named.union(*(provider.key_variables for provider in PROVIDERS.values()))

    def parse(self, name: str, current: str = "", *, stay: bool = False) -> Choice:
        """`provider/model`, or a model of `current`. With `stay`, no other provider is meant.

        Model ids hold slashes too, so one that `current` is known to have is taken whole.
        """
        prefix, slash, rest = name.partition("/")
        prefix = normal(prefix)
        if not slash or prefix not in self.names() or (stay and prefix != current):
            return Choice(current, name)
        if current and name in self._catalogue.ids(self.get(current)):
            return Choice(current, name)
        known = self._catalogue.ids(self.get(prefix))
        is_vendor = rest and "/" not in rest and known and all("/" in id for id in known)
        return Choice(prefix, name if name in known or is_vendor else rest)


def _custom(name: str, table: ProviderSettings) -> Provider:
    wire = table.wire or CHAT
    return Provider(
        name,
        wire,
        "",
        usual_path="/v1" if wire == MESSAGES else "",
        listing={"ollama": "/api/tags", "bedrock": ""}.get(wire, "/models"),
        needs_key=bool(table.api_key_env),
        unchecked=True,
    )


def _configure(provider: Provider, table: ProviderSettings) -> Provider:
    _check_quirks(provider.id, table.quirks)
    keys = tuple(filter(None, map(str.strip, (table.api_key or "", *table.api_keys))))
    for name, value in table.headers.items():
        if any(word in name.lower() for word in ("auth", "key", "token")):
            remember(value.rpartition(" ")[2])
    usual = () if keys else provider.key_variables
    return replace(
        provider,
        wire=table.wire or provider.wire,
        wires={} if table.wire else provider.wires,
        key_variables=(table.api_key_env,) if table.api_key_env else usual,
        model=table.model or provider.model,
        quirks=(*provider.quirks, *table.quirks),
        headers=provider.headers | table.headers,
        keys=keys,
        key_strategy=table.key_strategy,
        proxy=table.proxy,
        client_id=table.client_id,
        window=table.context_window,
        price=convert(table.price, Price) if table.price else None,
    )


def _check_quirks(name: str, quirks: list[str]) -> None:
    for quirk in quirks:
        from treadle.core.quirks import QUIRKS

        if quirk not in QUIRKS:
            raise UsageError(f"{name} has no quirk {quirk!r}.{did_you_mean(quirk, QUIRKS)}")


def _locate(provider: Provider, url: str | None) -> Provider:
    for variable, template in provider.url_variables.items():
        if not url and (value := os.environ.get(variable, "").strip()):
            url = template.format(value)
            if provider.id == "openai-compatible" and not provider.keys:  # The two come as a pair.
                provider = replace(provider, key_variables=PROVIDERS["openai"].key_variables)
    if not url:
        return provider
    url = url.strip().rstrip("/")
    if provider.id == "ollama" and "://" not in url:
        url = _ollama_address(url)
    if provider.wire == "ollama":
        url = url.removesuffix("/v1").removesuffix("/api")
    elif not url.partition("://")[2].count("/"):
        url += "/v1" if provider.id == "ollama" else provider.usual_path
    return replace(provider, base_url=url, addressed=True)


def _ollama_address(host: str) -> str:
    """`OLLAMA_HOST` says where the server listens, and may lack a scheme, a host or a port."""
    host = f"localhost{host}" if host.startswith(":") else host.replace("0.0.0.0", "127.0.0.1")
    has_port = urlsplit(f"//{host}").netloc.rpartition("]")[2].count(":")
    return f"http://{host}" if has_port else f"http://{host}:{_OLLAMA_PORT}"
