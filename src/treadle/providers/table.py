"""Providers are rows of data. With none chosen, the first that has a key is used."""

from msgspec import Struct


class Provider(Struct, frozen=True):
    id: str
    wire: str
    base_url: str
    key_variables: tuple[str, ...] = ()
    model: str = ""
    quirks: frozenset[str] = frozenset()


PROVIDERS = {
    provider.id: provider
    for provider in (
        Provider("openai-compatible", "openai-chat", ""),
        Provider(
            "deepseek",
            "openai-chat",
            "https://api.deepseek.com",
            ("DEEPSEEK_API_KEY",),
            "deepseek-v4-pro",
            frozenset({"reasoning_always"}),
        ),
        Provider(
            "openrouter",
            "openai-chat",
            "https://openrouter.ai/api/v1",
            ("OPENROUTER_API_KEY",),
            "moonshotai/kimi-k2.7-code",
        ),
    )
}
