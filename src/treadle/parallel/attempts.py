"""Several tries at once from the same files, of which one lands.

It stands in for the model at a run's first step: the reply is the winner's answer, given once its
work is applied. So all else about the run, its hooks, judges and undo, is as usual. A try starts
with the conversation so far, and runs the user's check in its own copy.
"""

import asyncio
from collections.abc import Awaitable, Iterable
from contextlib import AsyncExitStack
from typing import TypeVar, cast

from msgspec import Struct

from treadle.core.entries import APPROACH, OPENING, Fact
from treadle.core.errors import CheckFailed, Halted, Stuck, UsageError
from treadle.core.events import ChildEvent, Emit, Event, Notice, Result, TextDelta
from treadle.core.messages import Json, Note, Reply, Text, ToolResult, UserMessage
from treadle.core.model import Model, ModelInfo, Request
from treadle.core.text import clip, count, one_line
from treadle.core.workspace import Workspace
from treadle.judging.judges import Judges
from treadle.models.models import Models
from treadle.parallel.copies import diff_of, isolation_of, seen_in_copy
from treadle.prompts import Prompts
from treadle.subagents import Child, NewChild, named
from treadle.tools.project_note import DATE_FACT

# Most APIs no longer take a temperature, and a local server may run at zero. The first try gets
# no hint, so it is the run that the user would have had.
APPROACHES = (
    "Before you change anything, run the tests or the code, and read what goes wrong.",
    "First read the files involved and their tests. Then make the smallest change that works.",
    "First list every requirement and edge case of the request. Then meet them one by one.",
    "Think of two ways to do this, and take the less obvious one if it is sound.",
    "Work in small steps, and run the code after each.",
    "Search for every place that this touches before you edit any.",
    "Look for similar code in the project, and follow it closely.",
)
REVIEWER = """\
Several agents tried the same request, each alone. Pick the try that does it best: correct and \
complete first, then the simplest. One that weakens tests or hard-codes their results loses. The \
files that you can read are as they were before any try. A try's own report is only a claim.
Answer with JSON alone: {"attempt": its number, "why": "a sentence or two"}"""
LEAST_GRACE = 120.0
"""Seconds that the other tries get, at least, once one has passed the check."""
_CASE_LIMIT = 120_000
T = TypeVar("T")


class _Verdict(Struct):
    attempt: int
    why: str


class _Try(Struct):
    number: int
    session: Child
    result: Result
    diff: str

    @property
    def passed(self) -> bool:
        return self.result.status in ("done", "denied")


