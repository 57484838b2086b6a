"""Providers and their models as text, for `/model` and the subcommands alike."""

from collections.abc import Sequence

from msgspec import Struct

from treadle.app.session import Session
from treadle.core.errors import ProviderError
from treadle.core.events import Notice
from treadle.core.model import ModelInfo
from treadle.providers.listing import live_models
from treadle.providers.provider import Choice, Provider


class Overview(Struct):
    id: str
    wire: str
    base_url: str
    model: str
    key_variables: tuple[str, ...]
    keys: list[str]
    """Masked, each with where it came from."""
    active: bool


def overviews(session: Session) -> list[Overview]:
    hub = session.models.hub
    return [
        Overview(
            provider.id,
            provider.wire,
            provider.shown_url,
            provider.model,
            provider.key_variables,
            list(map(str, hub.keyring.find(provider))),
            provider.id == session.model.provider,
        )
        for provider in hub.directory.all()
    ]


def provider_table(session: Session) -> str:
    return columns(
        [
            (
                "*" if row.active else " ",
                row.id,
                (session.model.id if row.active else row.model) or "-",
                ", ".join(row.keys) or next((f"no {name}" for name in row.key_variables), ""),
            )
            for row in overviews(session)
        ]
    )


async def refresh(session: Session, provider: Provider) -> None:
    """Fetch and keep the live list, if the provider has one."""
    hub = session.models.hub
    provider.check_address()
    if provider.listing and provider.id != "local":
        hub.catalogue.keep(provider, await live_models(hub, provider))


async def refresh_or_say_why(session: Session, provider: Provider) -> None:
    try:
        await refresh(session, provider)
    except ProviderError as error:
        session.emit(Notice(f"{provider.id} gave no list of models: {error}", "warning"))


def model_ids(session: Session, provider: Provider) -> list[str]:
    return session.models.hub.catalogue.ids(provider) or list(filter(None, [provider.model]))


def model_table(session: Session, provider: Provider) -> str:
    rows = []
    for number, id in enumerate(model_ids(session, provider), 1):
        info = session.models.describe(Choice(provider.id, id))
        window = session.models.hub.spec(provider, id).window
        mark = "*" if info.name == session.model.name else " "
        size = f"{window:,} tokens" if window else "window unknown"
        rows.append((f"{mark}{number:3}", id, size, price_of(info)))
    return columns(rows) or f"No model of {provider.id} is known. Any id will be tried."


def price_of(model: ModelInfo) -> str:
    price = model.price
    if price is None:
        return "price unknown"
    return f"${price.input:g} in, ${price.output:g} out" if price.output else "free"


def columns(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
