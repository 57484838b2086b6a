"""The providers and models that a user can pick from."""

from collections.abc import Sequence

from msgspec import Struct

from treadle.app.session import Session
from treadle.core.errors import ProviderError, UsageError
from treadle.core.events import Notice
from treadle.core.model import FREE, ModelInfo
from treadle.providers.describe import describe
from treadle.providers.provider import Choice, Provider
from treadle.providers.table import SHARED_VARIABLES


class Overview(Struct):
    id: str
    wire: str
    base_url: str
    model: str
    key_variables: tuple[str, ...]
    keys: list[str]
    """Masked, each with where it came from."""
    active: bool

    @property
    def hint(self) -> str:
        return ", ".join(self.keys) or next((f"no {name}" for name in self.key_variables), "")


def overviews(session: Session) -> list[Overview]:
    providers, current = session.models.providers, session.model
    return [
        Overview(
            provider.id,
            provider.wire,
            provider.shown_url,
            current.id if provider.id == current.provider else provider.model,
            provider.key_variables,
            list(map(str, providers.keyring.find(provider))),
            provider.id == current.provider,
        )
        for provider in providers.all()
    ]


def provider_table(rows: Sequence[Overview]) -> str:
    return columns(
        [("*" if row.active else " ", row.id, row.model or "-", row.hint) for row in rows]
    )


def provider_summary(session: Session) -> str:
    """A row for each provider that is ready, and only the names of the rest."""
    rows, ready = overviews(session), {provider.id for provider in usable_providers(session)}
    rest = ", ".join(row.id for row in rows if row.id not in ready)
    return (
        f"{provider_table([row for row in rows if row.id in ready])}\nNot set up: {rest}.".lstrip(
            "\n"
        )
    )


async def refresh(session: Session, provider: Provider) -> None:
    """Fetch and keep the live list, if the provider has one."""
    from treadle.providers.listing import live_models

    providers = session.models.providers
    provider.check_address()
    if provider.listing and provider.id != "local":
        providers.catalogue.keep(provider, await live_models(providers, provider))


async def refresh_or_say_why(session: Session, provider: Provider) -> None:
    try:
        await refresh(session, provider)
    except ProviderError as error:
        session.emit(Notice(f"{provider.id} gave no list of models: {error}", "warning"))


def model_ids(session: Session, provider: Provider) -> list[str]:
    return session.models.providers.catalogue.ids(provider) or list(filter(None, [provider.model]))


def model_table(session: Session, provider: Provider) -> str:
    current = session.model.name
    rows = [
        (
            f"{'*' if f'{provider.id}/{id}' == current else ' '}{number:3}",
            id,
            *terms(session, provider, id),
        )
        for number, id in enumerate(model_ids(session, provider), 1)
    ]
    return columns(rows) or f"No model of {provider.id} is known. Any id will be tried."


def terms(session: Session, provider: Provider, model: str) -> tuple[str, str]:
    """A model's window and price, in words."""
    spec = session.models.providers.catalogue.find(provider, model)
    info = describe(provider, model, spec, session.settings, None)
    window = provider.window or spec.window
    return f"{window:,} tokens" if window else "window unknown", price_of(info)


def usable_providers(session: Session) -> list[Provider]:
    """The one in use, those with a key, and keyless ones whose address the user gave."""
    providers, current = session.models.providers, session.model.provider
    return [
        provider
        for provider in providers.all()
        if provider.id == current
        or (provider.addressed and not provider.needs_key)
        or any(key.source not in SHARED_VARIABLES for key in providers.keyring.find(provider))
    ]


def usable_models(session: Session) -> list[str]:
    current = session.model
    names = [current.name, *session.settings.scoped_models]
    for provider in sorted(usable_providers(session), key=lambda each: each.id != current.provider):
        ids = (provider.model, *model_ids(session, provider))
        names += [f"{provider.id}/{id}" for id in ids if id]
    return list(dict.fromkeys(filter(None, names)))


async def cycle(session: Session) -> ModelInfo:
    """One that cannot be used is passed over, or the cycle would end there."""
    models, current = session.models, session.model
    names = session.settings.scoped_models or [
        current.name if provider.id == current.provider else f"{provider.id}/"
        for provider in usable_providers(session)
    ]
    here = Choice(current.provider, current.id)
    choices = list(dict.fromkeys(models.providers.parse(name, here.provider) for name in names))
    if here in choices:
        choices = choices[choices.index(here) + 1 :] + choices[: choices.index(here)]
    for choice in choices:
        try:
            return await models.switch(choice)
        except UsageError as error:
            session.emit(Notice(str(error), "warning"))
    raise UsageError("There is no other model to go to. Choose some with /scoped-models.")


def price_of(model: ModelInfo) -> str:
    price = model.price
    if price is None:
        return "price unknown"
    return "free" if price == FREE else f"${price.input:g} in, ${price.output:g} out"


def columns(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
