"""`/goal`: a run goes on until a fresh judge finds its goal met."""

from msgspec import Struct

from treadle.agent.conversation import Conversation
from treadle.core.errors import LimitReached
from treadle.core.events import Notice
from treadle.core.messages import ToolResult, UserMessage
from treadle.core.text import clip, one_line
from treadle.judging.judges import Judges

MAX_ROUNDS = 20
"""For a session with no limit on steps or cost. With either, that limit alone decides."""
_RESULTS_SHOWN, _RESULT_LIMIT = 12, 1500
_BRIEF = """\
You judge whether another agent has met a goal. Its report is only a claim. Go by evidence: the \
recorded results of its calls, and what you can read or run yourself. If any part of the goal is \
unmet or unproven, it is not met. End with only this JSON: \
{"met": true or false, "reason": "the evidence, or exactly what is missing"}"""


class _Verdict(Struct):
    met: bool
    reason: str = ""


class Goal(Struct):
    _goal: UserMessage
    _judges: Judges
    _conversation: Conversation
    _rounds: int = 0

    async def judge(self, answer: str) -> str | None:
        workspace = self._judges.workspace
        workspace.emit(Notice("A fresh judge is looking at the goal."))
        case = UserMessage(self._case(answer), self._goal.attachments)
        verdict = await self._judges.ask("judge", _BRIEF, case, _Verdict)
        outcome = "The goal is met." if verdict.met else "The goal is not met yet."
        workspace.emit(Notice(f"{outcome} {one_line(verdict.reason, 400)}".rstrip()))
        if verdict.met:
            return None
        self._rounds += 1
        is_limited = workspace.settings.max_steps or workspace.settings.max_cost is not None
        if self._rounds >= MAX_ROUNDS and not is_limited:
            raise LimitReached(f"Stopped: the goal was still not met after {MAX_ROUNDS} rounds.")
        goal, reason = self._goal.text, clip(verdict.reason, 4000)
        return f"A judge found the goal not met, so go on.\nGoal: {goal}\nFinding: {reason}"

    def _case(self, answer: str) -> str:
        results = [each for each in self._conversation.messages if isinstance(each, ToolResult)]
        calls = "\n".join(
            f"{each.name} {each.title}\n{clip(each.diff or each.text, _RESULT_LIMIT)}"
            for each in results[-_RESULTS_SHOWN:]
        )
        return (
            f"<goal>\n{self._goal.text}\n</goal>\n<latest_calls>\n{calls}\n</latest_calls>\n"
            f"<report>\n{clip(answer, 4000)}\n</report>"
        )
