"""Noticing a stuck model: one call failing in one way, with nothing new in between."""

from collections import Counter

import msgspec

from treadle.core.errors import LimitReached
from treadle.core.messages import ToolCall, ToolResult

NUDGE_AT = 3
STOP_AT = 6


class Repeats:
    def __init__(self) -> None:
        self._failures: Counter[int] = Counter()
        self._successes: set[int] = set()

    def judge(self, call: ToolCall, result: ToolResult) -> str | None:
        """A nudge for the model when it needs one. Raises when nudging has not helped."""
        outcome = hash(
            (call.name, msgspec.json.encode(call.arguments, order="sorted"), result.text)
        )
        if not result.is_error:
            if outcome not in self._successes:
                self._failures.clear()
            self._successes.add(outcome)
            return None
        self._failures[outcome] += 1
        times = self._failures[outcome]
        if times >= STOP_AT:
            raise LimitReached(f"Stopped: the same {call.name} call failed {times} times.")
        if times == NUDGE_AT:
            return (
                f"This {call.name} call has failed {times} times in the same way. Do not repeat"
                " it: try another approach, or tell the user what is in the way."
            )
        return None