class Attempts(Struct):
    _count: int
    _model: Model
    """Answers any later step."""
    _new_child: NewChild
    _judges: Judges
    _workspace: Workspace
    _models: Models
    _denied: list[str]
    """The run's calls that nobody could approve. Only the winner's count."""
    _prompts: Prompts
    _has_tried: bool = False

    @property
    def info(self) -> ModelInfo:
        return self._models.info

    async def reply(self, request: Request, emit: Emit) -> Reply:
        if self._has_tried:
            return await self._model.reply(request, emit)
        self._has_tried = True
        async with AsyncExitStack() as exits:
            numbers = range(1, self._count + 1)
            sessions = await _all(self._open(number, request, exits) for number in numbers)
            tries = await _all(self._try(number, sessions, exits) for number in numbers)
            winner = await self._pick(request, [each for each in tries if each.passed], tries)
            await self._land(winner)
        emit(TextDelta(winner.result.text))
        return Reply((Text(winner.result.text or "Done."),), self.info.origin, "end")

    async def _open(self, number: int, request: Request, exits: AsyncExitStack) -> Child:
        name, settings, is_seeded = f"attempt {number}", self._workspace.settings, False

        def relay(event: Event) -> None:
            if is_seeded:
                self._workspace.emit(ChildEvent(name, named(name, event), name))

        own: Json = {"isolate": True, "check": settings.check}
        own["output_schema"] = settings.output_schema
        brief = "\n\n".join(self._prompts.hook_texts)
        session = await exits.enter_async_context(self._new_child(relay, own, brief, name=name))
        await isolation_of(session).set_disposable(True)
        self._seed(session, request, number)
        is_seeded = True
        return session

    def _seed(self, session: Child, request: Request, number: int) -> None:
        # A reply may be bound to its prompt. Without one, a prompt that names the copy is clearer.
        if any(isinstance(message, Reply) for message in request.messages):
            session.conversation.add(request.prefix)
        facts = self._workspace.conversation.facts
        for fact in facts.keys() & {OPENING, DATE_FACT}:
            session.conversation.add(Fact(fact, facts[fact]))
        for message in request.messages:
            if isinstance(message, UserMessage | ToolResult):
                session.conversation.add(seen_in_copy(message, session))
            elif message != Note(str(facts.get(OPENING))):  # Its own requests begin with that.
                session.conversation.add(message)
        if number > 1:
            approach = APPROACHES[(number - 2) % len(APPROACHES)]
            session.conversation.add(Fact(APPROACH, approach))
            session.conversation.add(Note(approach))

    async def _try(self, number: int, sessions: list[Child], exits: AsyncExitStack) -> _Try:
        """Once one has passed, the others get one round to repair a failing check, not all.

        Nor does a change that passed the check wait on them for longer than it took itself.
        """
        session, loop = sessions[number - 1], asyncio.get_running_loop()
        start = loop.time()
        result = await session.run(None)
        diff = await diff_of(session)
        attempt = _Try(number, session, result, diff)
        is_checked = self._workspace.settings.check and session.safety.mode != "plan"
        outcome = "passed the check" if is_checked else "finished"
        if attempt.passed:
            for other in sessions:
                other.config.set_flag("check_rounds", 1)
            if is_checked and diff:
                grace = max(loop.time() - start, LEAST_GRACE)
                exits.callback(loop.call_later(grace, _stop, sessions).cancel)
        elif result.status == "interrupted":
            outcome = "was stopped"
        else:
            outcome = f"failed: {one_line(result.error or result.status, 200)}"
        self._workspace.emit(Notice(f"Attempt {number} of {self._count} {outcome}"))
        return attempt

    async def _pick(self, request: Request, passed: list[_Try], tries: list[_Try]) -> _Try:
        if not passed:
            self._models.ledger.check(self.info)
            raise _none_passed(tries)
        winner, why = passed[0], "It is the only one that passed."
        if len(passed) > 1:
            try:
                winner, why = await self._review(request, passed)
            except Halted as error:  # The work is paid for, so it is not thrown away.
                winner = min(passed, key=lambda each: (not each.diff, len(each.diff)))
                why = f"Its change is the smallest, and there was no review. {error}"
        self._workspace.emit(Notice(f"Attempt {winner.number} wins. {one_line(why, 600)}"))
        return winner

    async def _review(self, request: Request, passed: list[_Try]) -> tuple[_Try, str]:
        room = min(_CASE_LIMIT, self.info.window * 2) // (len(passed) + 1)
        asked = [each for each in request.messages if isinstance(each, UserMessage)]
        parts = ["The user's messages, of which the last is the request:"]
        parts.append(clip("\n\n".join(each.text for each in asked), room))
        for each in passed:
            parts.append(
                f"# Attempt {each.number}\nIts report: {clip(each.result.text, room // 4)}"
            )
            parts.append(clip(each.diff, room * 3 // 4) or "It changed no file.")
        case = UserMessage("\n\n".join(parts), asked[-1].attachments if asked else ())
        verdict = await self._judges.ask("reviewer", REVIEWER, case, _Verdict)
        for each in passed:
            if each.number == verdict.attempt:
                return each, f"The reviewer says: {verdict.why}"
        raise Halted(f"The reviewer picked {verdict.attempt}, which it was not offered.")

    async def _land(self, winner: _Try) -> None:
        session = winner.session
        isolation = isolation_of(session)
        await isolation.set_disposable(False)
        if conflicts := await isolation.conflicts():
            raise Halted(
                f"{', '.join(conflicts)} changed meanwhile, in the same lines, so nothing was"
                f" applied. `treadle apply {session.id}` applies the winner."
            )
        if ignored := await isolation.set_ignored_aside():
            self._workspace.emit(Notice(ignored))
        report = await session.changes.apply()
        if report.left:
            raise Halted(str(report))
        self._denied[:] = winner.result.denied
        for advice in report.advice:
            self._workspace.emit(Notice(advice))
        if report.files:
            names = one_line(", ".join(file.path for file in report.files), 2000)
            note = f"You did this in a copy. These files changed in the project: {names}"
            self._workspace.conversation.add(Note(note))


def _stop(sessions: list[Child]) -> None:
    for session in sessions:
        session.runs.interrupt()


async def _all(steps: Iterable[Awaitable[T]]) -> list[T]:
    """None is left running when one fails, or when the caller is cancelled."""
    outcomes = await asyncio.gather(*steps, return_exceptions=True)
    for outcome in outcomes:
        if isinstance(outcome, BaseException):
            raise outcome
    return cast(list[T], outcomes)


def _none_passed(tries: list[_Try]) -> Exception:
    """Escalation goes on only after a failure of the work itself, not of a server."""
    errors = [each.session.runs.error for each in tries]
    own = [error for error in errors if isinstance(error, CheckFailed | Stuck)]
    if all(isinstance(error, UsageError) for error in errors):
        return UsageError(tries[0].result.error)
    text = f"None of the {count(len(tries), 'attempt')} passed, so nothing was changed."
    return CheckFailed(f"{text}\n{own[0]}") if own else Halted(f"{text}\n{tries[0].result.error}")
