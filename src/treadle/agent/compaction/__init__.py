"""Keeping a conversation inside the window. Only this file is imported before that is needed."""

from treadle.core.model import ModelInfo

DEFAULT_THRESHOLD = 200_000
_LARGEST_RESERVE = 32_000


def threshold(model: ModelInfo, compact_at: int | None, prefix_tokens: int) -> int:
    """The size at which to compact. It leaves room for a reply, in proportion to the window."""
    reply = min(model.max_output or _LARGEST_RESERVE, _LARGEST_RESERVE, model.window // 4)
    wanted = compact_at or DEFAULT_THRESHOLD
    if prefix_tokens > wanted * 3 // 4:  # No compaction could get below it for long.
        wanted += prefix_tokens
    return min(wanted, model.window - max(reply, model.window // 10))
