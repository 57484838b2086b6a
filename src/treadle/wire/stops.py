"""Why a reply ended. No two formats give one word two meanings, so one table serves them all.

A word that is not listed means that the reply is whole. Whether it has calls is never read from it.
"""

from treadle.core.errors import ProviderError
from treadle.core.messages import Stop

_LENGTH = ("length", "model_length", "max_tokens", "max_output_tokens", "continuation")
_PAUSE = ("pause_turn", "incomplete", "max_messages", "steered", "reasoning_deadline_exceeded")
_REFUSAL = (
    *("refusal", "content_filter", "content_filtered", "guardrail_intervened", "sensitive"),
    *("safety", "recitation", "prohibited_content", "blocklist", "spii"),
)
_FAILURE = (
    *("error", "network_error", "timeout", "server_timeout", "insufficient_system_resource"),
    *("malformed_function_call", "malformed_response", "unexpected_tool_call", "other"),
    *("malformed_model_output", "malformed_tool_use", "schema_enforcement_failed"),
)


def stop_for(reason: str) -> Stop:
    """Raises if the reason says that the reply is no use."""
    word = reason.lower()
    if word in _FAILURE:
        raise ProviderError("transient", f"The server ended the reply with an error ({word}).")
    if word == "model_context_window_exceeded":
        raise ProviderError("context_overflow", "The reply ran past the context window.")
    if word == "missing_thought_signature":
        raise ProviderError("bad_request", "The server found no thought signature on a call.")
    if word in _LENGTH:
        return "length"
    if word in _PAUSE:
        return "pause"
    return "refusal" if word in _REFUSAL else "end"
