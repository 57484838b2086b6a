"""Asking a server about a model that no catalogue can know: its window, and whether it has tools.

The window that counts is the one loaded, not the one that the model was trained for. A server that
will not say is no failure: the request itself will show what is wrong.
"""

import re
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from treadle.core.errors import ProviderError, UsageError
from treadle.core.events import Emit, Notice
from treadle.core.findings import Finding
from treadle.core.messages import Json
from treadle.core.model import Thinking
from treadle.http.route import is_loopback, parse_url
from treadle.providers.catalogue import Spec
from treadle.providers.describe import LOCAL_WINDOW
from treadle.providers.hub import Hub
from treadle.providers.listing import fetch, field, live_models, number, parse
from treadle.providers.provider import Choice, Provider

SECONDS = 3
_NO_TOOLS = Finding(
    "Tools",
    "failed",
    "The model's chat template has no tools, so the server drops them and the model cannot act.",
    "Use a model trained for tool calls, or give llama-server a template that has them: "
    "--jinja --chat-template-file FILE. For `local`, put it beside the model as NAME.jinja.",
)


async def learn(hub: Hub, provider: Provider, model: str, emit: Emit) -> str:
    """Put what the server says into `hub.learnt`, and return the model's id."""
    try:
        listed = await live_models(hub, provider, seconds=SECONDS) if provider.listing else {}
    except ProviderError as error:
        if not model:
            raise UsageError(f"{provider.id} needs --model, as it lists none: {error}") from None
        if error.kind == "transient":
            return model
        listed = {}
    if not (model := model or next(iter(listed), "")):
        raise UsageError(f"{provider.id} needs --model, as it lists none.")
    spec, fault = await examine(hub, provider, model, listed)
    hub.learnt[Choice(provider.id, model)] = spec
    if fault:
        emit(Notice(f"{fault.detail} {fault.fix}", "warning"))
    return model


async def examine(
    hub: Hub, provider: Provider, model: str, listed: dict[str, Spec]
) -> tuple[Spec, Finding | None]:
    spec = listed.get(model) or Spec()
    if provider.wire == "ollama":
        installed = model in listed or f"{model}:latest" in listed
        return await _ollama(hub, provider, model) if installed else (spec, None)
    if provider.id == "lmstudio":
        rows = dict(parse(await _optional(hub, provider, "/../api/v0/models")))
        return rows.get(model, spec), None
    if (
        provider.local
        or is_loopback(parse_url(provider.base_url).hostname or "")
        or not spec.window
    ):
        return await _llama_cpp(hub, provider, spec)
    return spec, None


async def _llama_cpp(hub: Hub, provider: Provider, spec: Spec) -> tuple[Spec, Finding | None]:
    is_versioned = provider.base_url.endswith("/v1") or not provider.base_url
    properties = await _optional(hub, provider, "/../props" if is_versioned else "/props")
    window = number(field(properties, "default_generation_settings", "n_ctx"), spec.window)
    vision, template = field(properties, "modalities", "vision"), field(properties, "chat_template")
    has_tools = field(properties, "chat_template_caps", "supports_tools")
    if has_tools is None and isinstance(template, str):
        has_tools = "tool" in template
    spec = replace(spec, window=window, sees_images=spec.sees_images if vision is None else vision)
    return spec, _NO_TOOLS if has_tools is False else None


async def _ollama(hub: Hub, provider: Provider, model: str) -> tuple[Spec, Finding | None]:
    """Treadle sets the window. A larger one that is loaded already is kept, to spare a reload."""
    shown = await _optional(hub, provider, "/api/show", {"model": model})
    family = field(shown, "model_info", "general.architecture")
    trained = number(field(shown, "model_info", f"{family}.context_length"))
    running = dict(parse(await _optional(hub, provider, "/api/ps")))
    loaded = running.get(model) or running.get(f"{model}:latest") or Spec()
    set_in_file = re.search(r"num_ctx\s+(\d{1,9})", str(field(shown, "parameters")))
    window = max(LOCAL_WINDOW, loaded.window or 0, int(set_in_file[1]) if set_in_file else 0)
    spec = Spec(min(window, trained or window))
    if not isinstance(abilities := field(shown, "capabilities"), list):
        return spec, None
    graded = family == "gptoss"
    levels: tuple[Thinking, ...] = ("low", "medium", "high") if graded else ("off", "high")
    spec = replace(
        spec,
        sees_images="vision" in abilities,
        thinking_levels=levels if "thinking" in abilities else (),
        quirks=() if graded else ("no_effort",),
    )
    fix = "Pull a model that has the `tools` tag in Ollama's library."
    return spec, None if "tools" in abilities else replace(_NO_TOOLS, fix=fix)


async def _optional(hub: Hub, provider: Provider, path: str, body: Json | None = None) -> Any:
    with suppress(ProviderError):
        return await fetch(hub, provider, path, body, seconds=SECONDS)
    return None
