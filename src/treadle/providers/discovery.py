"""Finding a model when none is configured: a provider with a key, else a running local server."""

import asyncio
from contextlib import suppress

from treadle.config.load import is_set
from treadle.core.errors import ProviderError
from treadle.providers.hub import Hub
from treadle.providers.provider import Choice, Provider
from treadle.providers.table import SHARED_VARIABLES

SECONDS = 1.5


def by_key(hub: Hub, model: str) -> tuple[Choice, str] | None:
    """The choice, and why. One that is known to have `model` goes before the rest."""
    providers = hub.directory.all()
    compatible = next((each for each in providers if each.id == "openai-compatible"), None)
    if compatible and compatible.addressed and not _is_openai(hub, model):
        return Choice(compatible.id, model), f"at {compatible.shown_url}"
    for dotenv in (False, True):
        found = [
            (provider, key)
            for provider in providers
            for key in hub.keyring.find(provider, dotenv=dotenv)
            if key.source not in SHARED_VARIABLES and not provider.local
        ]
        if model:
            found.sort(key=lambda pair: not hub.catalogue.find(pair[0], model))
        for provider, key in found:
            return Choice(provider.id, model), f"with the key {key}"
    return None


async def by_server(hub: Hub, model: str) -> tuple[Choice, str] | None:
    servers = [
        provider
        for provider in hub.directory.all()
        if provider.unchecked and provider.listing and provider.base_url
        if provider.addressed or not is_set("TREADLE_DISABLE_DISCOVERY")
    ]
    answers = await asyncio.gather(*(_has_models(hub, provider) for provider in servers))
    for provider in (provider for provider, up in zip(servers, answers, strict=True) if up):
        return Choice(provider.id, model), f"running at {provider.shown_url}"
    return None


def _is_openai(hub: Hub, model: str) -> bool:
    """Behind `OPENAI_BASE_URL`, only OpenAI's own models can be expected to speak Responses."""
    if "openai" not in hub.directory.names():
        return False
    openai = hub.directory.get("openai")
    return bool(hub.keyring.find(openai) and (not model or hub.catalogue.find(openai, model)))


async def _has_models(hub: Hub, provider: Provider) -> bool:
    from treadle.providers.listing import live_models

    if provider.needs_key:
        return False
    with suppress(ProviderError):
        return bool(await live_models(hub, provider, seconds=SECONDS))
    return False
