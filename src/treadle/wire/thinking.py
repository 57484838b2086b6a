"""Asking a model to think, in the dialects that more than one format carries.

The level has already been clamped to what the model offers. None leaves it to the server.
"""

from treadle.core.messages import Json
from treadle.core.model import ModelInfo, Request, Thinking

BINDING_BETA = "thinking-binding-controls-2026-08-01"
BUDGETS: dict[Thinking, int] = {
    "off": 0,
    "minimal": 1024,
    "low": 2048,
    "medium": 8192,
    "high": 16_384,
    "xhigh": 24_576,
    "max": 24_576,  # The most that every model with a budget accepts.
}
_ROOM_TO_ANSWER = 1024


def effort(level: Thinking) -> str:
    return "none" if level == "off" else level


def chat_fields(model: ModelInfo) -> Json:
    """The fields of Chat Completions' imitators, each of which chose its own."""
    level, quirks = model.thinking, model.quirks
    if level is None:
        return {}
    if "thinking_effort_object" in quirks:
        return {"reasoning": {"effort": effort(level)}}
    if "effort_instant" in quirks and level in ("off", "minimal"):
        return {"reasoning_effort": "instant"}
    switch = _switch(quirks, on=level != "off")
    if "no_effort" in quirks and "thinking_budget" not in quirks:
        return switch
    if level == "off":
        return switch or {"reasoning_effort": "none"}
    if "thinking_budget" not in quirks:
        return switch | {"reasoning_effort": level}
    if "thinking_template" in quirks:  # vLLM's name and llama.cpp's; each ignores the other.
        names = ("thinking_token_budget", "thinking_budget_tokens")
        return switch | dict.fromkeys(names, BUDGETS[level])
    return switch | {"thinking_budget": BUDGETS[level]}


def _switch(quirks: frozenset[str], *, on: bool) -> Json:
    state = {"type": "enabled" if on else "disabled"}
    switches: dict[str, Json] = {
        "thinking_kept": {"thinking": (state | {"clear_thinking": False}) if on else state},
        "thinking_switch": {"thinking": state},
        "thinking_flag": {"enable_thinking": on},
        "thinking_template": {"chat_template_kwargs": {"enable_thinking": on}},
        "thinking_enabled_object": {"reasoning": {"enabled": on}},
    }
    return next((fields for quirk, fields in switches.items() if quirk in quirks), {})


def claude_limit(request: Request, model: ModelInfo) -> int:
    """Claude must be given an output limit, and its thinking counts towards it."""
    return request.max_output or model.max_output or min(32_000, model.window // 4)


def claude_fields(model: ModelInfo, limit: int) -> Json:
    level, quirks = model.thinking, model.quirks
    if "thinking_budget" in quirks:
        budget = min(BUDGETS[level or "off"], limit - _ROOM_TO_ANSWER)
        enabled = {"thinking": {"type": "enabled", "budget_tokens": budget}}
        return enabled if budget >= BUDGETS["minimal"] else {}
    if level == "off":
        nearest = "between_tools" if "thinking_between_tools" in quirks else "disabled"
        return {"thinking": {"type": nearest}}
    thinking: Json = {"type": "adaptive", "display": "summarized"}
    if binds(model):
        thinking["block_binding"] = {"prefix_mismatch_behavior": "drop_block"}
    if level is None:
        return {"thinking": thinking} if binds(model) else {}
    return {"thinking": thinking, "output_config": {"effort": level.replace("minimal", "low")}}


def binds(model: ModelInfo) -> bool:
    """Whether the request needs `BINDING_BETA`, which is refused when thinking is off."""
    return "thinking_binding" in model.quirks and model.thinking != "off"
