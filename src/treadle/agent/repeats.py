"""Noticing a stuck model: one call with one result, again and again, with nothing new in between.

- Something new is a call, or a result, that this run has not had. So a test that is run again after
  each edit is no loop. Only a new success excuses a failure.
- Waiting is no loop, and neither is what the model looks at between waits.
"""

import re
from collections import Counter

import msgspec

from treadle.core.errors import Stuck
from treadle.core.messages import ToolCall, ToolResult

NUDGE_EVERY = 3
MAX_FAILURES = 6
MAX_SUCCESSES = 10
MAX_WAITS = 100
_INCIDENTAL = ("description", "explanation", "justification", "timeout")
_VARYING = (
    r"(?<![\d.])\d++(?:\.\d++)? ?(?:ms|s|secs?|seconds)\b|\b\d\d:\d\d:\d\d(?:\.\d+)?|[Jj]ob \d+"
)


class Repeats:
    def __init__(self) -> None:
        self._known: set[int] = set()
        self._failures: Counter[int] = Counter()
        self._successes: Counter[int] = Counter()
        self._waits = 0

    def judge(self, call: ToolCall, result: ToolResult) -> str | None:
        """A nudge for the model when it needs one. Raises when nudging has not helped."""
        outcome = _outcome(call, result)
        if outcome not in self._known:
            self._known.add(outcome)
            self._successes.clear()
            self._waits = 0
            if not result.is_error:
                self._failures.clear()
        if result.is_error:
            return self._failed(result.name, outcome)
        if _is_waiting(result) and self._waits < MAX_WAITS:
            self._waits += 1
            self._successes.clear()
            return None
        return self._succeeded(result.name, outcome)

    def _failed(self, name: str, outcome: int) -> str | None:
        self._failures[outcome] += 1
        times = self._failures[outcome]
        if times >= MAX_FAILURES:
            raise Stuck(f"Stopped: the same {name} call failed {times} times.")
        if times % NUDGE_EVERY:
            return None
        return (
            f"This {name} call has failed {times} times in the same way. Do not repeat it: try"
            " another approach, or tell the user what is in the way."
        )

    def _succeeded(self, name: str, outcome: int) -> str | None:
        self._successes[outcome] += 1
        times = self._successes[outcome]
        if times >= MAX_SUCCESSES:
            raise Stuck(f"Stopped: the same {name} call gave the same result {times} times.")
        if times % NUDGE_EVERY:
            return None
        return (
            f"This {name} call has given the same result {times} times. Do not repeat it: take the"
            " next step, or give your answer."
        )


def _outcome(call: ToolCall, result: ToolResult) -> int:
    """A command's times, its job's number and the model's comments are nothing new."""
    arguments, text = call.arguments, result.text
    if result.name == "bash":
        arguments = {name: value for name, value in arguments.items() if name not in _INCIDENTAL}
        text = re.sub(_VARYING, "", text)
    return hash((call.name, msgspec.json.encode(arguments, order="sorted"), text))


def _is_waiting(result: ToolResult) -> bool:
    if result.name == "jobs":
        return " is running" in result.text
    is_command = result.name in ("bash", "powershell")
    return is_command and bool(re.search(r"(?i)\b(sleep|wait|watch)\b", result.title))
