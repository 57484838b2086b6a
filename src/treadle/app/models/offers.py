"""The models that a user could switch to right now, as far as is known without a network."""

from treadle.app.session import Session
from treadle.core.errors import UsageError
from treadle.providers.provider import Provider
from treadle.providers.table import SHARED_VARIABLES


def usable_providers(session: Session) -> list[Provider]:
    """The one in use, those with a key, and keyless ones whose address the user gave."""
    hub, current = session.models.hub, session.model.provider
    return [
        provider
        for provider in hub.directory.all()
        if provider.id == current
        or (provider.addressed and not provider.needs_key)
        or any(key.source not in SHARED_VARIABLES for key in hub.keyring.find(provider))
    ]


def usable_models(session: Session) -> list[str]:
    names = [session.model.name, *session.settings.scoped_models]
    for provider in usable_providers(session):
        ids = (provider.model, *session.models.hub.catalogue.ids(provider))
        names += [f"{provider.id}/{id}" for id in ids if id]
    return list(dict.fromkeys(filter(None, names)))


def next_model(session: Session) -> str:
    current = session.model
    names = session.settings.scoped_models or [
        current.name if provider.id == current.provider else f"{provider.id}/{provider.model}"
        for provider in usable_providers(session)
    ]
    places = [index for index, name in enumerate(names) if name in (current.name, current.id)]
    if len(names) == len(places):
        raise UsageError("There is no other model to go to. Choose some with /scoped-models.")
    return names[(places[-1] + 1) % len(names) if places else 0]
