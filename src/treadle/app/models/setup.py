"""The wizards: a first model, a provider's key, and a provider of the user's own.

Each asks through `session.ask`, so every front end has them. Nothing is saved before the last
answer is in.
"""

import re
from collections.abc import Sequence
from typing import get_args

from treadle.app.session import Session
from treadle.core.errors import UsageError
from treadle.core.questions import Option, Question
from treadle.core.settings import WireName
from treadle.core.text import count
from treadle.http.route import parse_url
from treadle.providers.directory import normal
from treadle.providers.keys import checked
from treadle.providers.provider import Choice, Provider

NO_MODEL = """\
There is no model to use yet. Any one of these gives Treadle one:
- a provider's key: set its variable, such as OPENAI_API_KEY, or run `treadle login`
- a running Ollama, LM Studio, vLLM or llama.cpp; or any other server, with --base-url URL
- `--provider local`, which downloads a model and runs it on this machine"""
_WAYS = (
    Option("key", "Use a provider's key", "OpenAI, Anthropic, Google, OpenRouter and more"),
    Option("local", "Run a model on this machine", "downloads one, after asking"),
    Option("custom", "Use a server of my own", "a gateway, or a local server on another port"),
)


class Unanswered(UsageError):
    pass


async def first_run(session: Session, obstacle: str) -> Choice:
    """`obstacle` is why the conversation's own model cannot be used, if it has one."""
    try:
        way = await _ask(session, Question("choice", "Which model?", _WAYS, detail=obstacle))
        if way == "key":
            provider = await pick_provider(session)
            await log_in(session, provider)
            way = provider.id
        elif way == "custom":
            way = await add_provider(session)
    except Unanswered:
        raise UsageError(f"{obstacle} Or choose with --model." if obstacle else NO_MODEL) from None
    choice = Choice(way, session.settings.model or "")
    choice = await session.models.hub.ready(choice, session.settings, session.ask, session.emit)
    if not obstacle:
        _save(session, ["provider"], choice.provider)
    return choice


async def pick_provider(session: Session) -> Provider:
    directory = session.models.hub.directory
    options = [
        Option(provider.id, provider.id, provider.model)
        for provider in directory.all()
        if provider.addressed or not provider.unchecked
    ]
    return directory.get(await _ask(session, Question("choice", "Which provider?", options)))


async def log_in(session: Session, provider: Provider, typed: str = "") -> str:
    """Make one key the provider's only saved one, and say so."""
    hub = session.models.hub
    if provider.id == "copilot" and provider.client_id and not typed:
        from treadle.providers.copilot import device_login

        typed = await device_login(provider, hub.client, session.emit)
    secret = await ask_for_key(session, provider, typed)
    hub.keyring.save(provider, [secret])
    pool = hub.pool(provider)
    pool.held = next((slot for slot in pool.slots if slot.key.secret == secret), None)
    others = [slot.key.origin for slot in pool.slots if slot is not pool.held]
    also = f" Its pool also has a key from {', '.join(dict.fromkeys(others))}." if others else ""
    return f"Saved the key for {provider.id} in {hub.keyring.file}.{also}"


def log_out(session: Session, provider: Provider) -> str:
    hub = session.models.hub
    if saved := hub.keyring.saved(provider):
        hub.keyring.save(provider, [])
    report = f"Forgot {count(len(saved), 'saved key')} of {provider.id}."
    left = [slot.key.origin for slot in hub.pool(provider).slots]
    return f"{report} It still has one from {', '.join(dict.fromkeys(left))}." if left else report


async def ask_for_key(session: Session, provider: Provider, typed: str) -> str:
    provider.check_address()
    what = "a GitHub token with Copilot access" if provider.id == "copilot" else "the key"
    return checked(
        typed or await _ask(session, Question("secret", f"Paste {what} for {provider.id}."))
    )


async def add_provider(session: Session) -> str:
    """Write a provider into the user's configuration, and return its id."""
    hub = session.models.hub
    name = normal(await _text(session, "A name for the provider, such as gateway."))
    if not re.fullmatch(r"[a-z0-9][a-z0-9-]{0,39}", name):
        raise UsageError("A provider's name is made of letters, digits and hyphens.")
    if hub.directory.is_taken(name):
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
    hub.keyring.save(Provider(name, wire, url), secrets)
    _save(session, ["providers", name], table)
    return name


def _save(session: Session, keys: Sequence[str], value: object) -> None:
    from treadle.config.edit import save_setting

    save_setting(session.home, keys, value)
    session.reload_settings()
    session.models.follow_settings()


async def _text(session: Session, text: str) -> str:
    return await _ask(session, Question("text", text))


async def _ask(session: Session, question: Question) -> str:
    if (answer := await session.ask(question)) is None:
        raise Unanswered(f"Nothing was changed, as this had no answer: {question.text}")
    return answer.value.strip()
