"""Going on with the next of `fallback_models` when a provider is down or out of credit.

A refused key or request is the user's to mend, so it is never hidden this way. The next run
starts with the first model again.
"""

from treadle.app.session import Session
from treadle.core.errors import ProviderError, UsageError
from treadle.core.events import Emit, Notice, Retrying
from treadle.core.model import Model
from treadle.providers.advice import advised

_OUTAGES = ("quota", "rate_limit", "overloaded", "transient")


async def stand_in(
    session: Session, failed: Model, error: ProviderError, untried: list[str], emit: Emit
) -> Model:
    """The first of `untried` that can be used, or else the error with what to do about it."""
    models, lost = session.models, failed.info
    while untried and error.kind in _OUTAGES:
        name = untried.pop(0)
        try:
            choice = models.providers.parse(name, models.provider.id)
            model = await models.build(choice, is_last_resort=not untried)
        except UsageError as obstacle:
            emit(Notice(f"Cannot fall back to {name}: {obstacle}", "warning"))
            continue
        if model.info.name != lost.name:
            emit(Retrying(str(error).partition("\n")[0], 0))
            emit(
                Notice(
                    f"{lost.name} is not available. Falling back to {model.info.name}.", "warning"
                )
            )
            return model
    provider = models.providers.get(lost.provider)
    raise advised(error, provider, models.providers.pool(provider)) from None
