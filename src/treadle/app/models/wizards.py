"""The wizards: a first model, another model, a provider's key, and a provider of the user's own.

Each asks through `session.ask`, so every front end has them. Nothing is saved before the last
answer is in.
"""

import re
from collections.abc import Sequence
from typing import get_args

from treadle.app.models import lists
from treadle.app.session import Session
from treadle.core.errors import UsageError
from treadle.core.events import Notice
from treadle.core.questions import Option, Question
from treadle.core.settings import WireName
from treadle.core.text import count
from treadle.http.route import parse_url
from treadle.providers.keys import SAVED, checked
from treadle.providers.provider import Choice, Provider, normal

NO_MODEL = """\
There is no model to use yet. Any one of these gives Treadle one:
- a provider's key: set its variable, such as OPENAI_API_KEY, or use `treadle login` or /login
- a running Ollama, LM Studio, vLLM or llama.cpp; or any other server, with --base-url URL
- `--provider local`, which downloads a model and runs it on this machine
In the terminal UI, /model offers them all."""
_WAYS = (
    Option("key", "Use a provider's key", "OpenAI, Anthropic, Google, OpenRouter and more"),
    Option("local", "Run a model on this machine", "downloads one, after asking"),
    Option("custom", "Use a server of my own", "a gateway, or a local server on another port"),
)


class Unanswered(UsageError):
    pass


async def first_run(session: Session) -> Choice:
    try:
        way = await _ask(session, Question("choice", "Which model?", _WAYS))
        if way == "key":
            provider = await pick_provider(session)
            await log_in(session, provider)
            way = provider.id
        elif way == "custom":
            way = await add_provider(session)
    except Unanswered:
        raise UsageError(NO_MODEL) from None
    choice = Choice(way, session.settings.model or "")
    choice = await session.models.providers.ready(
        choice, session.settings, session.ask, session.emit
    )
    _save(session, ["provider"], choice.provider)
    return choice


async def pick_model(session: Session) -> Choice | None:
    """From one list, which has the providers and then every model that is ready to use."""
    providers, usable = session.models.providers, lists.usable_providers(session)
    ready = {provider.id for provider in usable}
    rows = sorted(lists.overviews(session), key=lambda row: (not row.active, row.id not in ready))
    options = [
        Option(
            row.id,
            f"* {row.id}" if row.active else row.id,
            row.model if row.id in ready else row.hint,
        )
        for row in rows
    ]
    options += [option for provider in usable for option in _model_options(session, provider)]
    try:
        name = await _ask(session, Question("choice", "Model", options, [session.model.provider]))
        if "/" not in name:
            name = await _pick_model_of(session, providers.get(name))
    except Unanswered:
        return None
    provider, _, model = name.partition("/")
    return Choice(provider, model)


async def _pick_model_of(session: Session, provider: Provider) -> str:
    if provider.needs_key and not session.models.providers.keyring.find(provider):
        session.emit(Notice(await log_in(session, provider)))
    await lists.refresh_or_say_why(session, provider)
    if not (options := _model_options(session, provider)):
        return provider.id
    is_current = provider.id == session.model.provider
    usual = session.model.name if is_current else f"{provider.id}/{provider.model}"
    return await _ask(session, Question("choice", "Model", options, [usual]))


def _model_options(session: Session, provider: Provider) -> list[Option]:
    return [
        Option(name := f"{provider.id}/{id}", name, ", ".join(lists.terms(session, provider, id)))
        for id in lists.model_ids(session, provider)
    ]


async def pick_provider(session: Session) -> Provider:
    providers = session.models.providers
    options = [
        Option(provider.id, provider.id, provider.model)
        for provider in providers.all()
        if provider.addressed or not provider.any_model
    ]
    return providers.get(await _ask(session, Question("choice", "Which provider?", options)))


async def log_in(session: Session, provider: Provider, typed: str = "") -> str:
    """Make one key the provider's only saved one and the one in use, and say so."""
    providers = session.models.providers
    if provider.id == "copilot" and provider.client_id and not typed:
        from treadle.providers.copilot import device_login

        typed = await device_login(provider, providers.client, session.emit)
    secret = await ask_for_key(session, provider, typed)
    others = {key.origin for key in providers.keyring.find(provider, dotenv=False)} - {SAVED}
    providers.keyring.replace(provider, secret)
    providers.pool(provider)  # A running model holds the pool, which now takes up the change.
    also = (
        f" From the next start it shares a pool with {', '.join(sorted(others))}." if others else ""
    )
    return f"Saved the key for {provider.id} in {providers.keyring.file}.{also}"


def log_out(session: Session, provider: Provider) -> str:
    providers = session.models.providers
    if saved := providers.keyring.saved(provider):
        providers.keyring.save(provider, [])
    report = f"Forgot {count(len(saved), 'saved key')} of {provider.id}."
    left = [slot.key.origin for slot in providers.pool(provider).slots]
    return f"{report} It still has one from {', '.join(dict.fromkeys(left))}." if left else report


async def ask_for_key(session: Session, provider: Provider, typed: str) -> str:
    provider.check_address()
    what = "a GitHub token with Copilot access" if provider.id == "copilot" else "the key"
    return checked(
        typed or await _ask(session, Question("secret", f"Paste {what} for {provider.id}."))
    )


async def add_provider(session: Session) -> str:
    """Write a provider into the user's configuration, and return its id."""
    providers = session.models.providers
    name = normal(await _text(session, "A name for the provider, such as gateway."))
    if not re.fullmatch(r"[a-z0-9][a-z0-9-]{0,39}", name):
        raise UsageError("A provider's name is made of letters, digits and hyphens.")
    if name in providers:
        raise UsageError(f"There is a provider named {name} already.")
    wires = [Option(wire, wire) for wire in get_args(WireName)]
    wire = await _ask(
        session, Question("choice", "Which API does it speak?", wires, ["openai-chat"])
    )
    url = await _text(session, "Its address, such as http://localhost:4000/v1.")
    parse_url(url)
    key = await _ask(session, Question("secret", "Its key, or nothing if it needs none."))
    secrets: Sequence[str] = [checked(key)] if key else []
    model = await _text(session, "The model to use, or nothing for the first that it lists.")
    table = {"wire": wire, "base_url": url} | ({"model": model} if model else {})
    providers.keyring.save(Provider(name, wire, url), secrets)
    _save(session, ["providers", name], table)
    return name


def _save(session: Session, keys: Sequence[str], value: object) -> None:
    from treadle.config.edit import save_setting

    save_setting(session.home, keys, value)
    session.reload_settings()


async def _text(session: Session, text: str) -> str:
    return await _ask(session, Question("text", text))


async def _ask(session: Session, question: Question) -> str:
    if (answer := await session.ask(question)) is None:
        raise Unanswered(f"Nothing was changed, as this had no answer: {question.text}")
    return answer.value.strip()
